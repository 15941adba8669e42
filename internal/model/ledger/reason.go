package ledger

import "slices"

// Reason says why a message was dropped.
type Reason string

// The reasons.
const (
	NoSubscribers          Reason = "no_subscribers"
	RateLimits             Reason = "rate_limits"
	PacketTooLarge         Reason = "packet_too_large"
	QuotaExceeded          Reason = "quota_exceeded"
	InflightWindowExceeded Reason = "inflight_window_exceeded"
	ChannelNotWritable     Reason = "channel_not_writable"
	DeliveryFailed         Reason = "delivery_failed"
	ProcessingGiveUp       Reason = "processing_give_up"
	InternalError          Reason = "internal_error"
	NotAuthorized          Reason = "not_authorized"
	InvalidTopic           Reason = "invalid_topic"
	QueueTrimmed           Reason = "queue_trimmed"
	Expired                Reason = "expired"
	FloorPassed            Reason = "floor_passed"
	Discarded              Reason = "discarded"
	JournalDamaged         Reason = "journal_damaged"
)

// Explanation tells an operator what lies behind a reason.
type Explanation struct {
	Reason Reason `json:"reason"`
	Cause  string `json:"cause"`
	Check  string `json:"check"`
}

// Reasons explains every reason.
var Reasons = []Explanation{
	{NoSubscribers, "The topic is in no channel, and no subscription that may read it matched.",
		"Look for a typo in the topic or in the subscriber's filter. If the message should be stored, put its topic in a channel and a route."},
	{RateLimits, "The sender was slowed down, and the message would still have waited longer than limits.rate.patience.",
		"The detail names the limit. Raise it, or have the client send less or keep fewer messages in flight."},
	{PacketTooLarge, "The packet was over limits.max_packet_size, or on delivery over the subscriber's Maximum Packet Size.",
		`Compare the sizes with the limit in "holdfast sizes". Raise the limit, or compress or split the payload.`},
	{QuotaExceeded, "The tenant's quota, the disk budget or another bound on what the broker holds was used up.",
		`The detail names the bound. Raise it, free the disk, or find in "holdfast channels" the consumer that is behind.`},
	{InflightWindowExceeded, "The publisher had more messages unacknowledged than the Receive Maximum in its CONNACK, and was disconnected.",
		"Have the client respect Receive Maximum and answer each PUBREC, or raise limits.receive_maximum."},
	{ChannelNotWritable, "A QoS 0 message found limits.client_buffer already waiting for the subscriber's socket.",
		"The subscriber or its network is too slow. Subscribe at QoS 1, which waits, or raise limits.client_buffer."},
	{DeliveryFailed, "The subscriber was away for a QoS 0 message, refused the message, or its session ended with messages unread. On reception, an earlier refusal had ended the connection. With the client ID broker-NAME, the link to that broker was down or full.",
		"Use QoS 1 or 2 and a session expiry that outlasts the client's absences, and look at why it disconnects."},
	{ProcessingGiveUp, "A queue's workers failed on the record max_attempts times, and the queue gave it up.",
		"Read the workers' logs. The record is in the queue's dead-letter channel until that channel's retention ends."},
	{InternalError, "The broker could not take the publish in, because it was stopping or its journal had failed.",
		"Read the broker's log at that time. The publish was not acknowledged, so a sender at QoS 1 or 2 sends it again."},
	{NotAuthorized, "The client's role does not allow the topic, or no longer did when its turn came; or the property t named another tenant.",
		"Compare the topic with the role's publish, subscribe and deny rules."},
	{InvalidTopic, "The topic had a wildcard in it or was no valid text, or it had too many levels or bytes, with its role's mount.",
		"Correct the publisher's topic."},
	{QueueTrimmed, "The subscriber's queue was full, so its oldest message went.",
		"Bring the client back sooner, raise limits.device_queue.messages, or make it a persistent application, whose backlog is never trimmed."},
	{Expired, "The message waited longer than its Message Expiry Interval, or than limits.device_queue.ttl.",
		"Lengthen the expiry, or look at why the subscriber was away."},
	{FloorPassed, "Retention removed records of a channel before the consumer had read them. The count includes those it would have skipped.",
		"Lengthen the channel's retention or speed the consumer up. It receives nothing more until it seeks."},
	{Discarded, "An administrator moved a route, a queue, a client or a group past records that it had not read. The count includes those it would have skipped. A drain also discards the delayed wills of the clients that it sends away, and the link a retained will whose client has moved to another broker.",
		"The detail says who. While the channel still holds the records, a seek back has them read after all, and takes them out of the ledger."},
	{JournalDamaged, "Records were unreadable in the broker's journal. For a channel, the count includes those that the consumer would have skipped. A loss of unknown size counts as one.",
		`Check the broker's disk. "holdfast status" names the damaged files, or after "holdfast salvage" the offsets and times that are lost.`},
}

// Explain returns the reason's explanation, which is empty for one from a newer release.
func (r Reason) Explain() Explanation {
	if i := slices.IndexFunc(Reasons, func(e Explanation) bool { return e.Reason == r }); i >= 0 {
		return Reasons[i]
	}
	return Explanation{Reason: r}
}
