package mongo

import (
	"context"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// longestSearch is for a step that has to pass other tenants' documents, which may be most of them.
const longestSearch = time.Hour

// pruner finds and deletes what has expired.
type pruner struct{ conn *connection }

// expiring returns the list that an Expiry is about, and the counter of its deletions.
func expiring(e store.Expiry) (_ list, counter string) {
	switch {
	case e.InFailed():
		return failureList, "failed"
	case e.Place == store.Dismissed():
		return dismissalList, "dismissed"
	}
	return list{[]store.Place{e.Place}, storedAt}, "messages"
}

func (p pruner) oldest(ctx context.Context, e store.Expiry, limit int) (oldest []reference, err error) {
	l, _ := expiring(e)
	expired := l.filter(store.Query{Since: e.Since, Until: e.Before}, "")
	if len(e.Only)+len(e.Except) > 0 {
		tenants := doc("$nin", append([]string{}, e.Except...))
		if len(e.Only) > 0 {
			tenants = append(tenants, doc("$in", e.Only)...)
		}
		expired = append(expired, doc("tenant", tenants)...)
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, longestSearch)
		defer cancel()
	}
	err = p.conn.read(ctx, func(ctx context.Context, db *database) (err error) {
		oldest, err = l.references(ctx, db, l.places[0], expired, doc(l.time, oldestFirst), limit)
		return unlessHidden(e.Place, err)
	})
	return oldest, err
}

// HasExpired implements store.Writer.
func (p pruner) HasExpired(ctx context.Context, e store.Expiry) (bool, error) {
	oldest, err := p.oldest(ctx, e, 1)
	return len(oldest) > 0, err
}

// Prune implements store.Writer.
func (p pruner) Prune(ctx context.Context, e store.Expiry, limit int) (pruned store.Pruned, err error) {
	l, counter := expiring(e)
	oldest, err := p.oldest(ctx, e, limit)
	if err != nil || len(oldest) == 0 {
		return pruned, err
	}
	keys := make([]store.Key, len(oldest))
	for i, r := range oldest {
		keys[i], pruned.Reached = r.key, r.at
	}
	// The age is checked again: another worker may have pruned a key, and a new message taken it.
	pruned.Deleted, err = p.conn.remove(ctx, l.places[0], keys, doc(l.time, doc("$lt", e.Before))...)
	if err != nil {
		return pruned, err
	}
	return pruned, p.conn.write(ctx, 0, func(ctx context.Context, db *database) error {
		_, err := db.counters.UpdateByID(ctx, "pruned", doc("$inc", doc(counter, int64(pruned.Deleted))), options.UpdateOne().SetUpsert(true))
		return err
	})
}
