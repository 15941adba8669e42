package broker

import (
	"crypto/tls"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/hub"
	"github.com/holdfast-mqtt/holdfast/broker/internal/link"
	"github.com/holdfast-mqtt/holdfast/broker/internal/rights"
)

func (s *settings) hasLink() bool { return s.Link && !s.ReadOnly }

func (s *settings) linkRules() hub.LinkRules {
	rules := hub.LinkRules{On: s.hasLink(), Peers: map[string][]string{}}
	for name := range s.Peers {
		rules.Peers[name] = s.PeerTenants[name]
	}
	return rules
}

func (b *Broker) newLinks() *link.Links {
	return link.New(b.stopped, link.Options{
		Name: b.options.Name, Queue: b.queue, Targets: b.linkTargets, Identify: b.identifyOperator, Now: time.Now, Logger: b.options.Logger,
		IsOn: func() bool { return b.current().hasLink() },
	})
}

func (b *Broker) linkTargets() (map[string]string, *tls.Config) {
	current := b.current()
	if !current.hasLink() {
		return nil, current.PeerTLS
	}
	return current.Peers, current.PeerTLS
}

func (b *Broker) identifyOperator(state *tls.ConnectionState) (rights.Identity, error) {
	return b.current().clients.Providers.Operator(state)
}

// enforceAccess ends the connections that new revocations or credentials forbid.
func (b *Broker) enforceAccess() {
	b.clients.RecheckLogins()
	b.links.Recheck()
}

// runLinks closes ready once the peers have had their chance to tell of revocations and of their subscribers.
func (b *Broker) runLinks(ready chan<- struct{}) {
	b.links.Update()
	<-b.peers.Ready()
	close(ready)
	b.links.Wait()
}
