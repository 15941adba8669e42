// Package audit says what became of the records that the brokers hold: of all of them with Run, and
// of one ID's with Trace.
package audit

import (
	"context"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model/purge"
	"github.com/holdfast-mqtt/holdfast/internal/ops/fleet"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// Sources are where the answers come from. Only a repair and a purge change them.
type Sources struct {
	Config *config.Config
	Fleet  *fleet.Fleet
	Store  Store
}

// Store is what this package needs of a store.
type Store interface {
	traceStore
	repairStore
	commandSweepStore
	InsertCommands(ctx context.Context, commands []store.Command) (taken []bool, err error)
	AddPurges(ctx context.Context, purges ...purge.Purge) error
	GroupReports(ctx context.Context) ([]store.GroupStatus, error)
	CheckFitness(ctx context.Context) error
	CheckFiles(ctx context.Context) error
}

// QueryError says why a question cannot be asked.
type QueryError string

func (e QueryError) Error() string { return string(e) }

// State is where one copy of a message is.
type State string

// The states. Of several that hold, a copy has the first.
const (
	Stored    State = "stored"
	Duplicate State = "duplicate" // another copy is stored
	Failed    State = "failed"
	Dismissed State = "dismissed" // it failed, and an operator has cleared its entry
	InInbox   State = "inbox"
	Waiting   State = "waiting" // in its broker
	Discarded State = "discarded"
	Purged    State = "purged"
	Altered   State = "altered" // only in a verification: the stored copy differs from the record
	Removed   State = "removed" // by the store's retention
	// PossiblyRemoved is a late copy of a message that retention has removed, or else a loss.
	PossiblyRemoved State = "possibly_removed"
	Unknown         State = "unknown"  // only in a trace: the store did not answer
	Missing         State = "missing"  // nothing accounts for it
	Unrouted        State = "unrouted" // only in a trace: it is in a channel, and no route selects it
)

// Copy is one arrival of a message at a broker. Text that is not known is empty.
type Copy struct {
	State State `json:"state"`
	// Reason is set if the copy has failed. Detail explains the state in words.
	Reason store.Reason `json:"reason,omitempty"`
	Detail string       `json:"detail,omitempty"`

	Tenant    string    `json:"tenant,omitempty"`
	ID        string    `json:"id,omitempty"`
	Topic     string    `json:"topic"`
	Client    string    `json:"client,omitempty"`
	ClientID  string    `json:"clientId,omitempty"`
	ArrivedAt time.Time `json:"arrivedAt"`

	Broker  string `json:"broker"`
	Channel string `json:"channel,omitempty"`
	Route   string `json:"route,omitempty"`
	// Offset counts only with a Log, which another maker's broker does not have.
	Log    string `json:"log,omitempty"`
	Offset uint64 `json:"offset"`
}
