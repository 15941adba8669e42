package audit

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// Verify is Run that also compares each stored copy with its record, and checks that the purges hold.
// With Options.Repair it first applies the purges, and then stores again what is missing or altered.
func Verify(ctx context.Context, sources Sources, options Options) (Report, error) {
	first := auditor{judge: newJudge(sources), options: options, patient: true}
	if first.contents = true; options.Repair {
		if err := first.check(); err != nil {
			return Report{}, err
		}
		if err := first.prepareRepair(ctx); err != nil {
			return Report{}, err
		}
	}
	report, err := first.run(ctx)
	if err != nil || !first.postponed {
		return report, err
	}
	second := auditor{judge: newJudge(sources), options: options}
	second.contents = true
	again, err := second.run(ctx)
	again.Total.Repaired += report.Total.Repaired
	for i := range again.Books {
		book := &again.Books[i]
		if n := slices.IndexFunc(report.Books, func(b Book) bool {
			return b.Broker == book.Broker && b.Route == book.Route && b.Channel == book.Channel
		}); n >= 0 {
			book.Repaired += report.Books[n].Repaired
		}
	}
	again.StartedAt, again.Seconds = report.StartedAt, report.Seconds+again.Seconds
	return again, err
}

// examineMessages is the store's Lookup with a comparison of each record's own stored copy.
func (j *judge) examineMessages(ctx context.Context, keys []store.Key, owners map[store.Key][]*entry) error {
	places, err := j.Store.Places(ctx)
	if err != nil {
		return err
	}
	for place, keys := range places.Spread(keys) {
		err := j.Store.Examine(ctx, place, keys, func(original store.Copy, stored store.Document) {
			for _, e := range owners[original.Key] {
				if e.decided() {
					continue
				}
				if j.compare(e, original); e.state == Stored {
					if e.hadBody = stored.HasBody(); e.hadBody {
						e.document = j.inspector.Decoded(e.Arrival, j.Store)
					}
					e.noteDifferences(place, "its document", stored.Differences(&e.document))
				}
			}
		})
		if err != nil {
			return store.At(place, err)
		}
	}
	return nil
}

// examineFailures compares the entries in failed of those that have just been found there.
func (j *judge) examineFailures(ctx context.Context, entries []*entry) error {
	var keys []store.Key
	owners := map[store.Key]*entry{}
	for _, e := range entries {
		if key := store.Key(e.Position[:]); e.state == Failed {
			keys, owners[key] = append(keys, key), e
		}
	}
	return j.Store.Examine(ctx, store.Place{}, keys, func(found store.Copy, stored store.Document) {
		e := owners[found.Key]
		arrival := e.Arrival
		if arrival.Raw = arrival.Fitted(); arrival.OriginalSize > 0 {
			return // only its beginning is kept
		}
		e.noteDifferences(store.Place{}, "its entry in failed", stored.FailureDifferences(&arrival))
	})
}

func (e *entry) noteDifferences(place store.Place, what string, fields []string) {
	if len(fields) > 0 {
		e.state, e.reason, e.place, e.detail = Altered, "", place, what+" differs from the broker's record in "+strings.Join(fields, ", ")
	}
}

// tally counts what only a verification does.
func (a *auditor) tally(book *Book, e *entry, broken bool) error {
	if a.contents && a.lingers(e) {
		a.lingering++
	}
	if e.was == "" || broken {
		return nil
	}
	book.Repaired++
	a.report.Total.Repaired++
	if a.options.OnRepaired == nil {
		return nil
	}
	repaired := e.describe()
	repaired.Detail = "it was " + string(e.was) + ", and is repaired"
	return a.options.OnRepaired(repaired)
}

// noteSpan adds a sheet to what was checked. The routes of one channel share their spans.
func (a *auditor) noteSpan(book *Book, s sheet) {
	if !a.contents {
		return
	}
	span := Search{book.Broker, book.Channel, s.From, s.Until, time.Unix(0, s.oldest).UTC(), time.Unix(0, s.newest).UTC()}
	for i := range a.report.Spans {
		if known := &a.report.Spans[i]; known.Broker == span.Broker && known.Channel == span.Channel && known.From <= span.From && span.From <= known.Until {
			if span.Until > known.Until {
				known.Until, known.Newest = span.Until, span.Newest
			}
			return
		}
	}
	a.report.Spans = append(a.report.Spans, span)
}
