package journal

import "time"

// Counters are the journal's running totals.
type Counters struct {
	LastSerial    uint64 `cbor:"1,keyasint"`
	Retained      int    `cbor:"2,keyasint"`
	RetainedBytes int64  `cbor:"3,keyasint"`
}

// LogState describes a log, which holds the offsets from Floor up to but not including End.
type LogState struct {
	Serial   uint64 `cbor:"1,keyasint"`
	Identity uint64 `cbor:"2,keyasint"`
	Floor    uint64 `cbor:"3,keyasint"`
	End      uint64 `cbor:"4,keyasint"`
	// FloorBytes and EndBytes count every byte ever appended before those offsets.
	FloorBytes int64 `cbor:"5,keyasint"`
	EndBytes   int64 `cbor:"6,keyasint"`
	// Channel is nil for the queue of a session or group.
	Channel *ChannelState `cbor:"7,keyasint,omitempty"`
	// TrimmedThrough is when a channel's record before Floor arrived.
	TrimmedThrough int64 `cbor:"8,keyasint,omitempty"`
}

// ChannelState is a channel's last configuration. It outlives the channel's removal, so that
// consumers can finish and retention goes on.
type ChannelState struct {
	Name       string        `cbor:"1,keyasint"`
	Type       string        `cbor:"2,keyasint"`
	Filter     string        `cbor:"3,keyasint"`
	MaxAge     time.Duration `cbor:"4,keyasint"`
	MaxBytes   int64         `cbor:"5,keyasint"`
	MaxRecords int64         `cbor:"6,keyasint"`
	// FilterSince is the first offset that was appended under this Filter.
	FilterSince uint64 `cbor:"7,keyasint,omitempty"`
}

// CursorState is one consumer's place in a log.
type CursorState struct {
	Serial uint64 `cbor:"1,keyasint"`
	Log    uint64 `cbor:"2,keyasint"`
	// Owner is a session or a group.
	Owner uint64 `cbor:"3,keyasint"`
	// Next is the first offset not looked at. A Parked cursor is at the log's end, wherever that is.
	Next   uint64 `cbor:"4,keyasint"`
	Parked bool   `cbor:"5,keyasint,omitempty"`
	// Open are the records before Next that are not acknowledged.
	Open []Span `cbor:"6,keyasint,omitempty"`
	// Filters say what a route reads. The last is the current one, unless the route has left this log.
	Filters  []RouteFilter `cbor:"7,keyasint,omitempty"`
	Discards []Discard     `cbor:"8,keyasint,omitempty"`
	// Replay is what the cursor had finished before it was moved back, in order.
	Replay []Range `cbor:"9,keyasint,omitempty"`
	// ReplaysUntil is, for a subscriber, the end of the records that it may have asked to get again.
	ReplaysUntil uint64 `cbor:"10,keyasint,omitempty"`
}

// Range is the offsets from From up to but not including To.
type Range struct {
	_        struct{} `cbor:",toarray"`
	From, To uint64
}

// Span is a run of offsets whose delivery has failed Attempts times each.
type Span struct {
	_        struct{} `cbor:",toarray"`
	First    uint64
	Count    uint64
	Attempts uint32
}

// RouteFilter applies to the offsets from From up to but not including Until.
type RouteFilter struct {
	Filter string `cbor:"1,keyasint"`
	From   uint64 `cbor:"2,keyasint"`
	Until  uint64 `cbor:"3,keyasint"`
}

// Discard records that a route was moved from From to To without reading what lay between.
type Discard struct {
	From uint64 `cbor:"1,keyasint"`
	To   uint64 `cbor:"2,keyasint"`
	At   int64  `cbor:"3,keyasint"`
	By   string `cbor:"4,keyasint"`
}

// GroupKind says where a group comes from.
type GroupKind uint8

// The kinds of group.
const (
	GroupShared  GroupKind = iota // a tenant's shared subscription
	GroupRoute                    // a route, read by ingest
	GroupWorkers                  // the workers of a queue channel
)

// GroupState names a group.
type GroupState struct {
	Serial uint64    `cbor:"1,keyasint"`
	Kind   GroupKind `cbor:"2,keyasint"`
	Tenant string    `cbor:"3,keyasint,omitempty"`
	Name   string    `cbor:"4,keyasint"`
	Filter string    `cbor:"5,keyasint,omitempty"`
}

// SessionState is a session without its subscriptions and flows. Times are Unix nanoseconds.
type SessionState struct {
	Serial   uint64 `cbor:"1,keyasint"`
	Tenant   string `cbor:"2,keyasint"`
	Name     string `cbor:"3,keyasint"`
	Role     string `cbor:"4,keyasint"`
	ClientID string `cbor:"5,keyasint"`
	Expiry   uint32 `cbor:"6,keyasint"`
	// DisconnectedAt is zero while the client is connected.
	DisconnectedAt int64 `cbor:"7,keyasint,omitempty"`
	// Will is a block of one record.
	Will      []byte `cbor:"8,keyasint,omitempty"`
	WillDelay uint32 `cbor:"9,keyasint,omitempty"`
	// Type is set where the credentials, and not the role, chose the client type.
	Type string `cbor:"10,keyasint,omitempty"`
	// Salvaged is set until the client has been told that its subscriptions and packet IDs may be gone.
	Salvaged bool `cbor:"11,keyasint,omitempty"`
}

// SubscriptionState is one subscription. Filter includes any $share prefix.
type SubscriptionState struct {
	Session           uint64 `cbor:"1,keyasint"`
	Filter            string `cbor:"2,keyasint"`
	ID                uint32 `cbor:"3,keyasint,omitempty"`
	QoS               byte   `cbor:"4,keyasint"`
	NoLocal           bool   `cbor:"5,keyasint,omitempty"`
	RetainAsPublished bool   `cbor:"6,keyasint,omitempty"`
	// RetainedFrom is set while retained messages from that topic on are still to be sent.
	RetainedFrom *string `cbor:"7,keyasint,omitempty"`
	// MountBytes is how much of Filter, behind any $share prefix, is the role's mount and not the client's own.
	MountBytes uint16 `cbor:"8,keyasint,omitempty"`
}
