package store

import (
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/model/presence"
)

// CommandState says what has become of a command. Every state but CommandPending is final.
type CommandState string

// The states. A command in one of those from rejected to late has not been run by its device.
const (
	CommandPending   CommandState = "pending"
	CommandDelivered CommandState = "delivered"
	CommandRejected  CommandState = "rejected"
	CommandExpired   CommandState = "expired"
	CommandCancelled CommandState = "cancelled"
	CommandReplaced  CommandState = "replaced"
	CommandLate      CommandState = "late"
	CommandUnknown   CommandState = "unknown"
)

// CommandStates lists them all.
func CommandStates() []CommandState {
	return []CommandState{CommandPending, CommandDelivered, CommandRejected, CommandExpired, CommandCancelled, CommandReplaced, CommandLate, CommandUnknown}
}

// MaxCommandEvents bounds a command's history. The first event stays, and the oldest of the others make room.
const MaxCommandEvents = 20

// RestoredCause is the Cause of a command that a restore has left unknown.
const RestoredCause = "the store was restored from a backup, and the device may have had it since; send it again if it has not"

// Progress is the part of a command that changes. Its times are kept to the millisecond.
type Progress struct {
	// Revision is the store's. It is another after each change, also across a restore.
	Revision string
	State    CommandState
	// Cause says why it has its final state, or what a pending one is held up by.
	Cause      string
	FinishedAt time.Time
	// Attempt is set from before the command is offered to a broker until the outcome is recorded.
	Attempt *Attempt
	// Unanswered counts the attempts that may have reached the device, and got no answer.
	Unanswered int
	// Ending is an end that was asked for during the Attempt. It applies unless that delivers the command.
	Ending  *Ending
	History []CommandEvent
}

// Attempt is one offer of a command to a connection.
type Attempt struct {
	Token      string       `json:"token"`
	Run        presence.Run `json:"run"`
	Connection uint64       `json:"connection"`
	// NotAfter is the offer's, by that broker's clock.
	NotAfter int64 `json:"notAfter"`
}

// Ending is a final state with its cause.
type Ending struct {
	State CommandState `json:"state"`
	Cause string       `json:"cause"`
}

// CommandEvent is one line of a command's history.
type CommandEvent struct {
	At time.Time `json:"at"`
	// Event is a final state, or one of the names below.
	Event  string `json:"event"`
	Detail string `json:"detail,omitempty"`
}

// The events that are no state.
const (
	EventAccepted   = "accepted"
	EventSent       = "sent"
	EventUnanswered = "unanswered"
	EventWaiting    = "waiting"
)

// HasGoneOut reports whether the device may have the command from an attempt that is on record. No older one may be sent
// after that. A command that is unknown only for a replay does not count, or it would make a whole queue late.
func (p *Progress) HasGoneOut() bool {
	return p.Attempt != nil || p.Unanswered > 0 || p.State == CommandDelivered
}

// Note adds to the history.
func (p *Progress) Note(at time.Time, event, detail string) {
	p.History = append(slices.Clip(p.History), CommandEvent{at.UTC().Truncate(time.Millisecond), event, detail})
	if len(p.History) > MaxCommandEvents {
		p.History = slices.Delete(p.History, 1, 2)
	}
}

// Finish gives the command a final state, whatever it is doing.
func (p *Progress) Finish(at time.Time, state CommandState, cause string) {
	p.State, p.Cause, p.FinishedAt = state, cause, at.UTC().Truncate(time.Millisecond)
	p.Attempt, p.Ending = nil, nil
	p.Note(at, string(state), cause)
}

// Restore ends a command of a backup that was pending then, since its device may have run it afterwards.
func (p *Progress) Restore(at time.Time) {
	if p.State == CommandPending {
		p.Finish(at, CommandUnknown, RestoredCause)
	}
}

// End finishes a pending command in a state which says that the device has not run it, if that is certain.
// During an attempt the end has to wait, and after one without an answer the state is unknown.
func (p *Progress) End(at time.Time, state CommandState, cause string) {
	switch {
	case p.Attempt != nil && p.Ending == nil:
		p.Ending = &Ending{state, cause}
	case p.Attempt != nil:
	case p.Unanswered > 0:
		p.Finish(at, CommandUnknown, "it was sent and not acknowledged, and is not sent again: "+cause)
	default:
		p.Finish(at, state, cause)
	}
}
