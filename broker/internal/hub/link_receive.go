package hub

import (
	"bytes"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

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
	sessions  *sessionTable

	relayed relayedRecords

	// Scratch.
	matched []*session
	served  map[uint64]time.Duration
}

// audience says which subscribers get a peer's message.
type audience struct{ live, persistent bool }

// maxRelayed bounds relayedRecords. Beyond it, a record may be delivered twice.
const maxRelayed = 1 << 16

// relayedRecords has the stamps of append channels' values that subscribers have got from a peer's catching up, by their
// topics' hashes. The broker that has the record may still have it on its way here.
type relayedRecords map[uint64]int64

func (d relayedRecords) add(r *journal.Record) {
	if len(d) == maxRelayed {
		clear(d)
	}
	d[xxhash.Sum64String(r.Topic)] = r.Stamp().Time
}

// take reports whether r was relayed. An older record ends that, since subscribers would otherwise end on it.
func (d relayedRecords) take(r *journal.Record) (wasRelayed bool) {
	topic := xxhash.Sum64String(r.Topic)
	stamp := d[topic]
	delete(d, topic)
	return stamp == r.Stamp().Time
}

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
		reachedAll := t.deliver(&delivered, m, to)
		if reachedAll && !m.IsLive && in.is(config.ChannelAppend) {
			t.relayed.add(r)
		}
	}
	if to.live {
		t.countDeparted(from, m, to)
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
		return audience{live: m.IsLogged && !t.relayed.take(r)}
	}
	if !t.hasRoom(from, in, r) {
		return audience{live: m.IsLive}
	}
	var before []byte
	if old != nil {
		before = old.Payload
	}
	// A deletion with the value's own stamp is its expiry, of which subscribers are not told.
	isExpiry := old != nil && old.Expires && retained.IsDeletion(r) && r.Stamp().Time == old.Stamp().Time
	t.merger.Merge(old, r)
	isChange := !isExpiry && !bytes.Equal(before, r.Payload)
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
		from.lacks.noteRefused(r, refusal)
		who := ledger.Entry{Key: ledger.Key{Tenant: r.Publisher.Tenant, Name: r.Publisher.Name, ClientID: r.Publisher.ClientID}}
		t.drops.record(who, ledger.Reception, &r.Message, 1, loss{ledger.QuotaExceeded, "a retained value from broker " + from.name + ": " + refusal.Detail})
	}
	return refusal == nil
}

// countDeparted records the loss for each client that another broker has passed over, and that no longer listens here.
func (t *receiver) countDeparted(from *peer, m *linkframe.Message, to audience) {
	r := &m.Record.Record
	for _, client := range m.Entrusted {
		s := t.sessions.byKey[sessionKey{Tenant: client.Tenant, Name: client.Name, ClientID: client.ClientID}]
		listens := s != nil && s.wants(r) && (s.isLive() || to.persistent)
		if listens || !from.sharesTenant(t.env.Serves, client.Tenant) {
			continue
		}
		who := ledger.Entry{Key: ledger.Key{Tenant: client.Tenant, Name: client.Name, ClientID: client.ClientID}}
		why := loss{ledger.DeliveryFailed, "broker " + from.name + " left it to the client's newer connection here, which no longer listened"}
		t.drops.record(who, ledger.Delivery, &r.Message, 1, why)
	}
}

// deliver reports whether it has left none of the audience to another broker.
func (t *receiver) deliver(r *journal.Record, m *linkframe.Message, to audience) (reachedAll bool) {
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
		return true
	}
	reachedAll = true
	for _, client := range m.Served {
		t.served[client.Client] = client.Silence
	}
	for _, s := range t.matched {
		if t.isServed(s) {
			reachedAll = false
		} else if t.mayHear(s, r) {
			t.offer(s, r, s.match, m.IsLogged)
		}
		s.match = match{}
	}
	clear(t.served)
	clear(t.matched)
	t.matched = t.matched[:0]
	return reachedAll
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
