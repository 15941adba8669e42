package group

import (
	"cmp"
	"fmt"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/model/purge"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	// splitInto is how many parts a batch that fails is tried in. Two splits find one message among a
	// thousand, which matters when each failure takes a whole time-out.
	splitInto = 32
	// maxAttempts is how often a message fails alone before it is set aside.
	maxAttempts = 5
	// leastFailures holds however long a message has waited, so that one mishap sets nothing aside.
	leastFailures = 2
	// hopeless is how many of a device's messages are set aside in a row before a full window costs the others their turn.
	hopeless = 10
	// The bounds keep a note short, whatever the handler and the device have written.
	maxErrorRunes = 1000
	maxNameRunes  = 300
)

// The reasons for which a message is set aside without a failure of its own.
const (
	belowFloor = "it was received before the group's oldest marks, so it may have taken effect already; retry it by its key if you know that it has not"
	usedKey    = "another message has had this ID; retry this one by its key if both should take effect"
	untried    = "it was not tried, because its device's messages kept failing and piled up; the last error was: "
)

// failureHistory is what has gone wrong with one message since this instance has held it.
type failureHistory struct {
	// failures counts the failed batches that it was in, and attempts those in which it was alone.
	failures, attempts int
	// largestBatch is 0 until it has been in a failed one.
	largestBatch int
	// since is when failures began to delay it.
	since time.Time
	// reason is why it is to be set aside, once that is decided.
	reason string
}

func (h *failureHistory) limit(usual int) int {
	if h.largestBatch == 0 {
		return usual
	}
	return min(usual, h.largestBatch)
}

func (h *failureHistory) delay(from time.Time) {
	if h.since.IsZero() {
		h.since = from
	}
}

// blame records that the handler, called at started, has failed on a batch. A message that has failed alone
// makes its device wait, or has failed often enough to be set aside.
func (w *window) blame(batch []*item, cause error, started time.Time, t timing) {
	for _, i := range batch {
		i.history.failures++
		i.history.largestBatch = (len(batch) + splitInto - 1) / splitInto
		i.history.delay(started)
	}
	if len(batch) > 1 {
		return
	}
	failed, now := batch[0], time.Now()
	history := &failed.history
	history.attempts++
	s := w.suspects[failed.device]
	s.since, s.due = cmp.Or(s.since, now), now
	// A device's later messages share its wait, or each of a long series would add its own.
	waiting := filterItems(w.items, func(i *item) bool { return i.device == failed.device })
	for _, i := range waiting {
		i.history.delay(s.since)
	}
	w.othersUntil = now.Add(now.Sub(started))
	isUrgent := now.Sub(history.since) >= t.patience
	text := shorten(cause.Error(), maxErrorRunes)
	switch {
	case history.attempts >= maxAttempts, isUrgent && history.failures >= leastFailures:
		s.setAside++
		if s.setAside >= hopeless && w.isFull() {
			for _, i := range waiting {
				i.history.reason = untried + text
			}
		}
		failed.history.reason = "the handler failed: " + text
	case !isUrgent:
		s.due = now.Add(t.firstPause << (history.attempts - 1))
	}
	w.suspects[failed.device] = s
}

// excuseDelays keeps an outage from counting as time in which messages have kept failing.
func (w *window) excuseDelays() {
	for _, i := range w.items {
		i.history.since = time.Time{}
	}
	for device, s := range w.suspects {
		w.suspects[device] = suspect{due: s.due}
	}
}

// setAside returns the entry of a message that has a reason to be.
func (i *item) setAside() Entry {
	entry := Entry{
		Mark: i.mark, Partition: i.partition, IsDoubtful: i.isDoubtful, Subject: i.subject(), Data: appendMessage(nil, i.marked),
		Note: store.SetAsideNote{
			Key: i.Key.String(), Tenant: shorten(i.Tenant, maxNameRunes), ID: shorten(i.ID, maxNameRunes),
			Topic: shorten(i.Topic, maxNameRunes), Client: shorten(i.Client, maxNameRunes), Error: i.history.reason, Attempts: i.history.attempts,
		},
	}
	if i.entry != nil {
		entry.Note.Attempts += i.entry.Note.Attempts
	}
	return entry
}

func (i *item) subject() purge.Subject {
	return purge.Subject{Tenant: i.Tenant, Client: i.Client, Topic: i.Topic, Arrived: i.ReceivedAt}
}

func shorten(text string, runes int) string { return store.ValidText(fmt.Sprintf("%.*s", runes, text)) }
