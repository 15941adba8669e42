package group

import (
	"context"
	"errors"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/model/purge"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// Backend is one instance's access to the store and to its group's state. An error for which
// store.IsPermanent holds ends the instance, and any other is worth a retry.
type Backend interface {
	Source
	Records
	Claims
	Queue
	Marks
	SetAside

	// ID names the group.
	ID() store.GroupID
	// Prepare sets the state up, and checks that the selected messages can be read. It can be repeated.
	Prepare(ctx context.Context, selection store.Selection) error
	// Close ends the session. It leaves the connection to the database to its owner.
	Close(ctx context.Context)
}

// Source is Holdfast's store.
type Source interface {
	// Read emits the messages after a position, in the order of storing, each time with the position that
	// follows them. It may repeat messages. It also emits while none come, and returns only with an error.
	// Emit must not keep the slice.
	Read(ctx context.Context, query Query, from Position, emit func([]Stored, Position) error) error
	Purges(ctx context.Context) (purge.Set, error)
	Requests(ctx context.Context) ([]store.GroupRequest, error)
	// Report returns ErrUnlisted if the store takes no report from this user.
	Report(ctx context.Context, report store.GroupReport) error
	// LastReport is zero if there is none.
	LastReport(ctx context.Context) (store.GroupReport, error)
}

// ErrUnlisted means that the group works, but operators and retention do not know of it.
var ErrUnlisted = errors.New("the group cannot make itself known, so operators do not see it, and store.keep does not wait for it")

// Query says what to read.
type Query struct {
	store.Selection
	// Since leaves out the messages that were received earlier.
	Since time.Time
	// Floor saves reading what was stored earlier, which no handler would get.
	Floor time.Time
}

// Position is how far the store has been read. The zero Position is before the oldest message.
type Position struct {
	// Through is a time before which all that was stored has been read, but for store.LateWrites.
	Through time.Time `json:"through,omitzero"`
	// Next is where to go on: a time of MongoDB's oplog, or one more than a seq of SQLite.
	Next uint64 `json:"next,omitempty"`
	// ScanUntil is set while the messages from Through up to this time have to be read before Next.
	ScanUntil time.Time `json:"scanUntil,omitzero"`
	// Places has a checksum of the name of each place that has been read up to here.
	Places []uint32 `json:"places,omitempty"`
	// Server names the process of MongoDB that was read. Another may have another oplog.
	Server string `json:"server,omitempty"`
}

// Stored is a document of the store.
type Stored struct {
	store.Message
	// Fault says why the document could be read only in part, if so.
	Fault string
}

// Records keeps the group's record, which is all that its instances agree on.
type Records interface {
	// LoadRecord returns the durable record, which is zero if there is none, and the database's time.
	LoadRecord(ctx context.Context) (SavedRecord, time.Time, error)
	// SaveRecord returns once the record is durable, or false if its revision is no longer the old one.
	SaveRecord(ctx context.Context, old string, next SavedRecord) (bool, error)
}

// SavedRecord is the record as JSON. A revision is random, so that a restored database never repeats one.
type SavedRecord struct{ Revision, Text string }

// Scope is a random name for a group's queue, or for its claims, its marks and what it has set aside. A reset takes new
// names, so it is one write, and an instance that is late can do no harm to what follows it.
type Scope string

// Claims records which mark each key stands for.
type Claims interface {
	// Claim adds the claims whose keys are free, and returns the earlier claims that differ from those given. It returns once
	// all are durable.
	Claim(ctx context.Context, scope Scope, claims []Claim) (earlier map[store.Key]Claim, err error)
	// PruneClaims deletes some of the claims whose marks are less than one. It returns 0 once it has no more to do.
	PruneClaims(ctx context.Context, scope Scope, before Mark) (int, error)
}

// Queue holds the messages between the reader and the handlers.
type Queue interface {
	// Append returns once the chunks are durable. No chunk is visible before an earlier one.
	Append(ctx context.Context, queue Scope, chunks []Chunk) error
	// Oldest returns some of the first chunks that have one of the partitions and are not excepted, in order.
	Oldest(ctx context.Context, queue Scope, partitions PartitionSet, except []ChunkID) ([]Chunk, error)
	// Delete and Shed need not be durable, since a message that comes back finds its mark.
	Delete(ctx context.Context, queue Scope, chunks []ChunkID) error
	// Shed takes partitions out of chunks that have others too, and deletes those that have none left.
	Shed(ctx context.Context, queue Scope, chunks []ChunkID, done PartitionSet) error
	Measure(ctx context.Context, queue Scope) (QueueSize, error)
}

// QueueSize describes a queue.
type QueueSize struct {
	// Weight is the sum of the chunks'.
	Weight int
	// Since is the earliest of the chunks', or zero.
	Since time.Time
}

// Marks records which messages have taken effect.
type Marks interface {
	// FindMarks returns those of the marks that are durable. It is for the goroutine that calls Commit.
	FindMarks(ctx context.Context, scope Scope, marks []Mark) ([]Mark, error)
	// Commit writes the work and runs effect, unless that is nil, in one transaction. It returns nil once both
	// are durable. It is for one goroutine at a time. Its own errors are ErrMarked, ErrConflict and
	// ErrAborted. An error of effect comes back as a Failure, unless the database is to blame.
	Commit(ctx context.Context, scope Scope, work Work, effect func(context.Context) error) error
	// Blame judges an error of the handler as Commit does that of effect.
	Blame(ctx context.Context, err error) error
	// PruneMarks deletes some of the marks of the minutes before that of one, and counts them.
	PruneMarks(ctx context.Context, scope Scope, before Mark) (int, error)
	// Discard deletes some of a scope's chunks and entries, and counts them.
	Discard(ctx context.Context, scope Scope) (int, error)

	// Session names the session of the next Commit. It is empty if the database has none.
	Session() string
	// Interrupt aborts the transaction of another instance's session. The database would otherwise keep its
	// locks for a minute after that instance has died.
	Interrupt(ctx context.Context, session string) error
}

// Work is what one transaction changes in the group's state.
type Work struct {
	// Marks must all be new.
	Marks []Mark
	// Retried name entries to delete. They must all be due.
	Retried []Mark
	// SetAside are entries to add or replace. They are not due.
	SetAside []Entry
}

var (
	// ErrMarked means that a part of the work may have been done already. FindMarks tells.
	ErrMarked = errors.New("a message of the batch is marked already")
	// ErrConflict means that the transaction met another.
	ErrConflict = errors.New("the transaction conflicts with another")
	// ErrAborted means that the transaction had ended before its commit, and nothing says why.
	ErrAborted = errors.New("the database had aborted the transaction; if a write fails in the handler, return its error, because a transaction cannot go on after one")
)

// Failure is an error of the handler that a message may have caused.
type Failure struct{ Err error }

func (f Failure) Error() string { return f.Err.Error() }
func (f Failure) Unwrap() error { return f.Err }

// SetAside keeps the messages that the group has given up on.
type SetAside interface {
	// Due returns some of the partitions' entries whose retry has been asked for, oldest first.
	Due(ctx context.Context, scope Scope, partitions []int) ([]Entry, error)
	// MakeDue and Dismiss change up to EntriesInStep of the entries that the request means, durably, and count
	// them. A retry means a doubtful entry only if it has that entry's key.
	MakeDue(ctx context.Context, scope Scope, request store.GroupRequest) (int, error)
	Dismiss(ctx context.Context, scope Scope, request store.GroupRequest) (int, error)
	// Summary counts the entries, and returns the notes of the newest, newest first.
	Summary(ctx context.Context, scope Scope) (int64, []store.SetAsideNote, error)
	// DeletePurged deletes the entries whose messages are purged.
	DeletePurged(ctx context.Context, scope Scope, purges purge.Set) error
}

// Entry is a message that is set aside. The message is marked, so the entry alone stands for it: a retry
// takes effect in the transaction that deletes the entry.
type Entry struct {
	// Mark is in Data too, and is left out of an entry that is read.
	Mark      Mark
	Partition int
	// IsDoubtful means that no handler has failed, but the message may have taken effect already.
	IsDoubtful bool
	// Note gets its At from the database's clock.
	Note    store.SetAsideNote
	Subject purge.Subject
	// Data is a copy of the message, in the form of a chunk's. Retention may delete the stored one.
	Data []byte
}
