package store

import (
	"fmt"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
)

// Query selects messages. A zero field selects all.
type Query struct {
	// Tenant and ID are in their stored spellings. Together they are found through the key.
	Tenant string
	ID     string
	// Device is the publisher's name.
	Device string
	// Topic is an MQTT topic filter.
	Topic string
	// By is the time that orders messages, and that Since and Until go by; that of storing by default.
	// Entries of failed always go by failedAt.
	By config.MessageTime
	// Since is inclusive and Until exclusive.
	Since time.Time
	Until time.Time
	// Order, After and Limit choose a page. Limit alone keeps the latest so many, and gives them oldest first.
	Order paging.Order
	After *paging.Point
	Limit int
}

// Page returns the page that the query asks for.
func (q Query) Page() paging.Request {
	return paging.Request{Order: q.Order, After: q.After, Limit: q.Limit}
}

// On returns the query for another page.
func (q Query) On(page paging.Request) Query {
	q.Order, q.After, q.Limit = page.Order, page.After, page.Limit
	return q
}

// Check says why the query cannot be run.
func (q Query) Check() error {
	if q.Limit < 0 {
		return Permanent(fmt.Errorf("the limit is %d; give a positive number, or 0 for all", q.Limit))
	}
	if q.By != "" {
		if _, err := config.ParseMessageTime(string(q.By)); err != nil {
			return Permanent(err)
		}
	}
	if q.Topic != "" {
		if err := filter.Check(q.Topic); err != nil {
			return Permanent(fmt.Errorf("%q is no topic filter: %w", q.Topic, err))
		}
	}
	return nil
}

// FailedQuery selects entries of failed. A zero field selects all.
type FailedQuery struct {
	Query
	Reason Reason
	// Position selects one entry.
	Position Position
}

// On returns the query for another page.
func (q FailedQuery) On(page paging.Request) FailedQuery {
	q.Query = q.Query.On(page)
	return q
}

// Counts are the sizes of the three collections, in messages.
type Counts struct {
	Messages int64
	Failed   int64
	Inbox    int64
}

// Stats is the store's part of the status.
type Stats struct {
	Messages int64
	Failed   int64
	// Estimated is set where Messages and Failed are the database's running totals, which a crash leaves wrong.
	Estimated bool
	// LacksPlace is set if Messages leaves out a tenant's place that did not answer.
	LacksPlace bool
	// Pruned and PrunedFailed count what retention has taken from each, so that a rate can allow for it.
	Pruned, PrunedFailed int64
	// Duplicates counts the copies dropped so far, also those that a replay or a crash caused.
	Duplicates int64
	Inbox      Backlog
	// Workers are sorted by role and name.
	Workers  []WorkerStatus
	Canaries []Canary
	// Members are those of MongoDB's replica set, if there is one and the user may see it.
	Members []Member
	// Warnings say what is unsafe about the set-up, with the cure.
	Warnings []string
}

// Disk is the file system of MongoDB's primary, in bytes. On shards it is the sum of theirs.
type Disk struct{ Used, Size int64 }

// Member is one server of a replica set.
type Member struct {
	Name string
	// State is MongoDB's word, such as PRIMARY or SECONDARY.
	State   string
	Healthy bool
	// Lag is how far a secondary is behind the primary.
	Lag time.Duration
}
