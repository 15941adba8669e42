package mongo

import (
	"context"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

var dismissalList = list{[]store.Place{store.Dismissed()}, "dismissedAt"}

// AddDismissals implements store.Dismisser.
func (s *Store) AddDismissals(ctx context.Context, dismissals []store.Dismissal) error {
	if len(dismissals) == 0 {
		return nil
	}
	// The collection is made at its first use, so that a user whose rights name each collection needs no new one to start.
	err := s.conn.write(ctx, 0, func(ctx context.Context, db *database) error {
		return ensureIndex(db.at(store.Dismissed()), doc(dismissalList.time, 1))(ctx, db)
	})
	if err != nil {
		return err
	}
	return firstRefusal(s.conn.insert(ctx, store.Dismissed(), len(dismissals), func(dst []byte, i int) []byte {
		return appendDismissal(dst, &dismissals[i])
	}))
}

func appendDismissal(dst []byte, d *store.Dismissal) []byte {
	dst = appendBinary(dst, "_id", d.Position[:])
	dst = appendKnown(dst, "tenant", d.Tenant)
	dst = appendKnown(dst, "id", d.ID)
	dst = appendKnown(dst, "topic", d.Topic)
	dst = appendKnown(dst, "client", d.Client)
	dst = appendKnown(dst, "reason", string(d.Reason))
	dst = appendDate(dst, "receivedAt", d.ReceivedAt)
	dst = appendKnown(dst, "dismissedBy", d.By)
	return appendDate(dst, "dismissedAt", d.At)
}

// dismissalFields are those that only a dismissal has.
type dismissalFields struct {
	By string    `bson:"dismissedBy"`
	At time.Time `bson:"dismissedAt"`
}

func (r *record) dismissal() store.Dismissal {
	return store.Dismissal{
		Position: store.Key(r.Key).Position(), Tenant: r.Tenant, ID: r.ID, Topic: r.Topic, Client: r.Client,
		Reason: r.Reason, ReceivedAt: r.ReceivedAt, By: r.Dismissal.By, At: r.Dismissal.At,
	}
}

// LookupDismissals implements store.Dismisser.
func (s *Store) LookupDismissals(ctx context.Context, positions []store.Position, visit func(store.Dismissal)) error {
	found := decoding((*record).dismissal, func(d store.Dismissal) error {
		visit(d)
		return nil
	})
	for positions := range slices.Chunk(positions, maxCommandDocuments) {
		err := s.conn.scan(ctx, func(ctx context.Context, db *database) error {
			all := options.Find().SetBatchSize(maxCommandDocuments + 1)
			return unlessHidden(store.Dismissed(), db.eachSoon(ctx, db.at(store.Dismissed()), withKeys(store.FailureKeys(positions)), all, found))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Dismissals implements store.Dismisser.
func (s *Store) Dismissals(ctx context.Context, query store.FailedQuery, visit func(store.Dismissal) error) error {
	return s.FindDismissals(ctx, query, store.WithoutPoint(visit))
}
