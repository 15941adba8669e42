package hub

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// windowOf311 stands in for the Receive Maximum that an MQTT 3 worker cannot send.
const windowOf311 = 10

// workQueue is the kind of a queue channel's consumer. It gives each record to one worker, and to
// another if that one fails.
type workQueue struct {
	groupReader
	unclaimed []unclaimed
	// offering are the workers whose offer waits for its turn.
	offering map[*subscription]struct{}
}

func (*workQueue) describe() traits {
	return traits{kindName: kindWorkers, required: true, movesRecords: true}
}

func (q *workQueue) choose(d *delivery, r *journal.Record) (*Conn, match, verdict) {
	isFree := func(sub *subscription) bool {
		conn := sub.session.conn
		conn.stalled = conn.stalled || conn.workRoom() <= 0
		return conn.workRoom() > 0 && d.output.hasRoom(conn, sub.QoS)
	}
	// A worker that has let a record time out gets another only if no prompt one wants it.
	isPrompt := func(sub *subscription) bool { return sub.session.conn.overdue == 0 }
	anyPrompt := slices.ContainsFunc(q.group.online, func(sub *subscription) bool { return isPrompt(sub) && sub.wants(r.Topic) })
	worker := q.group.nextOnline(func(sub *subscription) bool {
		return (isPrompt(sub) || !anyPrompt) && sub.wants(r.Topic) && isFree(sub)
	})
	if worker != nil {
		return d.sendIfRoom(worker.session.conn, worker.matchRequired(r))
	}
	waitsForOtherTopics := func(sub *subscription) bool { return !sub.wants(r.Topic) && isFree(sub) }
	if len(q.unclaimed) < maxUnclaimed && slices.ContainsFunc(q.group.online, waitsForOtherTopics) {
		return nil, match{}, setAside
	}
	return nil, match{}, wait
}

// workRoom is how many more records a worker may have.
func (c *Conn) workRoom() int {
	room := c.window - c.session.flows.Len()
	if c.encoder.Version != wire.V5 {
		return min(room, windowOf311-len(c.workDeadline))
	}
	return room
}

func (q *workQueue) sent(d *delivery, worker *Conn, id uint16) {
	d.deadlines.start(worker, id, q.channel.rules.Timeout)
}

// tooLarge counts as an attempt, or a record that fits no worker would stay for ever.
func (q *workQueue) tooLarge(d *delivery, to *Conn, offset uint64) {
	q.cursor.Take(offset)
	d.takeBack(q.consumer, offset)
	closeForSize(d.env, to)
}

func (q *workQueue) moved(uint64) { q.unclaimed = nil }

// givesUp counts a failed attempt, and after the last moves the record to the dead-letter channel.
func (q *workQueue) givesUp(d *delivery, offset uint64) bool {
	rules := q.channel.rules
	if rules.DeadLetter == "" && q.cursor.FinishedBehindOpen() >= maxUnclaimed && offset == q.cursor.Position() {
		q.moveToEnd(d, offset) // it may fail for ever, and would keep the finished records on disk
		return true
	}
	attempts := int(q.cursor.Fail(offset))
	target := d.channels.named(rules.DeadLetter)
	if rules.DeadLetter == "" || target == nil || attempts < rules.MaxAttempts {
		return false
	}
	r, err := q.cursor.Log.At(offset)
	if !d.env.check(err) {
		return false
	}
	if d.purges.Covers(r) {
		d.consumers.finish(q.consumer, offset) // a copy would have a new time, and so escape the purge
		return true
	}
	topic, ok := filter.Transpose(r.Topic, rules.Filter, target.Channel.Filter)
	if !ok {
		return false // the queue's filter has changed, or the levels make no topic there
	}
	dead := deadLetter(*r, topic, attempts, d.env.nanos())
	d.consumers.dropRecord(q.consumer, r, loss{ledger.ProcessingGiveUp, fmt.Sprintf("moved to the channel %s after %d attempts", rules.DeadLetter, attempts)})
	d.channels.append(target, &dead)
	return true
}

func deadLetter(r journal.Record, topic string, attempts int, now int64) journal.Record {
	r.Topic = topic
	r.Arrived = now
	r.Expires = false
	r.Retain = false
	r.QoS = max(r.QoS, 1)
	r.Properties = slices.Clip(wire.WithoutUserProperties(r.Properties, isReserved))
	r.Properties = wire.AppendUserProperty(r.Properties, mqtt.PropertyAttempts, strconv.Itoa(attempts))
	return r
}
