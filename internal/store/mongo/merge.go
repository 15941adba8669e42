package mongo

import (
	"context"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// reference says where a document is, and where it comes in a list.
type reference struct {
	place store.Place
	key   store.Key
	at    time.Time
}

// each visits the latest limit documents, or all of them, oldest first.
func (l list) each(ctx context.Context, db *database, filter bson.D, limit int, visit func(bson.Raw) error) error {
	switch {
	case limit > 0:
		latest, err := l.latest(ctx, db, filter, limit)
		if err != nil {
			return err
		}
		return fetch(ctx, db, latest, visit)
	case len(l.places) > 1 && mongo.SessionFromContext(ctx) == nil:
		// The server keeps a cursor that waits for its turn as long as its session is in use.
		return db.Client().UseSession(ctx, func(ctx context.Context) error { return l.merge(ctx, db, filter, visit) })
	}
	return l.merge(ctx, db, filter, visit)
}

// head is a cursor, and the time of the document that it stands on.
type head struct {
	*mongo.Cursor
	place store.Place
	at    int64
}

// merge reads all places side by side.
func (l list) merge(ctx context.Context, db *database, filter bson.D, visit func(bson.Raw) error) error {
	// Small batches keep a cursor from timing out behind a slow reader, and all of them together
	// hold about as much as one would.
	const leastBatch = 10
	inOrder := options.Find().SetSort(doc(l.time, oldestFirst)).SetBatchSize(int32(max(leastBatch, maxCommandDocuments/len(l.places))))
	var heads []head // the oldest is last
	advance := func(h head) error {
		if !h.Next(ctx) {
			return failedAt(h.place, h.Err())
		}
		h.at, _ = h.Current.Lookup(l.time).DateTimeOK()
		i := len(heads)
		for i > 0 && heads[i-1].at < h.at {
			i--
		}
		heads = slices.Insert(heads, i, h)
		return nil
	}
	var cursors []*mongo.Cursor
	defer release(ctx, func(ctx context.Context) error {
		for _, cursor := range cursors {
			_ = cursor.Close(ctx)
		}
		return nil
	})
	for _, place := range l.places {
		cursor, err := db.at(place).Find(ctx, filter, inOrder)
		if err != nil {
			return failedAt(place, err)
		}
		cursors = append(cursors, cursor)
		if err := advance(head{Cursor: cursor, place: place}); err != nil {
			return err
		}
	}
	for len(heads) > 0 {
		oldest := heads[len(heads)-1]
		heads = heads[:len(heads)-1]
		if err := visit(oldest.Current); err != nil {
			return err
		}
		if err := advance(oldest); err != nil {
			return err
		}
	}
	return nil
}

// latest returns the newest limit documents of all places, oldest first.
func (l list) latest(ctx context.Context, db *database, filter bson.D, limit int) (latest []reference, err error) {
	for _, place := range l.places {
		found, err := l.references(ctx, db, place, filter, newestFirst, limit)
		if err != nil {
			return nil, err
		}
		latest = append(latest, found...)
		slices.SortStableFunc(latest, func(a, b reference) int { return b.at.Compare(a.at) })
		latest = latest[:min(len(latest), limit)]
	}
	slices.Reverse(latest)
	return latest, nil
}

func (l list) references(ctx context.Context, db *database, place store.Place, filter bson.D, order, limit int) (all []reference, err error) {
	first := options.Find().SetSort(doc(l.time, order)).SetLimit(int64(limit)).SetProjection(doc(l.time, 1))
	err = find(ctx, db.at(place), filter, first, func(document bson.Raw) error {
		at, _ := document.Lookup(l.time).TimeOK()
		all = append(all, reference{place, keyOf(document), at})
		return nil
	})
	return all, failedAt(place, err)
}

// fetch visits the documents that still exist, in the order of their references.
func fetch(ctx context.Context, db *database, references []reference, visit func(bson.Raw) error) error {
	for references := range slices.Chunk(references, pageSize) {
		keys := map[store.Place][]store.Key{}
		for _, r := range references {
			keys[r.place] = append(keys[r.place], r.key)
		}
		page := make(map[reference]bson.Raw, len(references))
		for place, keys := range keys {
			err := db.eachSoon(ctx, db.at(place), withKeys(keys), options.Find(), func(document bson.Raw) error {
				page[reference{place: place, key: keyOf(document)}] = slices.Clone(document)
				return nil
			})
			if err != nil {
				return failedAt(place, err)
			}
		}
		for _, r := range references {
			if document, ok := page[reference{place: r.place, key: r.key}]; ok {
				if err := visit(document); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
