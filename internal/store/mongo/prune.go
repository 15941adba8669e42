package mongo

import (
	"context"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// longestSearch is for a step that has to pass other tenants' documents, which may be most of them.
const longestSearch = time.Hour

// Prune implements store.Writer.
func (s *Store) Prune(ctx context.Context, e store.Expiry, limit int) (pruned store.Pruned, err error) {
	l, counter := list{[]store.Place{e.Place}, storedAt}, "messages"
	switch {
	case e.InFailed():
		l, counter = failureList, "failed"
	case e.Place == store.Dismissed():
		l, counter = dismissalList, "dismissed"
	}
	expired := l.filter(store.Query{Since: e.Since, Until: e.Before}, "")
	search := ctx
	if len(e.Only)+len(e.Except) > 0 {
		tenants := doc("$nin", append([]string{}, e.Except...))
		if len(e.Only) > 0 {
			tenants = append(tenants, doc("$in", e.Only)...)
		}
		expired = append(expired, doc("tenant", tenants)...)
		var cancel context.CancelFunc
		search, cancel = context.WithTimeout(ctx, longestSearch)
		defer cancel()
	}
	var oldest []reference
	err = s.conn.read(search, func(ctx context.Context, db *database) (err error) {
		oldest, err = l.references(ctx, db, l.places[0], expired, oldestFirst, limit)
		return unlessHidden(e.Place, err)
	})
	if err != nil || len(oldest) == 0 {
		return pruned, err
	}
	keys := make([]store.Key, len(oldest))
	for i, r := range oldest {
		keys[i], pruned.Reached = r.key, r.at
	}
	// The age is checked again: another worker may have pruned a key, and a new message taken it.
	pruned.Deleted, err = s.conn.remove(ctx, l.places[0], keys, doc(l.time, doc("$lt", e.Before))...)
	if err != nil {
		return pruned, err
	}
	return pruned, s.conn.write(ctx, 0, func(ctx context.Context, db *database) error {
		_, err := db.counters.UpdateByID(ctx, "pruned", doc("$inc", doc(counter, int64(pruned.Deleted))), options.UpdateOne().SetUpsert(true))
		return err
	})
}
