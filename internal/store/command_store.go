package store

import (
	"context"
	"errors"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
)

// The collections of commands and of devices, which users' programs may read and follow.
const (
	CommandsCollection = "commands"
	DevicesCollection  = "devices"
)

// MaxDevicesPerCall bounds the devices, and the keys, in one call of a CommandStore or a DeviceStore.
const MaxDevicesPerCall = 500

// ErrCommandsHidden is for a MongoDB user whose rights name each collection, and not these.
var ErrCommandsHidden = errors.New("the MongoDB user of store.url may not use the commands; grant it the collections " +
	CommandsCollection + ", " + DevicesCollection + " and " + CommandRecordsCollection)

// CommandStore keeps commands. It decides nothing: internal/command and dispatch do. Reads show every write that
// has returned. A store that has never had a command answers as an empty one.
type CommandStore interface {
	CommandInserter
	// Queues returns the queues of those devices that have a pending command. Its cost does not grow with the
	// length of a queue or of a history.
	Queues(ctx context.Context, devices []DeviceID) ([]CommandQueue, error)
	// UnseenCommands returns pending commands of some partitions that neither MarkSeen nor SwapCommands has had.
	// While there are none it is cheap, however many are pending.
	UnseenCommands(ctx context.Context, partitions []int, limit int) ([]CommandRef, error)
	// MarkSeen need not be durable, and changes no Revision. UnseenCommands heeds it at once.
	MarkSeen(ctx context.Context, keys []string) error
	// ExpiredCommands returns pending commands with no Ending whose ExpiresAt is before a time. While there are
	// none it is cheap.
	ExpiredCommands(ctx context.Context, before time.Time, limit int) ([]Command, error)
	// PruneCommands deletes up to limit commands that finished before a time.
	PruneCommands(ctx context.Context, before time.Time, limit int) (deleted int, err error)
	// RemoveCommands deletes commands durably, and counts those that were there.
	RemoveCommands(ctx context.Context, keys []string) (int, error)
	// CommandStats is quick whatever the number of finished commands.
	CommandStats(ctx context.Context) (CommandStats, error)
	// SaveCommandRecord durably replaces a record if it still has the old revision, which is empty for none.
	SaveCommandRecord(ctx context.Context, name, oldRevision, text string) (saved bool, err error)
}

// CommandInserter is the part of a CommandStore that accepting a command needs. On MongoDB, its reads and writes
// of commands join the transaction of a session in ctx.
type CommandInserter interface {
	// Now is the database's time. It seldom costs a call.
	Now(ctx context.Context) (time.Time, error)
	// CommandRecord returns a small shared text with its revision. Both are empty if there is none.
	CommandRecord(ctx context.Context, name string) (revision, text string, err error)
	// InsertCommands durably adds the commands whose keys are free, and sets their Revision. Of two with one key
	// it takes the first. After an error, any of them may have been added.
	InsertCommands(ctx context.Context, commands []Command) (taken []bool, err error)
	// SwapCommands durably replaces the Progress and Arrived of each command that still has the given Revision, and sets the
	// new one in commands. After an error, any of them may have been replaced.
	SwapCommands(ctx context.Context, commands []Command) (swapped []bool, err error)
	// Commands visits the selected commands by their Order, the oldest first unless the query says otherwise.
	Commands(ctx context.Context, query CommandQuery, visit func(Command) error) error
	// CountPending leaves out the devices that have no pending command.
	CountPending(ctx context.Context, devices []DeviceID) (map[DeviceID]int, error)
}

// CommandRecordsCollection has the records of CommandRecord.
const CommandRecordsCollection = "holdfast:dispatch"

// The names of the records.
const (
	// RecordSettings is what a sender that has no configuration needs of it.
	RecordSettings = "settings"
	// RecordLeases says which worker has which partition.
	RecordLeases = "leases"
	// RecordRestored is the time of the last restore, in RFC 3339. Dumper.Load writes it, and finishes each
	// pending command of the dump as unknown before anyone can read it.
	RecordRestored = "restored"
)

// CommandQuery selects commands. A zero field selects all.
type CommandQuery struct {
	// Keys are MaxDevicesPerCall at most.
	Keys []string
	// Device needs Tenant.
	Tenant, Device string
	ID             string
	State          CommandState
	// InFlight selects the pending commands that have an Attempt. It may have the database read all pending ones.
	InFlight bool
	// Replacing selects the pending commands that have one of these devices' keys, MaxDevicesPerCall at most.
	Replacing []Replacement
	// Since is inclusive and Until exclusive. They go by the arrival.
	Since, Until time.Time
	// Order, After and Limit choose a page, as in a Query. A command's point is its Order.
	Order paging.Order
	After *paging.Point
	Limit int
}

// Page returns the page that the query asks for.
func (q CommandQuery) Page() paging.Request {
	return paging.Request{Order: q.Order, After: q.After, Limit: q.Limit}
}

// Point is where a command stands in a list.
func (c *Command) Point() paging.Point { return paging.Point{Rank: c.Arrived, Key: c.Key} }

// Replacement is a device with the Replaces of some of its commands.
type Replacement struct {
	Device DeviceID
	Key    string
}

// CommandQueue is where one device's commands stand.
type CommandQueue struct {
	// Head is its oldest pending command.
	Head Command
	// Overtaken says that a newer command of the device HasGoneOut.
	Overtaken bool
}

// CommandRef is enough of a command to know when to look at its queue.
type CommandRef struct {
	Key     string
	Device  DeviceID
	Arrived int64
}

// CommandStats is the commands' part of the status.
type CommandStats struct {
	Pending int64
	// OldestPending is zero if there is none.
	OldestPending time.Time
}
