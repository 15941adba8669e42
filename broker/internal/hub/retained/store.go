// Package retained keeps each topic's retained message. The messages stay in the journal, and only
// the changes of the current round are in memory.
package retained

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/disk"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/tenants"
	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// pageRecords and pageBytes bound what one search costs a round.
const (
	pageRecords = 256
	pageBytes   = 512 << 10
)

// Reader reads the retained messages that earlier rounds have written.
type Reader interface {
	RetainedAt(topic string) (*journal.Record, error)
	Retained(prefix, from string, visit func(*journal.Record) bool) error
}

// Config is what a store needs.
type Config struct {
	Journal  Reader
	Accounts *tenants.Accounts
	Disk     *disk.Budget
	// IsStale reports whether a message has expired or is purged. A search deletes those that it meets.
	IsStale func(*journal.Record) bool
	// Check is given the result of each read of the journal, and reports whether it was a success.
	Check func(error) bool
}

// Store is a broker's retained messages. It counts them in the tenants' accounts and the disk budget.
type Store struct {
	config  Config
	changes map[string]*journal.Record // nil is a deletion
	count   int
	bytes   int64
	sweptTo string
	// onStale, if set, hears of each stale message that a search has deleted.
	onStale func(*journal.Record)
}

// New returns the store whose totals are in saved.
func New(config Config, saved journal.Counters) *Store {
	config.Disk.Restore(saved.RetainedBytes)
	return &Store{config: config, changes: map[string]*journal.Record{}, count: saved.Retained, bytes: saved.RetainedBytes}
}

// Totals returns the number of messages and their size.
func (s *Store) Totals() (count int, bytes int64) { return s.count, s.bytes }

// At returns a topic's message, or nil.
func (s *Store) At(topic string) *journal.Record {
	if r, changed := s.changes[topic]; changed {
		return r
	}
	r, err := s.config.Journal.RetainedAt(topic)
	s.config.Check(err)
	return r
}

// CheckCount refuses one more message if the broker is at its limit, or the tenant at its quota.
func (s *Store) CheckCount(tenant string, limit int) *wire.Error {
	if limit > 0 && s.count >= limit {
		return &wire.Error{Reason: wire.QuotaExceeded, Detail: fmt.Sprintf("the broker has %d retained messages, which is limits.retained", limit)}
	}
	return s.config.Accounts.CheckRetained(tenant)
}

// CheckRoom is CheckCount for a message, which needs no room if it replaces one.
func (s *Store) CheckRoom(r *journal.Record, limit int) *wire.Error {
	refusal := s.CheckCount(r.Publisher.Tenant, limit)
	if refusal == nil || s.At(r.Topic) != nil {
		return nil // there is room, or it replaces one
	}
	refusal.Lasts = true
	return refusal
}

// Set replaces the topic's message [MQTT-3.3.1-5]. An empty payload deletes it [MQTT-3.3.1-6].
func (s *Store) Set(r *journal.Record) { s.replace(s.At(r.Topic), r) }

// replace is Set for a caller that has the topic's message, or nil.
func (s *Store) replace(old, r *journal.Record) {
	if old != nil {
		s.delete(old)
	}
	if len(r.Payload) > 0 {
		s.changes[r.Topic] = new(*r)
		s.addToTotals(r.Publisher.Tenant, 1, r.Size())
		s.config.Disk.Add(r.Size())
	}
}

func (s *Store) delete(r *journal.Record) {
	s.changes[r.Topic] = nil
	s.addToTotals(r.Publisher.Tenant, -1, -r.Size())
	s.config.Disk.Release(r.Size())
}

func (s *Store) addToTotals(tenant string, count int, bytes int64) {
	s.count += count
	s.bytes += bytes
	s.config.Accounts.CountRetained(tenant, count, bytes)
}

// Page is a part of a search's result.
type Page struct {
	Records []*journal.Record // in the order of their topics
	// Next is the topic at which the search goes on. It is empty on the last page.
	Next string
	// Damaged says that unreadable messages have ended the search early.
	Damaged bool
}

// Search returns the next messages that a filter may select, starting at the topic from. It goes by
// the part of the filter before any wildcard, so the caller still has to match each topic.
func (s *Store) Search(filter, from string) Page { return s.search(literalPrefix(filter), from) }

func (s *Store) search(prefix, from string) (page Page) {
	if s.count == 0 {
		return page
	}
	read := func(visit func(*journal.Record) bool) bool {
		return s.config.Check(s.config.Journal.Retained(prefix, from, visit))
	}
	page = readPage(read, s.changes, prefix, from)
	page.Records = slices.DeleteFunc(page.Records, s.deleteIfStale)
	return page
}

func (s *Store) deleteIfStale(r *journal.Record) (wasStale bool) {
	if !s.config.IsStale(r) {
		return false
	}
	s.delete(r)
	if s.onStale != nil {
		s.onStale(r)
	}
	return true
}

// readPage takes a page from the journal, and lays the round's changes over it.
func readPage(read func(visit func(*journal.Record) bool) (ok bool), changes map[string]*journal.Record, prefix, from string) (page Page) {
	found := map[string]*journal.Record{}
	var size int64
	ok := read(func(r *journal.Record) bool {
		if len(found) == pageRecords || size > pageBytes {
			page.Next = r.Topic
			return false
		}
		found[r.Topic] = r
		size += r.Size()
		return true
	})
	page.Damaged = !ok
	for topic, r := range changes {
		if strings.HasPrefix(topic, prefix) && topic >= from && (page.Next == "" || topic < page.Next) {
			found[topic] = r
		}
	}
	for _, topic := range slices.Sorted(maps.Keys(found)) {
		if r := found[topic]; r != nil {
			page.Records = append(page.Records, r)
		}
	}
	return page
}

// literalPrefix is how every topic that the filter selects begins.
func literalPrefix(filter string) string {
	if i := strings.IndexAny(filter, "+#"); i >= 0 {
		return strings.TrimSuffix(filter[:i], "/") // a/# selects a
	}
	return filter
}

// Sweep deletes stale messages that no one asks for, one page at each call.
func (s *Store) Sweep() { s.sweptTo = s.Search("#", s.sweptTo).Next }

// Save adds the changes since the last call to the batch.
func (s *Store) Save(batch *journal.Batch) {
	for topic, r := range s.changes {
		if r != nil {
			batch.PutRetained(r)
		} else {
			batch.DeleteRetained(topic)
		}
	}
	clear(s.changes)
}
