package dedupe

import (
	"cmp"
	"context"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// Retried counts what Retry did with the entries of failed.
type Retried struct {
	// Stored went to messages, and Duplicates were there already. Both have left failed.
	Stored, Duplicates int
	// Failed stay in failed, with today's reason and one more attempt.
	Failed int
}

// Retry processes the selected entries of failed again, under today's routes. An entry goes only
// once messages has its message, so Retry can be interrupted, repeated, and run beside workers.
// The counts hold also with an error. Entries whose tenant's place is not usable stay as they are,
// and give an error once the others are done.
func Retry(ctx context.Context, s store.Store, routes map[string]config.Route, query store.FailedQuery) (Retried, error) {
	if err := s.Check(ctx); err != nil {
		return Retried{}, err
	}
	if query.Until.IsZero() {
		// A steady flow of new failures must not make it endless. The margin is for other clocks.
		query.Until = time.Now().Add(time.Hour)
	}
	r := retry{store: s, sorter: sorter{store: s, routes: routes}}
	err := s.Failed(ctx, query, func(f store.Failure) error {
		r.pile.add(f.Arrival)
		if r.bytes += f.Size(); r.bytes < store.MaxBatchBytes && len(r.pile.items) < store.MaxBatchMessages {
			return nil
		}
		return r.flush(ctx)
	})
	if err == nil {
		err = r.flush(ctx)
	}
	return r.counts, cmp.Or(err, r.delay)
}

type retry struct {
	store  store.Writer
	sorter sorter
	pile   pile
	bytes  int
	counts Retried
	// delay is the first error of a tenant's own place.
	delay error
}

func (r *retry) flush(ctx context.Context) error {
	defer r.pile.empty()
	r.bytes = 0
	if err := r.sorter.sort(ctx, &r.pile, ctx.Err); err != nil {
		return err
	}
	var counts [fates]int
	var done []store.Position
	var left []store.Failure
	for _, item := range r.pile.items {
		counts[item.fate]++
		if item.fate == waiting {
			r.delay = cmp.Or(r.delay, item.delay)
			continue
		}
		if item.fate == troubled {
			item.Detail = store.GiveUpDetail(item.Detail)
		}
		if item.fate == stored || item.fate == duplicate || item.fate == purged {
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
