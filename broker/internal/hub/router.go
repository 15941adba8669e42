package hub

import (
	"slices"

	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/disk"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/purges"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/retained"
	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// canarySeconds keeps canaries from piling up for an ingest that has gone.
const canarySeconds = 60

// router takes a message to its channel, or else to each of its subscribers.
type router struct {
	env       *env
	disk      *disk.Budget
	purges    *purges.List
	merger    *retained.Merger
	drops     *dropRecorder
	consumers *consumerTable
	index     *subscriptionIndex
	channels  *channelTable
	delivery  *delivery
	admission *admission
	forwarder *forwarder

	received uint64
	// arrivals date the commands, whose order is that of their times.
	arrivals arrivalClock
	matched  []*session // scratch
}

// takeIn routes a session's mounted message or will. If it refuses, the caller tells the ledger.
func (t *router) takeIn(s *session, m *wire.Message, isWill bool) (receipt, *wire.Error) {
	in, refusal := t.admission.checkRights(s, m)
	record := journal.Record{Message: *m, Publisher: s.publisher(), Arrived: t.env.nanos()}
	if refusal == nil {
		refusal = t.admission.checkRoom(in, &record)
	}
	if refusal != nil {
		return receipt{}, refusal
	}
	t.received++
	t.purges.DateAfter(&record)
	if in.holdsCommands() {
		record.Arrived = t.arrivals.next(max(record.Arrived, t.env.exactNanos()))
	}
	isValue, dated := in.retains(&record), record.Arrived
	if isWill && s.heard != 0 { // one that was saved without the link has no date
		dated = s.heard // its client may have been elsewhere since
	}
	if isValue && isWill && t.isOutdatedWill(&record, dated) {
		if !in.is(config.ChannelAppend) {
			t.drops.fromPublisher(s, m, lostToMove)
			return receipt{}, nil
		}
		isValue = false // a log has room for both
	}
	result := t.distribute(in, &record, isValue, dated)
	if result.reason == wire.NoMatchingSubscribers {
		t.drops.fromPublisher(s, m, loss{reason: ledger.NoSubscribers})
	}
	return result, nil
}

// isOutdatedWill reports whether a retained will comes after its client has moved: since this broker last
// heard from it, it has published to the same topic on another.
func (t *router) isOutdatedWill(r *journal.Record, heard int64) bool {
	if !t.env.Link.On {
		return false
	}
	latest := t.merger.Latest(r.Topic)
	return latest != nil && latest.Stamp().IsMerged && latest.Stamp().Time > heard && holderOf(latest.Publisher) == holderOf(r.Publisher)
}

// distribute makes the record its topic's retained message if isValue, as of the time dated.
func (t *router) distribute(in *channelLog, r *journal.Record, isValue bool, dated int64) receipt {
	if in.is(config.ChannelLatest) {
		in.Number(r)
		in.unsaved = true
		r.Properties = appendSource(slices.Clip(r.Properties), r)
	}
	if isValue {
		t.merger.Publish(r, dated)
	}
	isForwarded := t.forwarder.forward(in, r, isValue)
	if in.is(config.ChannelAppend) || in.is(config.ChannelQueue) {
		return t.channels.append(in, r)
	}
	if reached := t.broadcast(r); !reached && !isValue && !isForwarded {
		return receipt{reason: wire.NoMatchingSubscribers}
	}
	return receipt{}
}

// broadcast gives each subscriber its own copy, and reports whether there was any.
func (t *router) broadcast(r *journal.Record) (reached bool) {
	t.drops.beginSweep()
	defer t.drops.endSweep()
	t.index.single.Match(r.Topic, func(sub **subscription) {
		s := (*sub).session
		known := s.match.found
		s.match.add(*sub, r)
		if s.match.found && !known {
			t.matched = append(t.matched, s)
		}
	})
	for _, s := range t.matched {
		if s.rights.CanRead(r.Topic) {
			reached = true
			if !s.match.isCeded {
				t.offerLive(s, r, s.match)
			}
		}
		s.match = match{}
	}
	clear(t.matched)
	t.matched = t.matched[:0]
	t.index.shared.Match(r.Topic, func(g **group) {
		if (*g).canRead(r.Topic) {
			reached = true
			t.offerToGroup(*g, r)
		}
	})
	return reached
}

// offerLive is offer for a broadcast, which cannot wait for each subscriber as a retained message can.
func (t *router) offerLive(s *session, r *journal.Record, m match) {
	if m.qos == 0 && s.conn != nil && s.conn.isBufferCut(len(r.Payload)) {
		t.drops.forSubscriber(s, &r.Message, lostToBuffer)
	} else {
		t.offer(s, r, m)
	}
}

// offer sends a QoS 0 message now or never, and queues any other.
func (t *router) offer(s *session, r *journal.Record, m match) {
	if m.qos > 0 || t.wouldOvertake(s, r) {
		t.enqueueFor(s, r, m)
		return
	}
	switch {
	case s.conn == nil:
		t.drops.forSubscriber(s, &r.Message, lostAway)
	case s.conn.isBehindBy(int(t.env.Limits.ClientBuffer)):
		t.drops.forSubscriber(s, &r.Message, lostToBuffer)
	default:
		if fits := t.delivery.transmit(s.conn, r, m, nil, 0, false); !fits {
			t.drops.forSubscriber(s, &r.Message, lostToSize)
		}
	}
}

// wouldOvertake reports whether a latest channel's change has to queue behind those before it.
// Otherwise the subscriber would end on an old value.
func (t *router) wouldOvertake(s *session, r *journal.Record) bool {
	return s.hasQueued() && t.channels.of(r.Topic).is(config.ChannelLatest)
}

// hasQueued reports whether the session is connected, and messages of its private queue have yet to be sent.
func (s *session) hasQueued() bool {
	queue := s.queue()
	if s.conn == nil || queue == nil {
		return false
	}
	return queue.cursor.Next() < queue.cursor.Log.End || len(s.conn.resend) > 0
}

// enqueueFor queues a copy of the record as the session's subscriptions ask for it.
func (t *router) enqueueFor(s *session, r *journal.Record, m match) {
	own := *r
	own.QoS, own.Retain = m.qos, m.retain
	if m.ids != nil {
		own.Properties = slices.Concat(r.Properties, m.ids)
	}
	t.enqueue(s, &own)
}

func (t *router) offerToGroup(g *group, r *journal.Record) {
	if r.QoS > 0 && slices.ContainsFunc(g.members, func(sub *subscription) bool { return sub.QoS > 0 }) {
		t.enqueue(g, r)
		return
	}
	if sub := g.nextOnline(func(sub *subscription) bool { return sub.mayReceive(r.Topic) }); sub != nil {
		t.offerLive(sub.session, r, sub.matchOf(r))
	} else {
		t.drops.forSubscriber(g, &r.Message, lostAway)
	}
}

// enqueue delivers before it applies the queue's bound, so that a client which has room loses nothing of a burst.
func (t *router) enqueue(to owner, r *journal.Record) {
	queue := t.consumers.enqueue(to, r)
	t.delivery.feed(queue, turn{records: shortestTurn})
	t.consumers.boundQueue(queue)
}

// sendCanary passes a probe through the journal to one of a route's ingest workers. It stays out of
// the channel, so it takes no offset and no retention, and no user can receive it.
func (t *router) sendCanary(s *session, route string, m *wire.Message) receipt {
	g := t.index.groups[groupKey{kind: journal.GroupRoute, name: route}]
	if g == nil {
		return receipt{reason: wire.TopicInvalid, detail: "this broker has no such route"}
	}
	if cause := t.disk.Refusal(); cause != "" {
		return receipt{reason: wire.QuotaExceeded, detail: cause}
	}
	worker := g.nextOnline(func(*subscription) bool { return true })
	if worker == nil {
		return receipt{reason: wire.NoMatchingSubscribers, detail: "no ingest reads this route"}
	}
	canary := journal.Record{Message: *m, Publisher: s.key, Arrived: t.env.nanos()}
	canary.Expires, canary.Expiry = true, canarySeconds
	t.offer(worker.session, &canary, match{found: true, qos: 1})
	return receipt{}
}
