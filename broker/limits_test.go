package broker_test

import (
	"bytes"
	"crypto/tls"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/pires/go-proxyproto"

	"github.com/holdfast-mqtt/holdfast/broker"
	"github.com/holdfast-mqtt/holdfast/internal/access"
	"github.com/holdfast-mqtt/holdfast/internal/admin"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

// burst pipelines publishes, and returns their reason codes.
func (c *rawClient) burst(count int, topic string, size int) (codes []byte) {
	var all bytes.Buffer
	for i := range count {
		_, _ = publishPacket(topic, 1, uint16(i+1), make([]byte, size)).WriteTo(&all)
	}
	c.send(&all)
	for i := range count {
		ack := expect[*packets.Puback](c)
		codes = append(codes, ack.ReasonCode)
		if int(ack.PacketID) != i+1 {
			c.t.Fatalf("acknowledgement %d is for %d", i+1, ack.PacketID)
		}
	}
	return codes
}

func TestASenderOverALimitIsSlowedAndLosesNothing(t *testing.T) {
	t.Parallel()
	messages, size := config.Rate{Messages: 100}, config.Rate{Bytes: 100_000}
	for name, adjust := range map[string]func(*broker.Options){
		"client messages": func(o *broker.Options) { o.Limits.Rate.Client = messages },
		"role bytes": func(o *broker.Options) {
			o.Roles["application"] = config.Role{Publish: []string{"#"}, Rate: size}
		},
		"tenant messages": func(o *broker.Options) { o.Limits.Tenant.Rate = messages },
		"broker bytes":    func(o *broker.Options) { o.Limits.Rate.Broker = size },
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t, func(o *broker.Options) {
				o.Limits.Rate.Patience = time.Minute
				adjust(o)
			})
			// Another connection under the same name gets no allowance of its own.
			first, second, began := s.application("a"), s.dial("a").connect(connectPacket("second")), time.Now()
			codes := append(first.burst(75, "7/a/telemetry", 1000), second.burst(75, "7/a/telemetry", 1000)...)
			if took := time.Since(began); took < 490*time.Millisecond || bytes.Count(codes, []byte{0}) != 150 || s.Status().Routes[0].Backlog != 150 {
				t.Errorf("after %s the codes are %v", took, codes)
			}
		})
	}
}

func TestATenantOverItsRateIsRefusedAloneAndVisibly(t *testing.T) {
	s := start(t, func(o *broker.Options) {
		o.Limits.Rate.Patience = 50 * time.Millisecond
		o.Tenants = map[string]config.Tenant{"7": {Quota: config.Quota{Rate: config.Rate{Bytes: 1}}}}
	})
	if codes := s.application("a").burst(3, "7/a/telemetry", 1000); string(codes) != "\x00\x97\x97" {
		t.Errorf("the first client's codes are %v", codes)
	}
	c := s.application("b")
	c.send(publishPacket("7/b/telemetry", 2, 1, nil))
	if refusal := expect[*packets.Pubrec](c); refusal.ReasonCode != 0x97 || !strings.Contains(refusal.Properties.ReasonString, "quota.rate") {
		t.Errorf("the second client got %v", refusal)
	}
	other := dial(t, s.Addr(), s.authority.Device(t, "8", "d")).connect(connectPacket("d"))
	if codes := other.burst(3, "8/d/telemetry", 1000); string(codes) != "\x00\x00\x00" || s.Status().Routes[0].Backlog != 4 {
		t.Errorf("the other tenant's codes are %v", codes)
	}
}

func TestATopicBehindAnAliasCountsInFull(t *testing.T) {
	s := start(t, func(o *broker.Options) { o.Limits.Rate.Patience = 0 })
	c, p := s.application("a"), publishPacket("7/a/telemetry/"+strings.Repeat("x", 60_000), 1, 1, nil)
	p.Properties.TopicAlias = new(uint16(1))
	c.send(p)
	expect[*packets.Puback](c)
	must(t, s.Reload(func(o *broker.Options) { o.Limits.Rate.Client.Bytes = 100 }))
	p.Topic = ""
	for _, want := range []byte{0, 0x97} {
		c.send(p)
		if expect[*packets.Puback](c).ReasonCode != want {
			t.Errorf("an aliased publish did not get %#x", want)
		}
	}
}

func TestNewConnectionsWaitForTheirRate(t *testing.T) {
	s := start(t, func(o *broker.Options) { o.Limits.Rate.Connections = 10 })
	began := time.Now()
	for range 6 {
		s.application("a")
	}
	if took := time.Since(began); took < 490*time.Millisecond {
		t.Errorf("six connections took %s", took)
	}
}

func networks(ranges ...string) (all config.Networks) {
	for _, text := range ranges {
		all = append(all, netip.MustParsePrefix(text))
	}
	return all
}

// addressSeen connects after sending header, and returns the address that the broker has for the
// client, or nothing if it hung up before the handshake.
func (s site) addressSeen(header []byte) string {
	socket, err := net.Dial("tcp", s.Addr())
	must(s.t, err)
	secure := s.authority.Device(s.t, "7", "d")
	secure.ServerName = "localhost"
	conn := tls.Client(&prefixed{socket, header}, secure)
	if c := over(s.t, conn); conn.Handshake() == nil {
		c.connect(connectPacket("d"))
		sessions, err := s.Admin().Sessions(s.t.Context(), model.SessionQuery{})
		must(s.t, err)
		return netip.MustParseAddrPort(sessions[0].Address).Addr().String()
	}
	return ""
}

// prefixed sends its header together with the first write, as a load balancer may.
type prefixed struct {
	net.Conn
	header []byte
}

func (p *prefixed) Write(data []byte) (int, error) {
	_, err := p.Conn.Write(append(p.header, data...))
	p.header = nil
	return len(data), err
}

func TestAddressLists(t *testing.T) {
	s := start(t, nil)
	header := func(version byte, source string) []byte {
		from := net.TCPAddrFromAddrPort(netip.AddrPortFrom(netip.MustParseAddr(source), 4000))
		encoded, err := proxyproto.HeaderProxyFromAddrs(version, from, from).Format()
		must(t, err)
		return encoded
	}
	loopback := networks("127.0.0.0/8")
	balanced := config.Listener{Proxies: loopback, Allow: networks("192.0.2.0/24", "2001:db8::/32"), Deny: networks("192.0.2.128/25", "2001:db8:bad::/48")}
	for _, c := range []struct {
		name   string
		lists  config.Listener
		header []byte
		want   string
	}{
		{"allowed", config.Listener{Allow: loopback}, nil, "127.0.0.1"},
		{"not allowed", config.Listener{Allow: networks("10.0.0.0/8", "::/0")}, nil, ""},
		{"denied wins", config.Listener{Allow: loopback, Deny: networks("127.0.0.1/32")}, nil, ""},
		{"version 1", balanced, header(1, "192.0.2.7"), "192.0.2.7"},
		{"version 2", balanced, header(2, "2001:db8::7"), "2001:db8::7"},
		{"denied behind a proxy", balanced, header(2, "192.0.2.200"), ""},
		{"denied IPv6 behind a proxy", balanced, header(1, "2001:db8:bad::1"), ""},
		{"not allowed behind a proxy", balanced, header(1, "198.51.100.1"), ""},
		{"a proxy without a header", config.Listener{Proxies: loopback}, nil, ""},
		{"a header from another address", config.Listener{Proxies: networks("10.0.0.0/8")}, header(1, "192.0.2.7"), ""},
		{"a proxy's own connection", config.Listener{Proxies: loopback}, []byte("PROXY UNKNOWN\r\n"), "127.0.0.1"},
	} {
		must(t, s.Reload(func(o *broker.Options) {
			l := o.Listeners["mqtts"]
			l.Allow, l.Deny, l.Proxies = c.lists.Allow, c.lists.Deny, c.lists.Proxies
			o.Listeners["mqtts"] = l
		}))
		if got := s.addressSeen(c.header); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
	if !strings.Contains(s.Logs(), "192.0.2.200:4000") {
		t.Error("the log does not name the address that was kept out")
	}
}

func TestAReloadKeepsConnectionsAndABadOneChangesNothing(t *testing.T) {
	s := start(t, nil)
	c := s.application("a")
	allow := func(o *broker.Options, filter string) {
		o.Roles["application"] = config.Role{Publish: []string{filter}}
	}
	before := c.publish("7/a/telemetry", "m")
	must(t, s.Reload(func(o *broker.Options) { allow(o, "7/b/#") }))
	after := c.publish("7/a/telemetry", "m")
	err := s.Reload(func(o *broker.Options) {
		allow(o, "#")
		o.Channels["telemetry"] = config.Channel{Type: config.ChannelAppend, Filter: "#"}
	})
	if err == nil || !strings.Contains(err.Error(), "changing the filter of the channel telemetry needs a restart") {
		t.Errorf("got %v", err)
	}
	if still := c.publish("7/a/telemetry", "m"); before != 0 || after != 0x87 || still != 0x87 {
		t.Errorf("the codes are %#x, %#x and %#x", before, after, still)
	}
}

func TestARevokedNamesDelayedWillIsNotPublished(t *testing.T) {
	s := start(t, nil)
	request := connectPacket("thief")
	request.WillFlag, request.WillTopic, request.WillProperties = true, "7/stolen/telemetry", &packets.Properties{WillDelayInterval: new(uint32(3000))}
	must(t, s.dial("stolen").connect(request).conn.Close())
	testenv.Eventually(t, "the connection's end", func() bool { return s.Status().Connections == 0 })
	revocation := access.Records{Revocations: []access.Revocation{{Tenant: "7", Name: "stolen", At: time.Now()}}}
	must(t, admin.Exchange{Client: s.Admin(), Broker: "a", Registry: access.New()}.Send(t.Context(), revocation))

	// The owner's new certificate starts afresh, which ends the old session and so makes its will due.
	secure, err := pki.ClientConfig(s.authority.Replace(t, pki.Identity{Tenant: "7", Name: "stolen", Role: "application"}))
	must(t, err)
	request = connectPacket("thief")
	request.CleanStart = true
	dial(t, s.Addr(), secure).connect(request)
	if backlog, drops := s.Status().Routes[0].Backlog, s.drops(); backlog != 0 || len(drops) != 1 {
		t.Errorf("%d records, and the drops %+v", backlog, drops)
	}
}
