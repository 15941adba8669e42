package dedupe

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// RetryStore is what Retry needs of a store.
type RetryStore interface {
	messageStore
	failureLister
	Check(ctx context.Context) error
	UpdateFailures(ctx context.Context, failures []store.Failure) error
	DeleteFailures(ctx context.Context, positions []store.Position) error
}

type failureLister interface {
	Failed(ctx context.Context, query store.FailedQuery, visit func(store.Failure) error) error
}

// Retried counts what Retry did with the entries of failed.
type Retried struct {
	// Stored went to messages, and Duplicates were there already. Both have left failed.
	Stored, Duplicates int
	// Failed stay in failed, with today's reason and one more attempt. The reason replaced never changes.
	Failed int
}

// Retry processes the selected entries of failed again, under today's routes. An entry goes only
// once messages has its message, so Retry can be interrupted, repeated, and run beside workers.
// The counts hold also with an error. Entries whose tenant's place is not usable stay as they are,
// and give an error once the others are done.
func Retry(ctx context.Context, s RetryStore, routes map[string]config.Route, query store.FailedQuery) (Retried, error) {
	if err := s.Check(ctx); err != nil {
		return Retried{}, err
	}
	r := retry{store: s, routes: routes, deduplicator: deduplicator{store: s}}
	err := eachWorkset(ctx, s, query, func(set *workset) error { return r.process(ctx, set) })
	return r.counts, cmp.Or(err, r.delay)
}

// eachWorkset visits the selected entries of failed, as many at a time as a batch holds. An entry with the
// reason replaced may be damaged, so it is left out unless the query names its reason or position.
func eachWorkset(ctx context.Context, s failureLister, query store.FailedQuery, visit func(*workset) error) error {
	if query.Until.IsZero() {
		// A steady flow of new failures must not make it endless. The margin is for other clocks.
		query.Until = time.Now().Add(time.Hour)
	}
	set := workset{replaced: map[store.Position]store.Failure{}}
	bytes := 0
	err := s.Failed(ctx, query, func(f store.Failure) error {
		if f.Reason == store.ReasonReplaced {
			if skipsReplaced(query) {
				return nil
			}
			set.replaced[f.Position] = f
		}
		set.items = append(set.items, item{Failure: f})
		bytes += f.Size()
		if bytes < store.MaxBatchBytes && len(set.items) < store.MaxBatchMessages {
			return nil
		}
		defer set.empty()
		bytes = 0
		return visit(&set)
	})
	if err != nil {
		return err
	}
	return visit(&set)
}

func skipsReplaced(query store.FailedQuery) bool {
	return query.Reason == "" && query.Position.IsZero()
}

// FailureCounter is what CountSelected needs of a store.
type FailureCounter interface {
	CountFailed(ctx context.Context, query store.FailedQuery) (int64, error)
}

// CountSelected counts the entries that Retry or Dismiss would take.
func CountSelected(ctx context.Context, s FailureCounter, query store.FailedQuery) (int64, error) {
	all, err := s.CountFailed(ctx, query)
	if err != nil || !skipsReplaced(query) {
		return all, err
	}
	query.Reason = store.ReasonReplaced
	replaced, err := s.CountFailed(ctx, query)
	return max(0, all-replaced), err
}

type retry struct {
	store        RetryStore
	routes       map[string]config.Route
	deduplicator deduplicator
	counts       Retried
	// delay is the first error of a tenant's own place.
	delay error
}

func (r *retry) process(ctx context.Context, set *workset) error {
	for i := range set.items {
		// The route of that name may have other topics by now.
		item := &set.items[i]
		item.Route = cmp.Or(config.RouteOf(r.routes, item.Topic), item.Route)
	}
	if err := r.deduplicator.decideToTheEnd(ctx, set, r.routes); err != nil {
		return err
	}
	var counts [outcomeCount]int
	var done []store.Position
	var left []store.Failure
	for _, item := range set.items {
		counts[item.outcome]++
		if item.outcome == waiting {
			r.delay = cmp.Or(r.delay, item.delay)
			continue
		}
		if entry, replaced := set.replaced[item.Position]; replaced {
			item.Failure = withLastRetry(entry, item.Reason, item.Detail)
		} else if item.outcome == unstorable {
			item.Detail = store.GiveUpDetail(item.Detail)
		}
		if item.outcome == stored || item.outcome == duplicate || item.outcome == purged {
			done = append(done, item.Position)
		} else {
			left = append(left, item.Failure)
		}
	}
	if err := r.store.DeleteFailures(ctx, done); err != nil {
		return err
	}
	r.counts.Stored += counts[stored]
	r.counts.Duplicates += counts[duplicate]
	r.counts.Failed += len(left)
	return r.store.UpdateFailures(ctx, left)
}

// withLastRetry notes in a replaced entry why its retry failed, in place of any earlier such note.
// The entry keeps its reason, or the next plain retry could store a damaged copy.
func withLastRetry(entry store.Failure, reason store.Reason, detail string) store.Failure {
	const note = "; the last retry failed as "
	original, _, _ := strings.Cut(entry.Detail, note)
	entry.Detail = fmt.Sprintf("%s%s%s: %s", original, note, reason, detail)
	return entry
}
