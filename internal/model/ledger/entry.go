// Package ledger describes the messages that brokers have refused or lost for good, and answers
// questions about them.
package ledger

import (
	"cmp"
	"slices"
	"time"
)

// Key is what the drops of one entry have in common.
type Key struct {
	Reason    Reason    `json:"reason" cbor:"1,keyasint"`
	Direction Direction `json:"direction" cbor:"2,keyasint"`
	// Tenant, Name and ClientID are the publisher's on reception, and the subscriber's on delivery.
	// A group's or a route's name stands as its client ID.
	Tenant   string `json:"tenant" cbor:"3,keyasint,omitempty"`
	Name     string `json:"name" cbor:"4,keyasint,omitempty"`
	ClientID string `json:"clientId" cbor:"5,keyasint,omitempty"`
	Topic    string `json:"topic" cbor:"6,keyasint,omitempty"`
	// Folded marks the sum of the entries that a full ledger had no room for. It has no client or topic.
	Folded bool `json:"folded,omitempty" cbor:"7,keyasint,omitempty"`
}

// Entry counts drops. Its CBOR form is stored in journals.
type Entry struct {
	Key
	Drops uint64 `json:"drops" cbor:"8,keyasint"`
	First Time   `json:"first" cbor:"9,keyasint"`
	Last  Time   `json:"last" cbor:"10,keyasint"`
	// Acknowledged counts those of the drops whose publisher was told that they were accepted, and will not send them again.
	Acknowledged uint64 `json:"acknowledged,omitempty" cbor:"16,keyasint,omitempty"`

	// The rest is of the latest drop, where it is known.
	QoS             byte   `json:"qos" cbor:"11,keyasint,omitempty"`
	Detail          string `json:"detail" cbor:"12,keyasint,omitempty"`
	UserName        string `json:"userName" cbor:"13,keyasint,omitempty"`
	CertificateName string `json:"certificateName" cbor:"14,keyasint,omitempty"`
	ClientType      string `json:"clientType" cbor:"15,keyasint,omitempty"`

	// Pauses and Skips are one broker's. Copies of an entry share them, so they are replaced and never changed.
	Pauses []Pause `json:"-" cbor:"17,keyasint,omitempty"`
	Skips  []Skip  `json:"-" cbor:"18,keyasint,omitempty"`

	// Only a View has the rest. Brokers are those that counted the drops.
	Brokers []string `json:"brokers" cbor:"-"`
	// Uncertain counts those of the drops that may lie outside the period that was asked for.
	Uncertain uint64 `json:"uncertain,omitempty" cbor:"-"`
	// parts are the brokers' own entries, if there are several.
	parts []*Entry
}

// Count adds later drops to a broker's own entry, and keeps track of when they came.
func (e *Entry) Count(other *Entry) {
	pauses, skips := e.pausesWith(other), e.skipsWith(other)
	e.add(other)
	e.Pauses = pauses
	e.Skips = skips
}

// merge adds another broker's entry to a copy of this one.
func (e *Entry) merge(other *Entry) *Entry {
	sum := *e
	sum.add(other)
	sum.parts = slices.Concat(e.ofEachBroker(), other.ofEachBroker())
	return &sum
}

func (e *Entry) ofEachBroker() []*Entry {
	if e.parts == nil {
		return []*Entry{e}
	}
	return e.parts
}

func (e *Entry) add(other *Entry) {
	uncertain := e.Uncertain + other.Uncertain
	key, brokers := e.Key, e.Brokers
	drops, acknowledged := e.Drops+other.Drops, e.Acknowledged+other.Acknowledged
	first := min(cmp.Or(e.First, other.First), other.First)
	if other.Last >= e.Last {
		*e = *other
	}
	if len(other.Brokers) > 0 {
		brokers = slices.Concat(brokers, other.Brokers)
	}
	e.Key, e.Drops, e.First, e.Brokers = key, drops, first, brokers
	e.Acknowledged = acknowledged
	e.Uncertain = uncertain
}

// Time is Unix nanoseconds, and RFC 3339 in JSON.
type Time int64

// UTC returns the time.
func (t Time) UTC() time.Time { return time.Unix(0, int64(t)).UTC() }

// MarshalJSON writes RFC 3339.
func (t Time) MarshalJSON() ([]byte, error) { return t.UTC().MarshalJSON() }

// UnmarshalJSON reads RFC 3339.
func (t *Time) UnmarshalJSON(data []byte) error {
	var parsed time.Time
	err := parsed.UnmarshalJSON(data)
	*t = Time(parsed.UnixNano())
	return err
}

// Direction says on which side of a broker a message was dropped.
type Direction string

// The directions.
const (
	Reception Direction = "reception"
	Delivery  Direction = "delivery"
)
