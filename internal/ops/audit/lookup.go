package audit

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/holdfast-mqtt/holdfast/internal/rules"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// match says what a stored document is to an entry that can have its key.
type match int

const (
	// unrelated is another message at the same position.
	unrelated match = iota
	// own is the entry's own stored copy.
	own
	// similar arrived at the same position and time, with other content. It is probably the entry's
	// own copy after a change, but may be another message.
	similar
	// resent is another copy of the same message.
	resent
	// conflicting is another message with the same ID.
	conflicting
)

// matchByPosition is for a document whose key is made of a position.
func matchByPosition(keys store.KeyPair, content store.Content, stored *store.Copy) match {
	switch {
	case content.Equal(stored.Content()):
		return own
	case stored.Key == keys.Second || content.ArrivedWith(stored.Content()):
		return similar
	}
	return unrelated
}

// matchInMessages is for a document that has one of the keys of as.
func (e *entry) matchInMessages(as *rules.Alias, stored *store.Copy) match {
	if !as.Keys.IsZero() {
		return matchByPosition(as.Keys, e.Content(), stored)
	}
	sameArrival := e.hasSource(stored) && e.Content().ArrivedWith(stored.Content())
	switch {
	case sameArrival && e.Content().Equal(stored.Content()):
		return own
	case sameArrival:
		return similar
	case !as.CoversCopies:
		return unrelated
	case e.Content().Conflict(stored.Content()) == "":
		return resent
	}
	return conflicting
}

func (e *entry) hasSource(stored *store.Copy) bool {
	return stored.Source.Log != "" && stored.Source.Log == e.Source.Log && stored.Source.Offset == e.Source.Offset
}

// owners finds entries by the keys that they can have.
type owners struct {
	keys    []store.Key
	entries map[store.Key][]owner
}

// owner is an entry and, for a key of messages, the document that has the key.
type owner struct {
	*entry
	as *rules.Alias
}

func newOwners(room int) owners {
	return owners{make([]store.Key, 0, room), make(map[store.Key][]owner, room)}
}

func (o *owners) add(key store.Key, e owner) {
	others := o.entries[key]
	if len(others) > 0 && others[len(others)-1].entry == e.entry {
		return // two of its rules give one key
	}
	if others == nil {
		o.keys = append(o.keys, key)
	}
	o.entries[key] = append(others, e)
}

func (l *locator) lookInMessages(ctx context.Context, open *[]*entry) (err error) {
	sought := newOwners(len(*open))
	for _, e := range *open {
		if e.revision != l.identifier.revision {
			l.identifier.identify(e)
		}
		for as := range e.documents {
			for key := range as.StoreKeys {
				sought.add(key, owner{e, as})
			}
		}
	}
	if l.comparesContents {
		err = l.examineMessages(ctx, sought)
	} else {
		err = l.store.Lookup(ctx, sought.keys, func(stored store.Copy) {
			for _, e := range sought.entries[stored.Key] {
				e.noteMatch(e.matchInMessages(e.as, &stored))
			}
		})
	}
	*open = slices.DeleteFunc(*open, (*entry).decided)
	return err
}

// noteMatch notes a document in messages.
func (e owner) noteMatch(found match) {
	switch {
	case found == own:
		if e.state == Stored && e.known.Document.Key != e.as.Document.Key {
			e.double = e.known.Document.Key
		}
		e.state, e.detail = Stored, ""
		e.take(e.as)
	case found == resent && e.state != Stored:
		e.state = Duplicate
		e.take(e.as)
	case found == conflicting || found == similar:
		e.conflicts = e.conflicts || e.as.Keys.IsZero()
	}
}

// examineMessages is the store's Lookup with a comparison of each record's own stored copy.
func (l *locator) examineMessages(ctx context.Context, sought owners) error {
	places, err := l.store.Places(ctx)
	if err != nil {
		return err
	}
	for place, keys := range places.Spread(sought.keys) {
		err := l.store.Examine(ctx, place, keys, func(stored store.Copy, document store.Document) {
			for _, e := range sought.entries[stored.Key] {
				// It may be a copy under one rule, or stored, and have a document of its own under another.
				if !e.decided() || len(e.aliases) > 0 && e.state != Altered {
					l.examineMessage(e, place, &stored, document)
				}
			}
		})
		if err != nil {
			return store.At(place, err)
		}
	}
	return nil
}

func (l *locator) examineMessage(e owner, place store.Place, stored *store.Copy, document store.Document) {
	found := e.matchInMessages(e.as, stored)
	e.noteMatch(found)
	if found == resent && e.hasSource(stored) {
		l.otherTimes++
	}
	if found != own && found != similar {
		return
	}
	e.hadBody = document.HasBody()
	fields := l.differences(e, document)
	if len(fields) == 0 {
		return
	}
	e.noteDifferences(place, "its document", document, fields)
	e.altered.reading = e.known.Reading
	// A message at the same position may only look like this one, which then has its other key.
	if found == own || stored.Key != e.as.Keys.First {
		e.state, e.detail = Altered, e.altered.detail
	}
}

// differences names the fields in which a document is not the entry's. Several rules can give it one key and
// different fields, and it is enough that one of them gives these.
func (l *locator) differences(e owner, document store.Document) (fewest []string) {
	var body []byte
	if e.hadBody {
		body = l.identifier.Body(e.Arrival, l.store)
	}
	for as := range e.documents {
		if as.Document.Key != e.as.Document.Key {
			continue
		}
		as.Document.EncodedBody = body
		fields := document.Differences(&as.Document)
		as.Document.EncodedBody = nil
		if fewest == nil || len(fields) < len(fewest) {
			fewest = fields
			e.take(as)
		}
		if len(fields) == 0 {
			break
		}
	}
	return fewest
}

func (e *entry) noteDifferences(place store.Place, what string, document store.Document, fields []string) {
	e.altered = &alteration{place: place, stored: document.Message(), detail: what + " differs from the broker's record in " + strings.Join(fields, ", ")}
}

func (l *locator) lookInFailed(ctx context.Context, open *[]*entry) error {
	sought := newOwners(len(*open))
	for _, e := range *open {
		sought.add(e.Position.Key(), owner{entry: e})
		if second := e.Position.Pair(e.failedContent()).Second; second != "" {
			sought.add(second, owner{entry: e})
		}
	}
	positions := make([]store.Position, len(sought.keys))
	for i, key := range sought.keys {
		positions[i] = key.Position()
	}
	verdicts := map[store.Key]store.Verdict{}
	err := l.store.LookupFailures(ctx, positions, func(v store.Verdict) { verdicts[v.Position.Key()] = v })
	if err != nil || len(verdicts) == 0 {
		return err
	}
	err = l.store.Examine(ctx, store.Place{}, slices.Collect(maps.Keys(verdicts)), func(stored store.Copy, document store.Document) {
		for _, e := range sought.entries[stored.Key] {
			if !e.decided() {
				l.examineFailure(e.entry, verdicts[stored.Key], &stored, document)
			}
		}
	})
	*open = slices.DeleteFunc(*open, (*entry).decided)
	return err
}

func (l *locator) examineFailure(e *entry, verdict store.Verdict, stored *store.Copy, document store.Document) {
	content := e.failedContent()
	found := matchByPosition(e.Position.Pair(content), content, stored)
	var fields []string
	// Of a message that was cut, only the beginning is kept.
	if l.comparesContents && found != unrelated && e.Size() <= store.MaxMessageBytes {
		fields = document.FailureDifferences(&e.Arrival)
	}
	if len(fields) > 0 {
		e.noteDifferences(store.Place{}, "its entry in failed", document, fields)
	}
	switch {
	case found != own:
	case len(fields) > 0:
		e.state, e.detail = Altered, e.altered.detail
	default:
		e.state, e.reason, e.detail = Failed, verdict.Reason, verdict.Detail
	}
}
