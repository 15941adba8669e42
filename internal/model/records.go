package model

import (
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
)

// Range is the offsets from From up to but not including Until.
type Range struct {
	From  uint64 `json:"from"`
	Until uint64 `json:"until"`
}

// Has reports whether the offset lies in the range.
func (r Range) Has(offset uint64) bool { return r.From <= offset && offset < r.Until }

// Len counts the offsets.
func (r Range) Len() uint64 { return max(r.Until, r.From) - r.From }

// Within returns the offsets that are in both ranges.
func (r Range) Within(other Range) Range {
	from := max(r.From, other.From)
	return Range{from, max(from, min(r.Until, other.Until))}
}

// Period goes by the arrival of records. Since is inclusive, Until is exclusive, and zero is no limit.
type Period struct {
	Since, Until time.Time
}

// Log is an append channel and its routes at one moment.
type Log struct {
	Channel string `json:"channel"`
	Log     string `json:"log"`
	// Range has the records that are held and lie in the period that was asked for.
	Range
	Routes []RouteCursor `json:"routes"`
	// Earlier are the identities that the log had before Log, oldest first. Each start gives it a new one.
	Earlier []Era `json:"earlier,omitempty"`
	// Losses are what a salvage could not recover among the records that are held.
	Losses []Loss `json:"losses,omitempty"`
}

// Era says that a log had reached the offset Until when it gave up the identity Log.
type Era struct {
	Log   string `json:"log"`
	Until uint64 `json:"until"`
}

// Knows reports whether the log has or had an identity.
func (l *Log) Knows(identity string) bool {
	return l.Log == identity || slices.ContainsFunc(l.Earlier, func(era Era) bool { return era.Log == identity })
}

// RouteCursor says which of a log's records are a route's, and which of those ingest has taken.
type RouteCursor struct {
	Name    string        `json:"name"`
	Filters []RouteFilter `json:"filters"`
	// Unread is the first offset not sent yet. Open are those before it that are not acknowledged, in order.
	Unread   uint64    `json:"unread"`
	Open     []Range   `json:"open"`
	Discards []Discard `json:"discards"`
}

// RouteFilter is the filter that a route has for some offsets.
type RouteFilter struct {
	Filter string `json:"filter"`
	Range
}

// Selects reports whether a record is the route's.
func (c *RouteCursor) Selects(topic string, offset uint64) bool {
	return slices.ContainsFunc(c.Filters, func(f RouteFilter) bool { return f.Has(offset) && filter.Match(f.Filter, topic) })
}

// Waits reports whether ingest has yet to acknowledge one of the route's records.
func (c *RouteCursor) Waits(offset uint64) bool {
	_, open := slices.BinarySearchFunc(c.Open, offset, func(r Range, offset uint64) int {
		switch {
		case r.Has(offset):
			return 0
		case r.From > offset:
			return 1
		}
		return -1
	})
	return open || offset >= c.Unread
}

// RecordQuery selects records of the log that has or had an identity: those of a Route, or with a Tenant and an ID.
type RecordQuery struct {
	Log string
	Range
	Route      string
	Tenant, ID string
	// Rules say where else than in i a record may have the ID.
	Rules []IDRule
}

// MaxIDRules bounds a query's Rules, each of which may cost a reading of every record.
const MaxIDRules = 200

// IDRule is a read rule for the topics of a filter.
type IDRule struct {
	Match string
	envelope.Rule
}
