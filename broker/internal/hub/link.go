package hub

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/linkframe"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt"
)

// The files link*.go are the hub's side of the link between brokers. The announcer tells peers who listens
// here, the forwarder sends them what their listeners want, catchUp sends them the retained values that they
// may lack, refills asks for theirs again, and the receiver takes what they send. All of it leaves with a round's
// replies, and so once synced.

// LinkRules configure the link.
type LinkRules struct {
	On bool
	// Peers has the tenants that each other broker serves. Empty is all.
	Peers map[string][]string
}

// Peering is the hub's part of the link.
type Peering struct {
	env       *env
	sessions  *sessionTable
	peers     *peerTable
	announcer *announcer
	catchUp   *catchUp
	receiver  *receiver
	refills   *refills
}

func (h *Hub) connectPeering() {
	e := h.env
	peers := &peerTable{env: e, drops: h.drops}
	h.router.forwarder = &forwarder{
		env: e, sessions: h.sessions, index: h.index, peers: peers,
		clients: map[sessionKey]*remoteSubscription{}, groups: map[groupKey]*remoteSubscription{},
	}
	h.peering = &Peering{
		env: e, sessions: h.sessions, peers: peers,
		refills: &refills{env: e, peers: peers, retained: h.retained, accounts: h.accounts, disk: h.disk},
		announcer: &announcer{
			env: e, output: h.output, peers: peers,
			announced: map[*subscription]announcement{}, unannounced: map[*subscription]struct{}{},
		},
		catchUp: &catchUp{env: e, merger: h.merger, channels: h.channels, forwarder: h.router.forwarder},
		receiver: &receiver{
			env: e, purges: h.purges, merger: h.merger, drops: h.drops, index: h.index, channels: h.channels,
			admission: h.admission, router: h.router, sessions: h.sessions,
			served: map[uint64]time.Duration{}, relayed: relayedRecords{},
		},
	}
}

// Peering returns what the connections to other brokers call.
func (h *Hub) Peering() *Peering { return h.peering }

// Connect begins a connection to a peer, and ends any earlier one. It reports whether the rules have such a peer.
func (g *Peering) Connect(name string, link Link) (isKnown bool) {
	p := g.peers.named(name)
	if p == nil {
		return false
	}
	g.peers.disconnect(p)
	p.stream = &stream{link: link}
	p.sendHello()
	g.announcer.tellAll(p)
	return true
}

// Disconnect follows the end of a connection.
func (g *Peering) Disconnect(link Link) {
	if p := g.peers.withLink(link); p != nil {
		g.peers.disconnect(p)
	}
}

// Forget is for a peer that has said that it has no link. Its listeners then miss nothing that they were promised.
func (g *Peering) Forget(name string) {
	if p := g.peers.named(name); p != nil && p.stream == nil {
		g.peers.forgetListeners(p)
	}
}

// Receive takes as many of a connection's frames as one turn allows, and returns the rest.
func (g *Peering) Receive(link Link, frames []linkframe.Frame) (rest []linkframe.Frame) {
	p := g.peers.withLink(link)
	if p == nil {
		return nil
	}
	until := g.env.Stopwatch() + stageTime
	for i := range frames {
		g.take(p, &frames[i])
		if g.env.isRoundFull() || g.env.Stopwatch() >= until {
			return frames[i+1:]
		}
	}
	return nil
}

func (g *Peering) take(p *peer, f *linkframe.Frame) {
	if f.IsCounted() {
		p.stream.taken++
	}
	switch {
	case f.Hello != nil:
		p.markListenersStale()
		p.greet(f.Hello.Run)
	case f.IsListed:
		g.peers.forgetStaleListeners(p)
	case f.NewRun != 0:
		p.itsRun = f.NewRun
		p.oweAllAgain()
	case f.Listen != nil:
		g.peers.addListener(p, f.Listen)
	case f.Forget != 0:
		g.peers.removeListener(p, f.Forget)
	case f.WantsAll != nil:
		p.wantsAll = *f.WantsAll
	case f.Message != nil:
		g.receiver.take(p, f.Message)
	case f.Ack != 0:
		p.stream.acknowledge(f.Ack)
	}
}

// Status describes the peers as far as the hub knows them. The caller adds what their connections know.
func (g *Peering) Status() (peers []model.LinkPeer) {
	for _, p := range g.peers.all {
		peers = append(peers, model.LinkPeer{
			Broker: p.name, Up: p.isUp(), Filters: len(p.listeners), WantsAll: p.wantsAll, CatchingUp: p.isCatchingUp(),
			Forwarded: p.forwarded, Received: p.received, Missed: p.missed,
		})
	}
	return peers
}

// configure follows the start and each reload. A peer whose tenants change begins anew, and so do all if this broker's do.
func (g *Peering) configure(old Rules) {
	rules := g.env.Link
	for _, p := range slices.Clone(g.peers.all) {
		tenants, stays := rules.Peers[p.name]
		if !rules.On || !stays || !slices.Equal(tenants, p.tenants) || !slices.Equal(old.Serves, g.env.Serves) {
			g.peers.remove(p)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(rules.Peers)) {
		if rules.On && g.peers.named(name) == nil {
			g.peers.add(name, rules.Peers[name])
		}
	}
	if rules.On || old.Link.On {
		g.announcer.reviewAll(g.sessions)
	}
	if rules.On && !old.Link.On {
		g.dateWills()
	}
}

// dateWills has connected clients' wills saved again, since they are saved with a date only while the link is on.
func (g *Peering) dateWills() {
	for _, s := range g.sessions.byKey {
		if s.will != nil && s.conn != nil {
			g.sessions.changed(s)
		}
	}
}

func (g *Peering) upkeep() {
	g.peers.upkeep()
	g.announcer.upkeep()
	g.refills.upkeep()
}

// finishRound comes before the round is saved.
func (g *Peering) finishRound() {
	for _, p := range g.peers.all {
		g.catchUp.send(p)
	}
	g.announcer.releaseConfirmed()
}

// takeLeave tells the peers that no one listens here any more, so that their ledgers count nothing as missed.
func (g *Peering) takeLeave() {
	for _, p := range g.peers.all {
		if p.stream != nil {
			p.sendHello()
			p.endList(false)
		}
	}
}

// mayCross reports whether messages of a topic are ever passed between brokers. The channel may be nil.
func mayCross(in *channelLog, topic string) bool {
	return !in.is(config.ChannelQueue) && !strings.HasPrefix(topic, mqtt.OwnPrefix)
}
