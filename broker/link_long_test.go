//go:build long

package broker_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker"
	"github.com/holdfast-mqtt/holdfast/broker/internal/linkframe"
	"github.com/holdfast-mqtt/holdfast/internal/admin"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

func TestLongARevokedBrokerLosesTheLinkInBothDirections(t *testing.T) {
	for _, revoked := range []int{0, 1} {
		t.Run(fmt.Sprint("broker ", revoked), func(t *testing.T) {
			p := newPeerPair(t)
			brokers := []peerBroker{p.startLinked("a", "b"), p.startLinked("b", "a")}
			awaitLinks(t, true, brokers...)
			bad, good := brokers[revoked], brokers[1-revoked]
			good.revoke(config.SystemTenant, pki.Broker(bad.name).Name)
			awaitLinks(t, false, brokers...)
			// A reload tries again at once.
			bad.setLink(true)
			good.setLink(true)
			testenv.Eventually(t, "both to give the cause", func() bool {
				return strings.Contains(good.Status().Link[0].Problem, "revoked") && strings.Contains(bad.Status().Link[0].Problem, "refuses")
			})
			for _, b := range brokers {
				b.live("7", "publisher").retain("7/x", "from "+b.name)
				if peer := b.Status().Link[0]; peer.Up || peer.Forwarded+peer.Received > 0 {
					t.Errorf("broker %s has %+v", b.name, peer)
				}
			}
		})
	}
}

// askForLink asks broker b as a peer would.
func (p peerPair) askForLink(id pki.Identity) *http.Response {
	t := p.t
	secure, err := pki.ClientConfig(p.ca.Files(t, id))
	must(t, err)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+p.admins["b"]+admin.PathLink, nil)
	must(t, err)
	request.Header.Set("Connection", "Upgrade")
	request.Header.Set("Upgrade", admin.LinkProtocol)
	transport := &http.Transport{TLSClientConfig: secure}
	t.Cleanup(transport.CloseIdleConnections)
	response, err := transport.RoundTrip(request)
	must(t, err)
	return response
}

// No test can set a real broker's clock, so this one speaks for the peer.
func TestLongAPeersClockIsMeasuredAndAMalformedFrameEndsItsLink(t *testing.T) {
	p := newPeerPair(t)
	b := p.startLinked("b", "a")
	response := p.askForLink(pki.Broker("a"))
	defer func() { _ = response.Body.Close() }()
	send := func(f linkframe.Frame) {
		_, err := response.Body.(io.Writer).Write(linkframe.Append(nil, &f))
		must(t, err)
	}
	send(linkframe.Frame{Hello: &linkframe.Hello{Run: 1}})
	testenv.Eventually(t, "a warning of the clock", func() bool {
		f, _, err := linkframe.Read(response.Body)
		must(t, err)
		if f.Ping != 0 {
			send(linkframe.Frame{Pong: &linkframe.Pong{Ping: f.Ping, Clock: time.Now().Add(-time.Minute).UnixNano()}})
		}
		return strings.Contains(strings.Join(b.Status().Warnings, ""), "the clock of broker a differs")
	})
	if ahead := b.Status().Link[0].ClockAheadSeconds; ahead < -61 || ahead > -59 {
		t.Errorf("a minute behind is measured as %f s ahead", ahead)
	}
	send(linkframe.Frame{Listen: &linkframe.Listener{ID: 1, Filter: "#/x"}})
	testenv.Eventually(t, "the link to end", func() bool { return strings.Contains(b.Logs(), "malformed frame") })
	awaitLinks(t, false, b)
}

func TestLongOnlyAConfiguredBrokerGetsTheLink(t *testing.T) {
	p := newPeerPair(t)
	p.startLinked("b", "a")
	for id, want := range map[pki.Identity]int{
		pki.Admin():     http.StatusForbidden,
		pki.Broker("z"): http.StatusConflict,
		pki.Broker("a"): http.StatusSwitchingProtocols,
		{Tenant: "7", Name: "broker-a", Role: "application"}: http.StatusForbidden,
	} {
		response := p.askForLink(id)
		must(t, response.Body.Close())
		if response.StatusCode != want {
			t.Errorf("%v gets %s, want %d", id, response.Status, want)
		}
	}
}

func TestLongAReloadChangesAPeersTenants(t *testing.T) {
	p := newPeerPair(t)
	a, b := p.start("a", "b"), p.startLinked("b", "a")
	must(t, a.Reload(func(o *broker.Options) { o.Link, o.PeerTenants = true, map[string][]string{"b": {"8"}} }))
	awaitLinks(t, true, a, b)
	seven, eight := b.live("7", "listener").subscribe("7/#", 0), b.live("8", "listener").subscribe("8/#", 0)
	a.live("7", "publisher").retain("7/x", "seven")
	a.live("8", "publisher").retain("8/x", "eight")
	eight.expectMessage("8/x", "eight")
	if peer := a.Status().Link[0]; peer.Forwarded != 1 || peer.Filters != 1 {
		t.Fatalf("a has %+v", peer)
	}
	must(t, a.Reload(func(o *broker.Options) { o.PeerTenants = nil }))
	seven.expectMessage("7/x", "seven")
}

func TestLongAReadOnlyBrokerHasNoLink(t *testing.T) {
	p := newPeerPair(t)
	a, b := p.startLinked("a", "b"), p.startLinked("b", "a")
	awaitLinks(t, true, a, b)
	b.Restart(func(o *broker.Options) { o.ReadOnly, o.Listeners = true, nil })
	testenv.Eventually(t, "a to find that out", func() bool { return strings.Contains(a.Status().Link[0].Problem, "no link") })
	if peers := b.Status().Link; len(peers) > 0 {
		t.Errorf("b has %+v", peers)
	}
}
