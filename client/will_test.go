package client_test

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/holdfast-mqtt/holdfast/client"
	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/brokertest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

const willTopic = topic + "/lost"

func withWill(options client.Options, delay time.Duration) client.Options {
	options.Will = &client.Will{Topic: "{tenant}/{name}/telemetry/lost", Body: map[string]bool{"online": false}, Delay: delay}
	return options
}

func (b own) awaitDevice(t *testing.T, connected bool) {
	t.Helper()
	eventually(t, "the device to come or go", func() bool {
		sessions, err := b.Admin().Sessions(t.Context(), model.SessionQuery{ClientID: "pump"})
		must(t, err)
		return len(sessions) == 1 && sessions[0].Connected == connected
	})
}

// wantNoWill ends the device's session, which publishes a will that is still pending, and looks at the route.
func (b own) wantNoWill(t *testing.T) {
	t.Helper()
	b.awaitDevice(t, false)
	conn, err := tls.Dial("tcp", b.address, b.device)
	must(t, err)
	defer func() { _ = conn.Close() }()
	_, err = (&packets.Connect{ProtocolName: "MQTT", ProtocolVersion: 5, ClientID: "pump", CleanStart: true, Properties: &packets.Properties{}}).WriteTo(conn)
	must(t, err)
	_, err = packets.ReadPacket(conn)
	must(t, err)
	if backlog := b.Status().Routes[0].Backlog; backlog != 0 {
		t.Fatalf("%s has published %d wills", b.URL(), backlog)
	}
}

func TestEachLostConnectionLeavesAWillThatKeepsTheRules(t *testing.T) {
	t.Parallel()
	a, b := startPair(t, nil)
	wills := make(chan client.Delivery)
	subscribed(t, listening(applicationOptions(t, "office", a.server, b.server), willTopic, sendTo(wills)))
	toA, toB := startProxy(t, a.server), startProxy(t, b.server)
	options := withWill(optionsFor(t, toA.url, toB.url), time.Second)
	options.Will.Version = client.Version{Major: 2}

	seen := map[envelope.ID]string{}
	began := time.Now()
	for round := 1; round <= 2; round++ {
		c := open(t, options)
		for _, p := range []*proxy{toA, toB} {
			p.await(t, packets.CONNACK, round)
			p.loses(packets.DISCONNECT)
		}
		closed := make(chan error, 1)
		go func() { closed <- c.Close() }()
		for _, p := range []*proxy{toA, toB} {
			p.await(t, packets.DISCONNECT, round)
			p.cut()
		}
		must(t, receive(t, closed))
		for range 2 {
			will := receive(t, wills)
			seen[will.ID] = will.Broker
			wantWill(t, will, began)
		}
	}
	if len(seen) != 4 {
		t.Errorf("two losses on two brokers left the wills %v", seen)
	}
}

func wantWill(t *testing.T, will client.Delivery, notBefore time.Time) {
	t.Helper()
	_, err := envelope.Read(will.Properties, "", will.Payload)
	must(t, err)
	body := struct{ Online bool }{Online: true}
	must(t, will.Decode(&body))
	if body.Online || will.Version.Major != 2 || will.Created.Before(notBefore) {
		t.Errorf("the will is %+v, with the body %+v", will, body)
	}
}

func TestReconnectingBringsANewWill(t *testing.T) {
	t.Parallel()
	a := startOwn(t, brokertest.NewAuthority(t), nil)
	toA := startProxy(t, a.server)
	options := withWill(optionsFor(t, toA.url), 0)
	body := []byte("\xa1\x61k\x63old")
	options.Will.Body = body
	open(t, options)
	toA.await(t, packets.CONNACK, 1)
	copy(body[4:], "new")
	toA.cut()
	toA.await(t, packets.CONNACK, 2)

	first, second := toA.saw(packets.CONNECT)[0].(*packets.Connect), toA.saw(packets.CONNECT)[1].(*packets.Connect)
	if first.WillProperties.User[0] == second.WillProperties.User[0] || !bytes.HasSuffix(second.WillMessage, []byte("old")) {
		t.Errorf("the wills are %q and %q", first.WillMessage, second.WillMessage)
	}
	if delay := *second.WillProperties.WillDelayInterval; delay != 30 {
		t.Errorf("the default delay is %d s", delay)
	}
}

func TestFailoverAndCloseLeaveNoWill(t *testing.T) {
	t.Parallel()
	a, b := startPair(t, nil)
	c := open(t, withWill(deviceOptions(t, a, b), time.Hour))
	a.awaitDevice(t, true)
	a.Stop()
	eventually(t, "the failover", func() bool { return c.Status().Broker == b.URL() })
	a.Restart(nil)
	a.awaitDevice(t, true)
	must(t, c.Close())
	a.wantNoWill(t)
	b.wantNoWill(t)
}

func TestCloseDuringConnectLeavesNoWill(t *testing.T) {
	t.Parallel()
	a := startOwn(t, brokertest.NewAuthority(t), nil)
	// The CONNACK is late, and so is the DISCONNECT. Like a modem, the relay drops what it holds when the device hangs up.
	closing := make(chan struct{})
	relay := testenv.Relay(t, func() (net.Conn, error) { return dial(a.address, a.device) }, func(near, far net.Conn) (up, down func()) {
		up = func() {
			defer func() { _ = far.Close() }()
			connect, err := packets.ReadPacket(near)
			if err != nil {
				return
			}
			_, _ = connect.WriteTo(far)
			_ = near.SetReadDeadline(time.Now().Add(time.Second))
			if held, err := io.ReadAll(near); err != nil {
				_, _ = far.Write(held)
				_ = near.SetReadDeadline(time.Time{})
				_, _ = io.Copy(far, near)
			}
		}
		down = func() {
			defer func() { _ = near.Close() }()
			<-closing
			time.Sleep(100 * time.Millisecond)
			_, _ = io.Copy(near, far)
		}
		return up, down
	})
	release := sync.OnceFunc(func() { close(closing) })
	defer release()
	c := open(t, withWill(optionsFor(t, "mqtt://"+relay), time.Hour))
	a.awaitDevice(t, true)
	release()
	must(t, c.Close())
	a.wantNoWill(t)
}

func TestFullBrokerKeepsTheWill(t *testing.T) {
	t.Parallel()
	a, b := startOwn(t, brokertest.NewAuthority(t), budget(8<<10)), startOwn(t, brokertest.NewAuthority(t), nil)
	toA, toB := startProxy(t, a.server), startProxy(t, b.server)
	c := open(t, withWill(optionsFor(t, toA.url, toB.url), time.Hour))
	wantAcknowledged(t, publish(t, c, 400)...)
	if len(toB.saw(packets.PUBLISH)) == 0 || len(toA.saw(packets.DISCONNECT)) > 0 {
		t.Error("the client has not moved on from the full broker, or has withdrawn its will there")
	}
}

func TestForbiddenWillIsNamed(t *testing.T) {
	t.Parallel()
	options := deviceOptions(t, startOwn(t, brokertest.NewAuthority(t), nil))
	options.Will = &client.Will{Topic: "1/other/telemetry"}
	awaitStatus(t, open(t, options), "Options.Will")
}
