package broker_test

import (
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/holdfast-mqtt/holdfast/broker"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

// startLinked starts one of a pair, and then turns its link on.
func (p peerPair) startLinked(name, peer string) peerBroker {
	b := p.start(name, peer)
	b.setLink(true)
	return b
}

func (b peerBroker) setLink(on bool) {
	must(b.pair.t, b.Reload(func(o *broker.Options) { o.Link = on }))
}

// Status asks at the pair's address, which is not the one that brokertest has chosen.
func (b peerBroker) Status() model.Status {
	client := b.as(pki.Admin()).Client
	defer client.Close()
	status, err := client.Status(b.pair.t.Context())
	must(b.pair.t, err)
	return status
}

func awaitLinks(t *testing.T, up bool, brokers ...peerBroker) {
	t.Helper()
	for _, b := range brokers {
		testenv.Eventually(t, "the link of "+b.name+" to change", func() bool {
			peers := b.Status().Link
			return len(peers) == 1 && peers[0].Up == up
		})
	}
}

// live connects an application whose session ends with its connection.
func (b peerBroker) live(tenant, name string) *rawClient {
	t := b.pair.t
	request := connectPacket(name)
	request.Properties.SessionExpiryInterval = nil
	return dial(t, b.Addr(), b.pair.ca.Client(t, tenant, name, "application")).connect(request)
}

func (c *rawClient) expectMessage(topic, payload string) {
	c.t.Helper()
	if got := expect[*packets.Publish](c); got.Topic != topic || string(got.Payload) != payload {
		c.t.Fatalf("got %s %q, want %s %q", got.Topic, got.Payload, topic, payload)
	}
}

func (c *rawClient) retain(topic, payload string) {
	c.t.Helper()
	packet := publishPacket(topic, 1, 1, []byte(payload))
	packet.Retain = true
	c.send(packet)
	expect[*packets.Puback](c)
}

func TestAReloadTurnsTheLinkOnAndOff(t *testing.T) {
	p := newPeerPair(t)
	a, b := p.start("a", "b"), p.start("b", "a")
	publisher, listener := a.live("7", "publisher"), b.live("7", "listener").subscribe("7/#", 0)
	publisher.retain("7/old", "from before")
	a.setLink(true)
	a.setLink(true)
	testenv.Eventually(t, "a to name its peer", func() bool { return strings.Contains(a.Logs(), "a peer has no link") })
	b.setLink(true)
	awaitLinks(t, true, a, b)
	if count := strings.Count(a.Logs(), "a peer has no link"); count != 1 {
		t.Errorf("the peer without a link is named %d times", count)
	}
	listener.expectMessage("7/old", "from before")
	if reason := publisher.publish("7/x", "one"); reason != 0 {
		t.Errorf("a forwarded message is answered with 0x%02X", reason)
	}
	listener.expectMessage("7/x", "one")

	b.setLink(false)
	testenv.Eventually(t, "a to forget b's subscriptions", func() bool { return a.Status().Link[0].Filters == 0 })
	if reason := publisher.publish("7/x", "two"); reason != 0x10 || len(b.Status().Link) > 0 {
		t.Errorf("without the link, the answer is 0x%02X and b has %+v", reason, b.Status().Link)
	}
}

// On free ports, the first broker learns of the second only by a reload.
func TestAPeerThatDoesNotKnowThisBrokerYetIsNotSaidToLackTheLink(t *testing.T) {
	p := newPeerPair(t)
	a, b := p.start("a", "b"), p.start("b", "a")
	var peers map[string]string
	must(t, a.Reload(func(o *broker.Options) { peers, o.Peers, o.Link = o.Peers, nil, true }))
	b.setLink(true)
	testenv.Eventually(t, "b to have asked a", func() bool { return strings.Contains(b.Status().Link[0].Problem, "link") })
	must(t, a.Reload(func(o *broker.Options) { o.Peers = peers }))
	awaitLinks(t, true, a, b)
	if logs := b.Logs(); strings.Contains(logs, "a peer has no link") {
		t.Errorf("b has logged:\n%s", logs)
	}
}
