package hub

import (
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/channel"
	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
)

const (
	// recordOverhead is about what a record costs a round beside its bytes.
	recordOverhead = 64
	// A queue that is in memory may take volatileBuffers times limits.client_buffer.
	volatileBuffers = 16
	// sweptQueues and sweptRecords bound one pass in search of expired messages.
	sweptQueues  = 1000
	sweptRecords = 5000
)

// appendTo adds a record to a channel's or a private queue's log, at a tenant's cost.
func (t *consumerTable) appendTo(log *channel.Log, r *journal.Record, tenant string) (offset uint64) {
	size := r.Size()
	t.env.appendedBytes += size + recordOverhead
	if log.Durable() {
		t.disk.Add(size)
	}
	t.accounts.Charge(tenant, size)
	return log.Append(r)
}

// enqueue adds a record to an owner's private queue, and returns the queue's consumer.
func (t *consumerTable) enqueue(to owner, r *journal.Record) *consumer {
	queue := to.common().queue()
	if queue == nil {
		kind := channel.Volatile
		if to.common().durable {
			kind = channel.Private
		}
		log := channel.NewLog(t.source, kind, journal.LogState{Serial: t.env.newSerial()})
		queue = t.add(t.env.newSerial(), to, nil, channel.NewCursor(log, 0))
	}
	offset := t.appendTo(queue.cursor.Log, r, to.client().Tenant)
	if !queue.cursor.Log.Durable() {
		queue.asClient().session.holder.AddCopy(r.Payload)
	}
	queue.cursor.Notify(offset)
	t.changed(queue)
	return queue
}

// boundQueue drops the oldest records of a queue that is over its bound.
func (t *consumerTable) boundQueue(queue *consumer) {
	for t.env.err == nil {
		oldest, isOver := t.overflow(queue)
		if !isOver {
			return
		}
		t.dropAt(queue, oldest, lostToTrimming)
	}
}

// overflow returns the record that has to go, if the queue is over its bound.
func (t *consumerTable) overflow(queue *consumer) (oldest uint64, isOver bool) {
	log := queue.cursor.Log
	if !log.Durable() {
		t.trimQueue(queue)
		if log.Bytes() > t.volatileLimit(queue) && log.Len() > 1 {
			return queue.cursor.Position(), true
		}
	}
	limit := uint64(t.env.Limits.DeviceQueue.Messages)
	oldest = queue.cursor.Position()
	// What is in flight is spared, unless it holds the log's floor in place for long.
	if queue.owner.isConnected() && log.End-oldest <= limit+maxWindow {
		oldest = queue.cursor.Unread()
	}
	return oldest, limit > 0 && log.End-oldest > limit && !queue.owner.keepsBacklog()
}

// volatileLimit is how many bytes a queue in memory may have. Only a session has such a queue.
func (t *consumerTable) volatileLimit(queue *consumer) int64 {
	t.chargeQueue(queue)
	if queue.asClient().session.isShortOfMemory() {
		return leastBufferBytes
	}
	return volatileBuffers * int64(t.env.Limits.ClientBuffer)
}

// chargeQueue brings the memory budget up to date with a private queue. A group's is on disk.
func (t *consumerTable) chargeQueue(queue *consumer) {
	if s, isSession := queue.owner.(*session); isSession {
		t.footprints.update(s)
	}
}

// trimQueue lets go of what the owner is done with.
func (t *consumerTable) trimQueue(queue *consumer) { t.trimQueueTo(queue, queue.cursor.Position()) }

func (t *consumerTable) trimQueueTo(queue *consumer, floor uint64) {
	log := queue.cursor.Log
	if floor <= log.Floor {
		return
	}
	before := log.Bytes()
	if !log.Durable() {
		for _, r := range log.Oldest(floor) {
			queue.asClient().session.holder.RemoveCopy(r.Payload)
		}
	}
	t.env.check(queue.cursor.TrimLog(floor))
	freed := before - log.Bytes()
	if log.Durable() {
		t.disk.Release(freed)
	}
	t.accounts.Refund(queue.owner.client().Tenant, freed)
}

// deleteQueue counts what is left in a queue as dropped, and removes its log. Only a short one is read for its topics.
func (t *consumerTable) deleteQueue(queue *consumer) {
	const readAtMost = 100
	log := queue.cursor.Log
	if left := queue.cursor.Left(); left > readAtMost {
		t.dropMany(queue, left, lostUnread)
	} else {
		for queue.cursor.Position() < log.End && t.env.err == nil {
			t.dropAt(queue, queue.cursor.Position(), lostUnread)
		}
	}
	t.trimQueueTo(queue, log.End)
	log.Delete(t.env.batch)
}

// hasExpired reports whether a record has waited too long for this consumer [MQTT-3.3.2-5].
func (t *consumerTable) hasExpired(c *consumer, r *journal.Record) bool {
	if c.ignoresExpiry {
		return false
	}
	ttl := t.env.Limits.DeviceQueue.TTL
	if r.Expires || !c.isPrivate() || ttl == 0 {
		return t.env.hasExpired(r)
	}
	return time.Duration(t.env.nanos()-r.Arrived) > ttl && !c.owner.keepsBacklog()
}

// sweepQueues frees the disk of expired messages that no one comes for. It visits a random sample.
func (t *consumerTable) sweepQueues() {
	queues, records := sweptQueues, sweptRecords
	for _, c := range t.bySerial {
		if queues == 0 {
			return
		}
		queues--
		for ; c.isPrivate() && records > 0 && c.cursor.Next() < c.cursor.Log.End; records-- {
			r, err := c.cursor.Read(c.cursor.Next())
			if !t.env.check(err) || !t.hasExpired(c, r) {
				break
			}
			t.dropRecord(c, r, lostToExpiry)
		}
	}
}
