package session

import (
	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/broker/internal/wire"
)

// Drop tells of messages that the broker has refused, or will never deliver to one subscriber.
type Drop struct {
	Reason    DropReason
	Direction Direction
	// Client is the publisher or the subscriber. A group's name stands as its client ID.
	Client journal.Publisher
	Topic  string // where it is known
	Count  uint64
}

// Direction says on which side of the broker a message was dropped.
type Direction string

// The directions.
const (
	Inbound  Direction = "inbound"
	Outbound Direction = "outbound"
)

// DropReason says why.
type DropReason string

// The reasons.
const (
	DropNoSubscribers  DropReason = "no_subscribers"
	DropTooLarge       DropReason = "packet_too_large"
	DropQuotaExceeded  DropReason = "quota_exceeded"
	DropWindowExceeded DropReason = "inflight_window_exceeded"
	DropDeliveryFailed DropReason = "delivery_failed"
	DropNotAuthorized  DropReason = "not_authorized"
	DropInvalidTopic   DropReason = "invalid_topic"
	DropQueueTrimmed   DropReason = "queue_trimmed"
	DropExpired        DropReason = "expired"
	DropFloorPassed    DropReason = "floor_passed"
	DropDiscarded      DropReason = "discarded"
)

// dropReasonOf is empty for a code that costs no message.
func dropReasonOf(code wire.Reason) DropReason {
	switch code {
	case wire.NotAuthorized:
		return DropNotAuthorized
	case wire.TopicInvalid:
		return DropInvalidTopic
	case wire.QuotaExceeded:
		return DropQuotaExceeded
	case wire.PacketTooLarge:
		return DropTooLarge
	case wire.ReceiveMaxExceeded:
		return DropWindowExceeded
	default:
		return ""
	}
}

func (h *Hub) dropMessage(client *sessionKey, m *wire.Message, direction Direction, reason DropReason) {
	h.config.OnDrop(Drop{Reason: reason, Direction: direction, Client: *client, Topic: m.Topic, Count: 1})
}

// dropClosed reports the packet for which a connection was closed.
func (h *Hub) dropClosed(client *sessionKey, code wire.Reason) {
	if reason := dropReasonOf(code); reason != "" {
		h.dropMessage(client, &wire.Message{}, Inbound, reason)
	}
}

// dropRecord gives up a record that is open or next for a consumer.
func (h *Hub) dropRecord(c *consumer, r *journal.Record, reason DropReason) {
	h.dropMessage(new(c.client()), &r.Message, Outbound, reason)
	h.finish(c, r.Offset)
}

// dropAt is dropRecord for a record that may be done already, or gone from the log.
func (h *Hub) dropAt(c *consumer, offset uint64, reason DropReason) {
	switch {
	case c.cursor.Finished(offset):
	case offset < c.cursor.Log.Floor:
		h.dropRecord(c, &journal.Record{Offset: offset}, reason)
	default:
		if r, err := c.cursor.Log.At(offset); h.check(err) {
			h.dropRecord(c, r, reason)
		}
	}
}

func (c *consumer) client() journal.Publisher {
	if c.session != nil {
		return *c.session.key
	}
	return journal.Publisher{Tenant: c.group.key.tenant, ClientID: c.group.key.name}
}
