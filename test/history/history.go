// Package history judges Holdfast from the outside. Clients record what they sent and what they
// were told, and named checkers compare that with what the database holds.
//
//	traffic := history.NewTraffic(t, seed, devices...)
//	stop := traffic.Start(500)
//	// faults
//	stop()
//	traffic.Settle(time.Minute)
//	stored := history.AwaitStored(t, database, traffic.History, time.Minute)
//	history.Check(t, traffic.History, stored, history.Promise()...)
//
// Commands travel the other way. A CommandLog gathers what their senders and devices saw, and CommandPromise judges it.
package history

import (
	"fmt"
	"slices"
	"sync"
	"time"
)

// Identity names one message. It has the topic because devices that count their messages share IDs.
type Identity struct {
	Tenant string `bson:"tenant"`
	ID     string `bson:"id"`
	Topic  string `bson:"topic"`
}

func (i Identity) String() string { return fmt.Sprintf("%s on %s", i.ID, i.Topic) }

// Outcome is what a client was told.
type Outcome string

// The outcomes. Only Acknowledged says whether the message arrived.
const (
	Pending      Outcome = "pending"
	Acknowledged Outcome = "acknowledged"
	Refused      Outcome = "refused"
	GivenUp      Outcome = "given up"
)

// Send is one message that one client published, with all its retries.
type Send struct {
	Identity
	Payload []byte
	Outcome Outcome
	// Cause goes with Refused and GivenUp.
	Cause     error
	SentAt    time.Time
	SettledAt time.Time
}

// History is safe for concurrent use. The zero History is empty.
type History struct {
	mutex   sync.Mutex
	sends   []Send
	settled map[Outcome]int
}

// Record adds a pending send. Call settle once, with its outcome.
func (h *History) Record(identity Identity, payload []byte) (settle func(Outcome, error)) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.settled == nil {
		h.settled = map[Outcome]int{}
	}
	index := len(h.sends)
	h.sends = append(h.sends, Send{Identity: identity, Payload: payload, Outcome: Pending, SentAt: time.Now()})
	h.settled[Pending]++
	return func(outcome Outcome, cause error) {
		h.mutex.Lock()
		defer h.mutex.Unlock()
		send := &h.sends[index]
		h.settled[send.Outcome]--
		h.settled[outcome]++
		send.Outcome, send.Cause, send.SettledAt = outcome, cause, time.Now()
	}
}

// Sends returns a copy of the history, oldest first.
func (h *History) Sends() []Send { return h.After(0) }

// After returns a copy of all but the first count sends.
func (h *History) After(count int) []Send {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return slices.Clone(h.sends[count:])
}

// Len counts the sends.
func (h *History) Len() int {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return len(h.sends)
}

// Count counts the sends that have an outcome.
func (h *History) Count(outcome Outcome) int {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return h.settled[outcome]
}

func (h *History) String() string {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return fmt.Sprintf("%d sent: %d acknowledged, %d refused, %d given up, %d pending",
		len(h.sends), h.settled[Acknowledged], h.settled[Refused], h.settled[GivenUp], h.settled[Pending])
}
