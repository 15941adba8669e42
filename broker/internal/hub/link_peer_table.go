package hub

import (
	"slices"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/linkframe"
	"github.com/holdfast-mqtt/holdfast/broker/internal/topic"
	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

const (
	// listenerLife is how long an absent peer's listeners count as missing what is published.
	listenerLife = time.Hour
	// maxStreamBytes ends a connection that does not even take the announcements, which cannot be left out.
	maxStreamBytes = peerWindowBytes + 2*maxListenerBytes
)

// Why a peer has missed a message.
const (
	missedWhileDown = "the link to it was down"
	missedWhenFull  = "it was too far behind on the link"
	missedInFlight  = "the link to it ended before it had acknowledged the message"
)

// remoteSubscription is a linkframe.Listener of a peer.
type remoteSubscription struct {
	peer    *peer
	client  sessionKey
	filter  string
	share   string
	noLocal bool
	// since is when its client connected, by this broker's clock.
	since int64
	// isStale says that it is from before the peer's last Hello.
	isStale bool
	// isEntrusted is scratch: another of its client's listeners is passed over for it.
	isEntrusted bool
	entry       topic.Entry[*remoteSubscription]
}

func (l *remoteSubscription) bytes() int { return listenerSize(&l.client, l.filter, l.share) }

// peerTable has the peers and their listeners.
type peerTable struct {
	env   *env
	drops *dropRecorder

	all       []*peer // by name
	listeners topic.Tree[*remoteSubscription]
	// closing are the connections that this round ends.
	closing []Link
}

func (t *peerTable) named(name string) *peer {
	for _, p := range t.all {
		if p.name == name {
			return p
		}
	}
	return nil
}

func (t *peerTable) withLink(link Link) *peer {
	for _, p := range t.all {
		if p.stream != nil && p.stream.link == link {
			return p
		}
	}
	return nil
}

func (t *peerTable) add(name string, tenants []string) {
	p := &peer{name: name, tenants: tenants, ownRun: t.env.Random() | 1}
	p.oweAll()
	t.all = append(t.all, p)
	slices.SortFunc(t.all, func(a, b *peer) int { return strings.Compare(a.name, b.name) })
}

func (t *peerTable) remove(p *peer) {
	t.disconnect(p)
	t.forgetListeners(p)
	t.all = without(t.all, p)
}

// disconnect ends a peer's connection, if it has one. Its listeners stay, so that the ledger has what they miss.
func (t *peerTable) disconnect(p *peer) {
	s := p.stream
	if s == nil {
		return
	}
	p.stream = nil
	p.downSince = t.env.nanos()
	t.closing = append(t.closing, s.link)
	for _, note := range s.unacknowledged {
		t.miss(p, note, missedInFlight)
	}
	// It may have told this broker of values that the others now cannot get from it.
	for _, other := range t.all {
		if other != p && s.isGreeted {
			other.oweAll()
		}
	}
}

// miss follows a frame that has not reached its peer, or may not have.
func (t *peerTable) miss(p *peer, note sentFrame, cause string) {
	if note.isValue {
		p.owe(note.topic)
	}
	if !note.isAwaited {
		return
	}
	p.missed++
	who := ledger.Entry{Key: ledger.Key{Tenant: note.tenant, ClientID: "broker-" + p.name}}
	why := loss{ledger.DeliveryFailed, "for live subscribers on broker " + p.name + ": " + cause}
	t.drops.record(who, ledger.Delivery, &wire.Message{Topic: note.topic, QoS: note.qos}, 1, why)
}

func (t *peerTable) addListener(p *peer, announced *linkframe.Listener) {
	t.removeListener(p, announced.ID)
	l := &remoteSubscription{
		peer: p, client: sessionKey{Tenant: announced.Tenant, Name: announced.Name, ClientID: announced.ClientID},
		filter: announced.Filter, share: announced.Share, noLocal: announced.NoLocal, since: t.env.nanos() - int64(announced.Age),
	}
	if p.hasStale && p.listenerBytes+l.bytes() > maxListenerBytes {
		t.forgetStaleListeners(p)
	}
	if !p.sharesTenant(t.env.Serves, l.client.Tenant) || p.listenerBytes+l.bytes() > maxListenerBytes {
		return
	}
	if p.listeners == nil {
		p.listeners = map[uint64]*remoteSubscription{}
	}
	p.listeners[announced.ID] = l
	p.listenerBytes += l.bytes()
	l.entry.Value = l
	t.listeners.Add(l.filter, &l.entry)
}

func (t *peerTable) removeListener(p *peer, id uint64) {
	if l := p.listeners[id]; l != nil {
		t.listeners.Remove(l.filter, &l.entry)
		p.listenerBytes -= l.bytes()
		delete(p.listeners, id)
	}
}

func (t *peerTable) forgetListeners(p *peer) {
	for id := range p.listeners {
		t.removeListener(p, id)
	}
	p.listeners = nil
	p.wantsAll = false
}

func (t *peerTable) forgetStaleListeners(p *peer) {
	for id, l := range p.listeners {
		if l.isStale {
			t.removeListener(p, id)
		}
	}
	p.hasStale = false
}

// hasListeners reports whether any peer wants any message.
func (t *peerTable) hasListeners() bool {
	return slices.ContainsFunc(t.all, func(p *peer) bool { return len(p.listeners) > 0 || p.wantsAll })
}

func (t *peerTable) upkeep() {
	for _, p := range t.all {
		switch {
		case p.stream == nil && t.env.nanos()-p.downSince > int64(listenerLife):
			t.forgetListeners(p)
		case p.stream != nil && p.stream.unacknowledgedBytes > maxStreamBytes+int(t.env.Limits.MaxPacketSize):
			t.disconnect(p)
		}
	}
}

// appendReplies ends the round.
func (t *peerTable) appendReplies(replies []AddressedReply) []AddressedReply {
	for _, link := range t.closing {
		replies = append(replies, AddressedReply{To: link, Reply: Reply{Close: true}})
	}
	t.closing = nil
	for _, p := range t.all {
		s := p.stream
		if s == nil {
			continue
		}
		if s.taken > s.confirmed {
			s.confirmed = s.taken
			s.out = linkframe.Append(s.out, &linkframe.Frame{Ack: s.taken})
		}
		if len(s.out) > 0 {
			replies = append(replies, AddressedReply{To: s.link, Reply: Reply{Data: s.out}})
			s.out = nil
		}
	}
	return replies
}
