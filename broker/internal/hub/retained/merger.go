package retained

import (
	"bytes"
	"cmp"
	"log/slog"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
)

// MergerConfig is what a merger needs beside its store.
type MergerConfig struct {
	Journal DeletionReader
	// IsOn reports whether the broker has the link.
	IsOn func() bool
	// Now is in Unix nanoseconds.
	Now      func() int64
	IsPurged func(*journal.Record) bool
	// Limits returns limits.retained and a tenant's quota.retained, which bound the deletions too. Zero is no bound.
	Limits func(tenant string) (limit, quota int)
	// OnPurged hears of each topic whose purged message has been removed.
	OnPurged func(topic string)
	Logger   *slog.Logger
}

// Merger makes a store's messages and their deletions records that merge in any order: of two for
// one topic, every broker keeps the same one.
type Merger struct {
	store     *Store
	config    MergerConfig
	deletions *deletions
}

// NewMerger reads the journal's deletions.
func NewMerger(store *Store, config MergerConfig) *Merger {
	m := &Merger{store: store, config: config}
	m.deletions = openDeletions(&m.config, store.config.Check)
	store.onStale = m.noteStale
	return m
}

// IsDeletion reports whether a record stands for the absence of a message.
func IsDeletion(r *journal.Record) bool { return len(r.Payload) == 0 }

// Wins reports whether r replaces old, which may be nil. Between equal stamps, a deletion wins, and else the content decides.
func Wins(r, old *journal.Record) bool {
	if old == nil {
		return true
	}
	if order := cmp.Compare(r.Stamp().Time, old.Stamp().Time); order != 0 {
		return order > 0
	}
	if IsDeletion(r) || IsDeletion(old) {
		return !IsDeletion(old)
	}
	return cmp.Or(bytes.Compare(r.Payload, old.Payload), bytes.Compare(r.Properties, old.Properties), cmp.Compare(r.QoS, old.QoS)) > 0
}

// Latest returns a topic's message, or else its deletion, or nil.
func (m *Merger) Latest(topic string) *journal.Record {
	if r := m.store.At(topic); r != nil {
		return r
	}
	return m.deletions.at(topic)
}

// Publish is Store.Set for a message that was published on this broker at a time. It stamps r as
// later than what it replaces, whatever the clocks say.
func (m *Merger) Publish(r *journal.Record, at int64) {
	if !m.config.IsOn() {
		m.store.Set(r)
		return
	}
	old := m.Latest(r.Topic)
	stamp := journal.Stamp{Time: max(at, 1)}
	if old != nil {
		stamp.Time = max(at, old.Stamp().Time+1)
	}
	r.SetStamp(stamp)
	m.replace(old, r)
}

// Merge takes another broker's record, which wins over old, the topic's Latest.
func (m *Merger) Merge(old, r *journal.Record) {
	r.SetStamp(journal.Stamp{Time: r.Stamp().Time, IsMerged: true})
	if !m.store.config.IsStale(r) {
		m.replace(old, r)
		return
	}
	if old != nil && !IsDeletion(old) {
		m.store.delete(old)
	}
	m.noteStale(r)
}

func (m *Merger) replace(old, r *journal.Record) {
	if old != nil && IsDeletion(old) {
		m.deletions.forget(r.Topic)
		old = nil
	}
	m.store.replace(old, r)
	if IsDeletion(r) {
		m.deletions.remember(r, r.Arrived)
	}
}

// noteStale keeps an older message on another broker from taking an expired one's place. Of a purged one, nothing may stay.
func (m *Merger) noteStale(r *journal.Record) {
	switch {
	case !m.config.IsOn():
	case m.config.IsPurged(r):
		m.config.OnPurged(r.Topic)
	default:
		m.deletions.remember(r, r.Arrived+int64(r.Expiry)*int64(time.Second))
	}
}

// Walk is a place in a pass over all messages and then all deletions. The zero Walk is its start.
type Walk struct {
	// From is the next topic.
	From        string
	InDeletions bool
	IsDone      bool
}

// Next returns a page of records from a place, and the place behind it.
func (m *Merger) Next(at Walk) ([]*journal.Record, Walk) {
	if at.InDeletions {
		page := m.deletions.search(at.From)
		return page.Records, Walk{From: page.Next, InDeletions: true, IsDone: page.Next == ""}
	}
	page := m.store.search("", at.From)
	return page.Records, Walk{From: page.Next, InDeletions: page.Next == ""}
}

// Sweep forgets old deletions, one page at each call.
func (m *Merger) Sweep() { m.deletions.sweptTo = m.deletions.search(m.deletions.sweptTo).Next }

// Save adds the changes of the deletions since the last call to the batch.
func (m *Merger) Save(batch *journal.Batch) { m.deletions.save(batch) }
