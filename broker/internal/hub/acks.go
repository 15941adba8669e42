package hub

import (
	"math"

	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// receipt is what became of a PUBLISH.
type receipt struct {
	reason wire.Reason
	// isRouted says that a route takes the record to the store. lasts is as in wire.Error.
	isRouted, lasts bool
	detail          string
	// cursor is the route that has to store offset before the acknowledgement leaves, or zero.
	cursor, offset uint64
}

// pendingAck is an acknowledgement that waits for ingest, or behind one that does.
type pendingAck struct {
	receipt
	kind  wire.Type
	id    uint16
	since int64
}

// ackQueue sends publishers their PUBACKs and PUBRECs, in the order of the publishes [MQTT-4.6.0-2]
// [MQTT-4.6.0-3]. Under "ack: stored" it holds each one back until ingest has stored the record.
type ackQueue struct {
	env       *env
	output    *output
	consumers *consumerTable

	waiters map[*Conn]struct{}
}

func (q *ackQueue) add(c *Conn, kind wire.Type, id uint16, result receipt) {
	ack := pendingAck{receipt: result, kind: kind, id: id, since: q.env.nanos()}
	switch {
	case len(c.waiting) == 0 && q.isStored(result):
		q.send(c, &ack)
	case len(c.waiting) > math.MaxUint16:
		q.env.close(c, &wire.Error{Reason: wire.ReceiveMaxExceeded, Detail: "more publishes are unacknowledged than there are packet IDs"})
	default:
		c.waiting = append(c.waiting, ack)
		q.waiters[c] = struct{}{}
	}
}

func (q *ackQueue) send(c *Conn, ack *pendingAck) {
	if c.http != nil {
		q.output.answer(c, outcomeOf(ack.receipt))
		return
	}
	if ack.kind == wire.TypePuback {
		c.unsentAcks++
	}
	q.output.ack(c, ack.kind, ack.id, ack.reason, ack.detail)
}

func (q *ackQueue) forget(c *Conn) {
	c.waiting = nil
	delete(q.waiters, c)
}

func (q *ackQueue) isStored(r receipt) bool {
	if r.cursor == 0 {
		return true
	}
	route := q.consumers.bySerial[r.cursor]
	return route != nil && route.cursor.Finished(r.offset)
}

// sendStored sends the acknowledgements whose records ingest has stored.
func (q *ackQueue) sendStored() {
	hasStored := q.consumers.takeStored()
	if !hasStored {
		return
	}
	for c := range q.waiters {
		for len(c.waiting) > 0 && q.isStored(c.waiting[0].receipt) {
			q.send(c, &c.waiting[0])
			c.waiting = c.waiting[1:]
		}
		if len(c.waiting) == 0 {
			q.forget(c)
		}
	}
}

// abandonStuck disconnects publishers whose acknowledgement is not coming, so that they move on.
func (q *ackQueue) abandonStuck() {
	q.sendStored()
	for c := range q.waiters {
		first := c.waiting[0]
		if route := q.consumers.bySerial[first.cursor]; route == nil {
			q.env.close(c, &wire.Error{Reason: wire.ServerBusy, Detail: "the route was moved before the message was stored; send it again"})
		} else if q.env.nanos()-max(first.since, route.progressAt) >= int64(ingestPatience) {
			q.env.close(c, &wire.Error{Reason: wire.ServerBusy, Detail: "ingest has stored nothing for " + ingestPatience.String() + "; send the message again, to another broker if there is one"})
		}
	}
}
