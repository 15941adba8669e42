// Package store defines what Holdfast keeps in its database, whichever that is: the inbox, the
// messages, the failures and the workers' liveness.
package store

import (
	"context"
	"time"
)

// SchemaVersion is the layout that this release reads and writes.
const SchemaVersion = 1

// Store is a database. It is safe for concurrent use, also by several processes. Opening one does
// not need the database to be up: the first call that reaches it sets it up. Every write can be
// repeated without harm, and IsPermanent says whether repeating it can help.
type Store interface {
	Inbox
	Writer
	Reader
	Finder
	Indexer
	Registry
	RouteStore
	RuleRecorder
	BodyAdder
	Dismisser
	ProcessorRegistry
	CanaryStore
	CommandStore
	DeviceStore
	Placer
	Auditor
	Examiner
	Purger
	Dumper
	Checker

	Close() error
}

// Inbox holds batches between ingest and dedupe. Leases are judged by the database's clock, and a
// call with a lease that has passed to another worker changes nothing and returns ErrLeaseLost.
// Only Enqueue waits for the disk: a crash that undoes another call has a batch processed again.
type Inbox interface {
	// Enqueue returns nil once the batch is durable. Retry with the same batch ID: a batch that
	// is still there is not added again. It does not keep or change the batch.
	Enqueue(ctx context.Context, batch Batch) error
	// Claim leases the oldest batch that is due and waits for no tenant, or returns nil. Among
	// several dedupe workers, it may take any of the oldest few.
	Claim(ctx context.Context, worker string, term time.Duration) (*Lease, error)
	// ClaimWaiting is Claim for the batches that have this WaitsFor.
	ClaimWaiting(ctx context.Context, tenant, worker string, term time.Duration) (*Lease, error)
	// Waiting lists the WaitsFor of such batches that no one has leased.
	Waiting(ctx context.Context) ([]string, error)
	// ClaimExpired takes over a lease that ran out or was abandoned, or returns nil.
	ClaimExpired(ctx context.Context, worker string, term time.Duration) (*Lease, error)
	// Renew makes the lease last for term from now.
	Renew(ctx context.Context, lease *Lease, term time.Duration) error
	// Release makes the batch due after delay, and records lease.Attempts.
	Release(ctx context.Context, lease *Lease, delay time.Duration) error
	// Abandon ends the lease at once, leaving the batch and the cause to ClaimExpired.
	Abandon(ctx context.Context, lease *Lease, cause string) error
	// Complete deletes the batch and adds to the count of duplicates.
	Complete(ctx context.Context, lease *Lease, duplicates int) error
	// Backlog measures the inbox.
	Backlog(ctx context.Context) (Backlog, error)
}

// Writer changes messages, in all places, and failed. What it reports as done is durable.
type Writer interface {
	// EncodeBody turns an unpacked payload into a Message's EncodedBody, or says why it cannot.
	// It does not reach the database.
	EncodeBody(unpacked []byte) ([]byte, error)
	// Insert adds the messages whose keys are free, and gives one outcome for each message.
	// After an error, any of them may have been added.
	Insert(ctx context.Context, messages []Message) ([]Outcome, error)
	// Lookup visits the durable messages that have one of the keys, in any order. A Copy is
	// valid only during its visit.
	Lookup(ctx context.Context, keys []Key, visit func(Copy)) error
	// AddFailures adds the entries that failed does not have yet. Another message at the same
	// position keeps none out: see KeyPair.
	AddFailures(ctx context.Context, failures []Failure) error
	// UpdateFailures records another failed attempt: it replaces each entry's tenant, ID, reason
	// and detail, and adds one to its attempts.
	UpdateFailures(ctx context.Context, failures []Failure) error
	// DeleteFailures removes entries from failed.
	DeleteFailures(ctx context.Context, positions []Position) error
	// Prune deletes the oldest of the documents that have expired, up to limit.
	Prune(ctx context.Context, expiry Expiry, limit int) (Pruned, error)
	// HasExpired reports whether Prune would find anything. It only reads.
	HasExpired(ctx context.Context, expiry Expiry) (bool, error)
}

// BodyAdder completes messages that were stored without their decoded payloads.
type BodyAdder interface {
	// AddBodies gives each message's EncodedBody, or else its BodyOmitted, to the document of the place that has
	// its key and payload, and no body yet. It counts the bodies that it has added.
	AddBodies(ctx context.Context, place Place, messages []Message) (added int, err error)
}

// Reader serves the commands. Lists are streamed, oldest first; an error from visit ends the list
// and is returned as it is.
type Reader interface {
	Messages(ctx context.Context, query Query, visit func(Message) error) error
	// Follow lists like Messages and goes on with each message stored later, leaving none out
	// and repeating none. It waits out an outage, and returns nil when ctx ends. The query must
	// have no By, Order or After.
	Follow(ctx context.Context, query Query, visit func(Message) error) error
	Failed(ctx context.Context, query FailedQuery, visit func(Failure) error) error
	// Count is exact, and takes time in proportion to the store's size.
	Count(ctx context.Context) (Counts, error)
	// Stats is quick whatever the store's size.
	Stats(ctx context.Context) (Stats, error)
	// Disk is zero if the database does not say.
	Disk(ctx context.Context) (Disk, error)
}

// Registry records which workers are alive, through Announce, and what ingest has subscribed to on
// other makers' brokers.
type Registry interface {
	Liveness
	// ForgetWorkers removes the workers and canaries that have been silent for longer than silence.
	ForgetWorkers(ctx context.Context, silence time.Duration) error
	// Subscriptions returns what was last set for a session, in order, or nothing.
	Subscriptions(ctx context.Context, broker, clientID string) ([]string, error)
	// SetSubscriptions returns nil once the list is durable.
	SetSubscriptions(ctx context.Context, broker, clientID string, subscriptions []string) error
}
