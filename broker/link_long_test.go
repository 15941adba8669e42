//go:build long

package broker_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/broker"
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

func TestLongOnlyAConfiguredBrokerGetsTheLink(t *testing.T) {
	p := newPeerPair(t)
	p.startLinked("b", "a")
	for id, want := range map[pki.Identity]int{
		pki.Admin():     http.StatusForbidden,
		pki.Broker("z"): http.StatusNotFound,
		pki.Broker("a"): http.StatusSwitchingProtocols,
		{Tenant: "7", Name: "broker-a", Role: "application"}: http.StatusForbidden,
	} {
		secure, err := pki.ClientConfig(p.ca.Files(t, id))
		must(t, err)
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+p.admins["b"]+admin.PathLink, nil)
		must(t, err)
		request.Header.Set("Connection", "Upgrade")
		request.Header.Set("Upgrade", admin.LinkProtocol)
		transport := &http.Transport{TLSClientConfig: secure}
		response, err := transport.RoundTrip(request)
		must(t, err)
		must(t, response.Body.Close())
		transport.CloseIdleConnections()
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
