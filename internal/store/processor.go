package store

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// ProcessorsCollection has a report of each processor group. It is the only part of the store that a
// group writes to, so a group's user can be given the right to it alone.
const ProcessorsCollection = "holdfast:processors"

const (
	// MaxReportedSetAside is how many of its messages set aside a group names in its report.
	MaxReportedSetAside = 20
	// MaxGroupRequests is how many of a group's latest requests the store keeps.
	MaxGroupRequests = 100
	// LateWrites covers the time from a document's storedAt to its commit, with the difference between clocks.
	LateWrites = 5 * time.Minute
)

// ErrReportsHidden is for a MongoDB user whose rights name each collection, and not that of the reports. All
// else works for such a user, so it must stop neither storing nor retention.
var ErrReportsHidden = errors.New("the MongoDB user of store.url may not read the processor groups' reports; grant it find, insert, update and remove on the collection " + ProcessorsCollection)

// ProcessorRegistry is the operators' side of the processor groups. A group's state is in its own
// database, which Holdfast may not read. So each group reports to the store, and takes requests from it.
type ProcessorRegistry interface {
	// DatabaseName is that of the store's own database on MongoDB, and empty on SQLite.
	DatabaseName() string
	// SaveGroupReport replaces a group's report with its Clipped form, and sets ReportedAt by the database's clock.
	SaveGroupReport(ctx context.Context, report GroupReport) error
	// GroupReports lists the groups that have made themselves known, by name and then by state. A report
	// that is malformed or too large is no error, and has a Fault. A user who may not read them gets ErrReportsHidden.
	GroupReports(ctx context.Context) ([]GroupStatus, error)
	// RemoveGroup forgets a group's report, and says whether there was one. A group that runs reports again.
	RemoveGroup(ctx context.Context, group GroupID) (bool, error)
	// AddGroupRequest returns once the request is durable. It sets At by the database's clock, to a
	// later millisecond than that of the group's last request.
	AddGroupRequest(ctx context.Context, group GroupID, request GroupRequest) (GroupRequest, error)
	// GroupRequests lists a group's latest requests, oldest first.
	GroupRequests(ctx context.Context, group GroupID) ([]GroupRequest, error)
}

// GroupID names a group. Programs that keep their state in different databases may use the same name.
type GroupID struct {
	Name string `json:"group" bson:"group"`
	// State is the database with the group's state. It is empty for the store's own.
	State string `json:"state,omitempty" bson:"state,omitempty"`
}

// String is the _id of the group's report. No database's name has a slash.
func (id GroupID) String() string {
	if id.State == "" {
		return id.Name
	}
	return id.State + "/" + id.Name
}

// OwnState stands for an empty State in tables and on the command line.
const OwnState = "-"

var plainWord = regexp.MustCompile(`^[\w.-]+$`)

// Arguments names the group to "holdfast processors", in a form that is safe to paste into a shell.
func (id GroupID) Arguments() string {
	switch {
	case id.State == "":
		return id.Name
	case plainWord.MatchString(id.State):
		return id.Name + " --state " + id.State
	}
	return id.Name + " --state '" + strings.ReplaceAll(id.State, "'", `'\''`) + "'"
}

// RequestsID is the _id of the group's GroupRequestList in MongoDB's meta.
func (id GroupID) RequestsID() string { return "requests:" + id.String() }

var groupName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

// CheckGroupName says why a group cannot have a name.
func CheckGroupName(name string) error {
	if !groupName.MatchString(name) {
		return fmt.Errorf(`a group cannot be called %.80q; use up to 63 letters, digits, ".", "_" and "-", and start with a letter or a digit`, name)
	}
	return nil
}

// Selection says which messages are a group's. A zero field selects all.
type Selection struct {
	// Tenants are in their stored spellings, and sorted.
	Tenants []string `json:"tenants,omitempty" bson:"tenants,omitempty"`
	// Topic is an MQTT topic filter.
	Topic string `json:"topic,omitempty" bson:"topic,omitempty"`
}

// GroupReport is what a group says about itself, about once a second while an instance runs. It is written
// by users' programs, so nothing in it can be trusted to be well formed.
type GroupReport struct {
	GroupID   `bson:",inline"`
	Selection `bson:",inline"`
	// Since is the group's start: it leaves out the messages that were received earlier.
	Since time.Time `json:"since,omitzero" bson:"since,omitempty"`
	// Instances is empty once the last has stopped in good order.
	Instances []GroupInstance `json:"instances" bson:"instances"`
	// ReadThrough is a time before which the group has read all that was stored, but for LateWrites. It is
	// zero until the group has read anything. What it has read no longer depends on the store.
	ReadThrough time.Time `json:"readThrough,omitzero" bson:"readThrough,omitempty"`
	// WaitingSince is when the oldest message that waits for the handler was stored. It is zero if none waits.
	WaitingSince time.Time `json:"waitingSince,omitzero" bson:"waitingSince,omitempty"`
	// SetAside counts the messages that are set aside, and Latest has the newest of them, newest first.
	SetAside int64          `json:"setAside" bson:"setAside"`
	Latest   []SetAsideNote `json:"latest,omitempty" bson:"latest,omitempty"`
	// RequestsThrough is the At of the last request that the group has carried out.
	RequestsThrough time.Time `json:"requestsThrough,omitzero" bson:"requestsThrough,omitempty"`
	// ReportedAt is by the database's clock.
	ReportedAt time.Time `json:"reportedAt" bson:"reportedAt"`
}

// GroupInstance is one running program of a group.
type GroupInstance struct {
	// Name has the host and the process's ID.
	Name      string    `json:"name" bson:"name"`
	StartedAt time.Time `json:"startedAt" bson:"startedAt"`
	// Partitions counts those of the group's 64 that it works on.
	Partitions int `json:"partitions" bson:"partitions"`
	// Problem is why it makes no progress, if it does not.
	Problem string `json:"problem,omitempty" bson:"problem,omitempty"`
}

// SetAsideNote describes a message that a group has set aside.
type SetAsideNote struct {
	// Key is the message's _id, in hex.
	Key      string    `json:"key" bson:"key"`
	Tenant   string    `json:"tenant,omitempty" bson:"tenant,omitempty"`
	ID       string    `json:"id,omitempty" bson:"id,omitempty"`
	Topic    string    `json:"topic" bson:"topic"`
	Client   string    `json:"client,omitempty" bson:"client,omitempty"`
	Error    string    `json:"error" bson:"error"`
	Attempts int       `json:"attempts" bson:"attempts"`
	At       time.Time `json:"at" bson:"at"`
}

// GroupStatus is a group's last report, and how old that is by the database's clock.
type GroupStatus struct {
	GroupReport
	Age time.Duration
	// Fault says why the report cannot be used. The status then has only the group's ID, so it selects
	// every tenant and has read nothing.
	Fault string
}

// Running returns the instances that count as alive.
func (s GroupStatus) Running() []GroupInstance {
	if s.Age > AliveWithin {
		return nil
	}
	return s.Instances
}

// Lag is how long the oldest message that the group has not handled has waited. For a group that does not
// run, no one knows whether a message waits, and it is the time since the group last read.
func (s GroupStatus) Lag() time.Duration {
	since := s.WaitingSince
	if since.IsZero() && len(s.Running()) == 0 {
		since = s.ReadThrough
	}
	if since.IsZero() {
		return 0
	}
	return max(0, s.ReportedAt.Add(s.Age).Sub(since))
}

// RequestKind says what an operator wants of a group.
type RequestKind string

// The kinds of request.
const (
	// RequestRetry gives messages that are set aside to the handler again.
	RequestRetry RequestKind = "retry"
	// RequestDismiss deletes messages that are set aside. They stay marked.
	RequestDismiss RequestKind = "dismiss"
	// RequestReset makes the group read the store again. If no instance runs, the next one to start
	// may also give the group another selection.
	RequestReset RequestKind = "reset"
)

// GroupRequest is an order to a group, which any of its instances carries out within a few seconds, or at its start.
type GroupRequest struct {
	Kind RequestKind `json:"kind" bson:"kind"`
	At   time.Time   `json:"at" bson:"at"`
	// Key limits a retry or a dismissal to one message, by its _id in hex. Without it, all that were set
	// aside before At are meant.
	Key string `json:"key,omitempty" bson:"key,omitempty"`
	// Since is the group's new start, for a reset. With KeepStart the group keeps the one that it has, and
	// with neither it starts at the oldest message.
	Since     time.Time `json:"since,omitzero" bson:"since,omitempty"`
	KeepStart bool      `json:"keepStart,omitempty" bson:"keepStart,omitempty"`
	// Forget makes a reset also drop the marks and what is set aside, so that every message takes effect again.
	Forget bool `json:"forget,omitempty" bson:"forget,omitempty"`
}

// GroupRequestList is the document in MongoDB's meta that has one group's requests, oldest first.
type GroupRequestList struct {
	Requests []GroupRequest `bson:"requests"`
}
