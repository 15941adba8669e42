package broker_test

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/holdfast-mqtt/holdfast/broker"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/brokertest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

type site struct {
	*brokertest.Broker
	t         *testing.T
	authority *brokertest.Authority
}

func start(t *testing.T, adjust func(*broker.Options)) site {
	t.Parallel()
	authority := brokertest.NewAuthority(t)
	return site{brokertest.Start(t, authority, adjust), t, authority}
}

func (s site) dial(name string) *rawClient {
	return dial(s.t, s.Addr(), s.authority.Client(s.t, "7", name, "application"))
}

func (s site) application(name string) *rawClient { return s.dial(name).connect(connectPacket(name)) }

func TestAViolationEndsThatConnectionAlone(t *testing.T) {
	s := start(t, nil)
	bystander := s.application("bystander")
	for packet, reason := range map[string]byte{
		"\x82\x06\x00\x01\x00\x00\x01a": 0x81, // a filter without options
		"\xD0\x00":                      0x82,
		"\x30\x04\x00\x01#\x00":         0x90,
		"\x30\xFF\xFF\xFF\x7F":          0x95, // 256 MB are announced, and never sent
	} {
		c := s.application("offender")
		var both bytes.Buffer
		_, err := publishPacket("7/a/telemetry", 1, 1, nil).WriteTo(&both)
		must(t, err)
		both.WriteString(packet)
		c.send(&both)
		expect[*packets.Puback](c)
		c.expectDisconnect(reason)
	}
	if reason := bystander.publish("7/a/telemetry", "m"); reason != 0 {
		t.Errorf("the bystander got 0x%02X", reason)
	}
}

// MQTT-3.1.4-1, MQTT-3.1.2-2, MQTT-3.14.0-1
func TestABadConnectGetsAConnackOrNothing(t *testing.T) {
	s := start(t, nil)
	c := s.dial("a")
	c.send(strings.NewReader("\x10\x0D\x00\x04MQTT\x06\x02\x00\x00\x00\x00\x00"))
	if got := expect[*packets.Connack](c); got.ReasonCode != 0x84 {
		t.Errorf("got %v", got)
	}
	c.expectEnd()
	c = s.dial("a")
	c.send(strings.NewReader("GET / HTTP/1.1\r\n\r\n"))
	c.expectEnd()
}

func TestOnlyCertificatesOfOurAuthorityGetIn(t *testing.T) {
	s := start(t, nil)
	ours := s.authority.Device(t, "7", "d")
	foreign := brokertest.NewAuthority(t).Device(t, "7", "d")
	foreign.RootCAs = ours.RootCAs
	for _, secure := range []*tls.Config{foreign, {RootCAs: ours.RootCAs}} {
		c := dial(t, s.Addr(), secure)
		_, _ = connectPacket("d").WriteTo(c.conn) // the refusal may come first
		c.expectEnd()
	}
	if status := s.Status(); status.Sessions != 0 {
		t.Errorf("there are %d sessions", status.Sessions)
	}
}

func TestAnonymousClientsHaveNoRightsUntilTheyAreGivenSome(t *testing.T) {
	plain := brokertest.FreeAddress(t)
	s := start(t, func(o *broker.Options) {
		o.Listeners["plain"] = config.Listener{Address: plain, TLS: config.TLSNone, Auth: []config.AuthMethod{config.AuthAnonymous}}
	})
	if reason := dial(t, plain, nil).connect(connectPacket("a")).publish("open", "m"); reason != 0x87 {
		t.Errorf("got 0x%02X", reason)
	}
	s.Restart(func(o *broker.Options) { o.Roles["anonymous"] = config.Role{Publish: []string{"open"}} })
	if reason := dial(t, plain, nil).connect(connectPacket("a")).publish("open", "m"); reason != 0x10 {
		t.Errorf("got 0x%02X", reason)
	}
}

// MQTT-3.2.2-15
func TestThePacketSizeLimitIsExact(t *testing.T) {
	s := start(t, nil)
	c := s.dial("a")
	c.send(connectPacket("a"))
	told := expect[*packets.Connack](c).Properties
	if *told.MaximumPacketSize != 64<<10 || *told.ReceiveMaximum != 1000 {
		t.Fatalf("CONNACK says %v", told)
	}
	const topic = "7/a/telemetry"
	largest := strings.Repeat("x", 64<<10-len(topic)-9)
	if reason := c.publish(topic, largest); reason != 0 {
		t.Fatalf("got 0x%02X", reason)
	}
	c.send(publishPacket(topic, 1, 1, []byte(largest+"x")))
	c.expectDisconnect(0x95)
}

// MQTT-3.1.2-22. Bytes that never make a packet do not keep a connection alive.
func TestKeepAlive(t *testing.T) {
	s := start(t, nil)
	watcher := s.application("watcher").subscribe("7/will", 0)
	request := connectPacket("a")
	request.KeepAlive, request.WillFlag, request.WillTopic, request.WillProperties = 1, true, "7/will", &packets.Properties{}
	began := time.Now()
	c := s.dial("a").connect(request)
	var dripping sync.WaitGroup
	defer dripping.Wait()
	dripping.Go(func() {
		for next := []byte("\x30\xFF\x7F"); time.Since(began) < patience; next = []byte{0} {
			if _, err := c.conn.Write(next); err != nil {
				return
			}
			time.Sleep(100 * time.Millisecond)
		}
	})
	c.expectDisconnect(0x8D)
	if waited := time.Since(began); waited < 1500*time.Millisecond {
		t.Errorf("it was disconnected after %s", waited)
	}
	_ = c.conn.Close()
	expect[*packets.Publish](watcher)
}

// dribbling gives the broker time to read each few bytes by themselves.
type dribbling struct{ net.Conn }

func (d dribbling) Write(data []byte) (int, error) {
	for piece := range slices.Chunk(data, 3) {
		if _, err := d.Conn.Write(piece); err != nil {
			return 0, err
		}
		time.Sleep(100 * time.Microsecond)
	}
	return len(data), nil
}

func TestTLSRecordsMayComeInPieces(t *testing.T) {
	s := start(t, nil)
	socket, err := net.Dial("tcp", s.Addr())
	must(t, err)
	settings := s.authority.Client(t, "7", "a", "application")
	settings.ServerName = "localhost"
	c := over(t, tls.Client(dribbling{socket}, settings)).connect(connectPacket("a"))
	for range 3 {
		if reason := c.publish("7/a/telemetry", "m"); reason != 0 {
			t.Errorf("got 0x%02X", reason)
		}
	}
}

func TestADisconnectReachesAClientThatIsStillWriting(t *testing.T) {
	s := start(t, nil)
	c := s.application("a")
	c.send(strings.NewReader("\xD0\x00" + strings.Repeat("x", 8<<20)))
	c.expectDisconnect(0x82)
}

// MQTT-4.6.0-5. The subscriber reads nothing until the sockets are full and the publisher is done.
func TestASlowSubscriberGetsEverythingInOrder(t *testing.T) {
	s := start(t, nil)
	slow := s.application("slow").subscribe("7/#", 1)
	publisher := s.application("publisher")
	const count, window = 2000, 100
	topics := []string{"7/p/telemetry", "7/plain"}
	for i := range count + window {
		if i < count {
			publisher.send(publishPacket(topics[i%2], 1, uint16(i+1), fmt.Appendf(nil, "%8000d", i)))
		}
		if i >= window {
			if ack := expect[*packets.Puback](publisher); int(ack.PacketID) != i+1-window || ack.ReasonCode != 0 {
				t.Fatalf("got %v after %d publishes", ack, i)
			}
		}
	}
	next := map[string]int{topics[0]: 0, topics[1]: 1}
	for range count {
		got := expect[*packets.Publish](slow)
		if want := fmt.Sprintf("%8000d", next[got.Topic]); string(got.Payload) != want {
			t.Fatalf("%s has %s, want %d", got.Topic, bytes.TrimSpace(got.Payload), next[got.Topic])
		}
		next[got.Topic] += 2
	}
}

func TestAClientThatAsksAndNeverReadsIsDisconnected(t *testing.T) {
	s := start(t, nil)
	c := s.application("a")
	var refused bytes.Buffer
	for range 500 {
		_, err := (&packets.Subscribe{PacketID: 1, Properties: &packets.Properties{}, Subscriptions: []packets.SubOptions{{Topic: strings.Repeat("x", 200)}}}).WriteTo(&refused)
		must(t, err)
	}
	for sent := 0; ; sent += refused.Len() {
		if _, err := c.conn.Write(refused.Bytes()); err != nil {
			break
		} else if sent > 1<<30 {
			t.Fatal("the broker keeps answers without bound")
		}
	}
	testenv.Eventually(t, "the connection's end", func() bool { return s.Status().Connections == 0 })
}

func TestStoppingTellsClientsAndKeepsTheirSessions(t *testing.T) {
	s := start(t, nil)
	c := s.application("a").subscribe("7/x", 1)
	var stopping sync.WaitGroup
	stopping.Go(s.Stop)
	c.expectDisconnect(0x8B)
	_ = c.conn.Close()
	stopping.Wait()
	s.Restart(nil)
	s.application("b").publish("7/x", "m")
	if got := expect[*packets.Publish](s.application("a")); string(got.Payload) != "m" {
		t.Errorf("got %v", got)
	}
}
