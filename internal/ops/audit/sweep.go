package audit

import (
	"context"
	"errors"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/model/purge"
	"github.com/holdfast-mqtt/holdfast/internal/rules"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// inboxTimeout is for how long a purge waits for workers to let go of its batches.
const inboxTimeout = 2 * time.Minute

// sweepStore is what the deletion of purged messages needs of a store.
type sweepStore interface {
	batchLister
	Enqueue(ctx context.Context, batch store.Batch) error
	DropBatch(ctx context.Context, id store.BatchID) (dropped bool, err error)
	SettlePlaces(ctx context.Context) (store.Places, error)
	Subjects(ctx context.Context, place store.Place, tenant string, visit func(store.Key, purge.Subject) error) error
	Remove(ctx context.Context, place store.Place, keys []store.Key) (int, error)
}

// Deleted counts what a purge has taken out of the store.
type Deleted struct {
	Messages int `json:"messages"`
	Failed   int `json:"failed"`
	Inbox    int `json:"inbox"`
	Commands int `json:"commands,omitempty"`
	Devices  int `json:"devices,omitempty"`
}

// sweep deletes what recorded purges cover, in the order in which messages move. A worker that claims a
// batch from here on knows of the purges. One that claimed it earlier has finished its writes once the
// batch has left the inbox.
func sweep(ctx context.Context, s sweepStore, purges purge.Set) (deleted Deleted, err error) {
	if len(purges) == 0 {
		return deleted, nil
	}
	deleted.Inbox, err = sweepInbox(ctx, s, purges)
	if err != nil {
		return deleted, err
	}
	if err := sweepPlace(ctx, s, store.Place{}, "", purges, &deleted.Failed); err != nil {
		return deleted, err
	}
	if err := sweepPlace(ctx, s, store.Dismissed(), "", purges, new(int)); err != nil {
		return deleted, err
	}
	places, err := s.SettlePlaces(ctx)
	if err != nil {
		return deleted, err
	}
	// A message without a tenant goes by its topic's first level.
	if err := sweepPlace(ctx, s, store.Shared(), "", purges, &deleted.Messages); err != nil {
		return deleted, err
	}
	tenants := map[string]bool{}
	for scope := range purges {
		tenants[scope.Tenant] = true
	}
	for tenant := range tenants {
		for _, place := range places.For(tenant) {
			if err := sweepPlace(ctx, s, place, tenant, purges, &deleted.Messages); err != nil {
				return deleted, store.At(place, err)
			}
		}
	}
	return deleted, nil
}

func sweepPlace(ctx context.Context, s sweepStore, place store.Place, tenant string, purges purge.Set, count *int) error {
	var keys []store.Key
	flush := func() error {
		removed, err := s.Remove(ctx, place, keys)
		*count += removed
		keys = keys[:0]
		return err
	}
	return withRetries(ctx, func() error {
		keys = keys[:0]
		err := s.Subjects(ctx, place, tenant, func(key store.Key, subject purge.Subject) error {
			if purges.Covers(subject) {
				keys = append(keys, key)
			}
			if len(keys) < store.MaxBatchMessages {
				return nil
			}
			return flush()
		})
		if err != nil {
			return err
		}
		return flush()
	})
}

// sweepInbox replaces each batch that has purged messages by one without them, until a whole scan finds
// none. If a worker holds the old batch, both are processed, and the copies are dropped as duplicates.
func sweepInbox(ctx context.Context, s sweepStore, purges purge.Set) (count int, err error) {
	var inspector rules.Inspector
	for progressed := time.Now(); time.Since(progressed) < inboxTimeout; {
		found := false
		err := s.Batches(ctx, func(batch *store.Batch, _ error) error {
			var kept []int
			for i := range batch.Messages {
				if arrival := batch.Arrival(i); !purges.Covers(arrival.Subject(inspector.Tenant(arrival))) {
					kept = append(kept, i)
				}
			}
			if len(kept) == len(batch.Messages) {
				return nil
			}
			found = true
			if len(kept) > 0 {
				if err := s.Enqueue(ctx, batch.SetAside(batch.WaitsFor, kept)); err != nil {
					return err
				}
			}
			dropped, err := s.DropBatch(ctx, batch.ID)
			if dropped {
				count += len(batch.Messages) - len(kept)
				progressed = time.Now()
			}
			return err
		})
		if err != nil || !found {
			return count, err
		}
		if !store.Sleep(ctx, lookPause) {
			return count, ctx.Err()
		}
	}
	return count, errors.New(`a dedupe worker keeps holding a batch with purged messages; "holdfast status" says what holds it up`)
}
