package hub

import (
	"bytes"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/purges"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/retained"
	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/broker/internal/linkframe"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
)

// receiver merges a peer's retained values, and gives its messages to this broker's subscribers. They enter no
// channel, and are not forwarded again.
type receiver struct {
	env       *env
	purges    *purges.List
	merger    *retained.Merger
	drops     *dropRecorder
	index     *subscriptionIndex
	channels  *channelTable
	admission *admission
	router    *router

	// Scratch.
	matched []*session
	served  map[uint64]time.Duration
}

// audience says which subscribers get a peer's message.
type audience struct{ live, persistent bool }

func (t *receiver) take(from *peer, m *linkframe.Message) {
	r := &m.Record.Record
	in := t.channels.of(r.Topic)
	if !from.shares(t.env, r) || !mayCross(in, r.Topic) {
		return
	}
	if m.IsLive {
		from.received++
	}
	to := audience{live: m.IsLive}
	if m.IsValue {
		to = t.merge(from, in, m)
	}
	if t.purges.Covers(r) || !m.IsLive && t.env.hasExpired(r) {
		return
	}
	delivered := *r
	if m.IsLogged {
		delivered.Properties = appendSource(slices.Clip(r.Properties), r)
	}
	if !m.IsLive && !r.Expires {
		delivered.Arrived = t.env.nanos() // device_queue.ttl counts from here
	}
	t.drops.beginSweep()
	defer t.drops.endSweep()
	if to != (audience{}) {
		t.deliver(&delivered, m, to)
	}
	for _, g := range m.Groups {
		t.deliverToGroup(&delivered, m, groupKey{journal.GroupShared, g.Tenant, g.Name, g.Filter})
	}
}

// merge keeps the later of the peer's value and this broker's. Subscribers have to end on that one, so they get a value that
// loses only if it is a record of a log. Persistent ones get no messages from a peer, but they do get a change of a value.
func (t *receiver) merge(from *peer, in *channelLog, m *linkframe.Message) audience {
	r := &m.Record.Record
	old := t.merger.Latest(r.Topic)
	if old != nil && !from.shares(t.env, old) {
		return audience{live: m.IsLive}
	}
	if !retained.Wins(r, old) {
		return audience{live: m.IsLogged}
	}
	if !t.hasRoom(from, in, r) {
		return audience{live: m.IsLive}
	}
	var before []byte
	if old != nil {
		before = old.Payload
	}
	t.merger.Merge(old, r)
	isChange := !bytes.Equal(before, r.Payload)
	// A persistent session reads an append channel by its position, which knows only this broker's log.
	return audience{live: m.IsLive || isChange, persistent: isChange && !in.is(config.ChannelAppend)}
}

// hasRoom applies the bounds that a publish here would meet.
func (t *receiver) hasRoom(from *peer, in *channelLog, r *journal.Record) bool {
	if retained.IsDeletion(r) {
		return true
	}
	value := *r
	value.Retain = true
	refusal := t.admission.checkRoom(in, &value)
	if refusal != nil {
		who := ledger.Entry{Key: ledger.Key{Tenant: r.Publisher.Tenant, Name: r.Publisher.Name, ClientID: r.Publisher.ClientID}}
		t.drops.record(who, ledger.Reception, &r.Message, 1, loss{ledger.QuotaExceeded, "a retained value from broker " + from.name + ": " + refusal.Detail})
	}
	return refusal == nil
}

func (t *receiver) deliver(r *journal.Record, m *linkframe.Message, to audience) {
	t.index.single.Match(r.Topic, func(sub **subscription) {
		s := (*sub).session
		if isLive := s.isLive(); isLive && !to.live || !isLive && !to.persistent {
			return
		}
		known := s.match.found
		s.match.add(*sub, r)
		if s.match.found && !known {
			t.matched = append(t.matched, s)
		}
	})
	if len(t.matched) == 0 {
		return
	}
	for _, client := range m.Served {
		t.served[client.Client] = client.Silence
	}
	for _, s := range t.matched {
		if t.mayHear(s, r) && !t.isServed(s) {
			t.offer(s, r, s.match, m.IsLogged)
		}
		s.match = match{}
	}
	clear(t.served)
	clear(t.matched)
	t.matched = t.matched[:0]
}

func (t *receiver) mayHear(s *session, r *journal.Record) bool {
	return s.rights.CanRead(r.Topic) && !s.identity().IsIngest() && !isAddressee(t.env.Commands, s.key, r.Topic)
}

func (t *receiver) isServed(s *session) bool {
	if len(t.served) == 0 {
		return false
	}
	silence, isNamed := t.served[linkframe.ClientOf(s.key)]
	mayHaveMoved := s.conn != nil && silence > time.Duration(t.env.nanos()-s.since)
	return isNamed && !mayHaveMoved
}

// deliverToGroup chooses a member as sharedReader does, among those that are not persistent.
func (t *receiver) deliverToGroup(r *journal.Record, m *linkframe.Message, key groupKey) {
	suits := func(sub *subscription) bool {
		return sub.session.isLive() && sub.wants(r.Topic) && t.mayHear(sub.session, r)
	}
	var member *subscription
	switch g := t.index.groups[key]; {
	case g == nil:
	case m.IsLogged:
		member = g.memberFor(r.Publisher, suits)
	default:
		member = g.nextOnline(suits)
	}
	if member == nil {
		t.drops.forSubscriber(&group{key: key}, &r.Message, loss{ledger.DeliveryFailed, "it came over the link, and no live member that may read it was left"})
		return
	}
	t.offer(member.session, r, member.matchOf(r), m.IsLogged)
}

// offer keeps an append channel's records in order whatever their QoS, as its own readers have them.
func (t *receiver) offer(s *session, r *journal.Record, m match, isLogged bool) {
	if isLogged && s.hasQueued() {
		t.router.enqueueFor(s, r, m)
	} else {
		t.router.offerLive(s, r, m)
	}
}
