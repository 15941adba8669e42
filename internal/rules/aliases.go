package rules

import (
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// clockLead is how far the clock of a device or a broker may be ahead, for its message to count as old.
const clockLead = time.Hour

// Alias is a document that a message may be stored as already, by a rule that no longer applies.
type Alias struct {
	Document store.Message
	Reading  config.Reading
	// Keys are set if the document's key is made of a position in a log.
	Keys store.KeyPair
	// CoversCopies means that another arrival with this key and the same content counts as this message.
	// Otherwise the two may be equal readings, and only this arrival's own document does.
	CoversCopies bool
	// Broken means that the message breaks that rule.
	Broken bool
}

// Holds reports whether a document that has one of the alias's keys stands for its message.
func (a *Alias) Holds(stored *store.Copy) bool {
	content := a.Document.Content()
	switch {
	case !a.Keys.IsZero():
		return a.Keys.Holds(stored, content)
	case a.CoversCopies:
		return content.Conflict(stored.Content()) == ""
	}
	return stored.Source == a.Document.Source && content.Equal(stored.Content())
}

// StoreKeys yields the keys under which the document can be stored.
func (a *Alias) StoreKeys(yield func(store.Key) bool) {
	if yield(a.Document.Key) && !a.Keys.IsZero() {
		yield(a.Keys.Second)
	}
}

// Aliases returns the other documents of a message whose own was made by Read. A message that was created and
// received after a rule had ended cannot be stored under it, so most have none, and cost no second reading.
func (r *Reader) Aliases(arrival *store.Arrival, own *store.Message) (aliases []Alias) {
	// A repair puts back one arrival's own document, for which no copy can stand in.
	mayCover := r.Reading == nil
	coversCopies := mayCover && !own.Key.IsOfPosition()
	// Nothing in its own document says whether such a message is the resend of an old one.
	ageless := coversCopies && !hasOwnTime(own)
	aliases = appendUntimed(aliases, own, arrival, r.lastReading)
	oldest := earlier(arrival.ReceivedAt, own)
	for era := range r.History.Eras(arrival.Topic) {
		if endedBefore(era, oldest) && !ageless {
			break
		}
		if era.Reading == r.lastReading {
			continue
		}
		read, err := r.envelopes.read(arrival, era.Reading)
		if err != nil {
			continue // this release has stored nothing under a rule that it cannot apply
		}
		document := documentOf(arrival, &read)
		oldest = earlier(oldest, &document)
		knowsCopies := !document.Key.IsOfPosition()
		if endedBefore(era, oldest) && (!knowsCopies || hasOwnTime(&document)) {
			continue
		}
		// A copy that arrived in that rule's time may have been dropped as a duplicate, and must stay dropped.
		arrivedInEra := era.Until.IsZero() || arrival.ReceivedAt.Before(era.Until.Add(r.eraMargin))
		coversCopies = coversCopies || mayCover && knowsCopies && arrivedInEra
		aliases = append(aliases, Alias{
			Document: document, Reading: era.Reading, Keys: document.Key.Pair(document.Content()),
			CoversCopies: coversCopies, Broken: read.broken != nil,
		})
		aliases = appendUntimed(aliases, &document, arrival, era.Reading)
	}
	return aliases
}

func endedBefore(era store.Era, at time.Time) bool {
	return !era.Until.IsZero() && at.After(era.Until.Add(clockLead))
}

// hasOwnTime is false for a document that has no creation time, or that of its arrival.
func hasOwnTime(m *store.Message) bool {
	return m.HasCreated && m.CreatedNanos != m.ReceivedAt.Truncate(time.Millisecond).UnixNano()
}

// appendUntimed adds the key that the first release gave to a message with an integer ID and an unreadable time.
func appendUntimed(aliases []Alias, m *store.Message, arrival *store.Arrival, reading config.Reading) []Alias {
	if m.HasCreated || reading.HasRule {
		return aliases
	}
	document := *m
	document.Key = store.KeyOf(m, arrival.Position)
	if document.Key == m.Key {
		return aliases
	}
	return append(aliases, Alias{Document: document, Keys: document.Key.Pair(document.Content()), CoversCopies: true, Broken: true})
}

func earlier(at time.Time, m *store.Message) time.Time {
	if m.HasCreated && m.CreatedNanos < at.UnixNano() {
		return m.CreatedAt()
	}
	return at
}
