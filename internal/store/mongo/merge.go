package mongo

import (
	"cmp"
	"context"
	"math"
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

// compare orders as MongoDB does, which takes the shorter of two binary values for the lesser.
func (r reference) compare(other reference) int {
	return cmp.Or(r.at.Compare(other.at), cmp.Compare(len(r.key), len(other.key)), cmp.Compare(r.key, other.key))
}

// all visits every document, by its time alone.
func (l list) all(ctx context.Context, db *database, filter bson.D, direction int, visit func(bson.Raw) error) error {
	if len(l.places) > 1 && mongo.SessionFromContext(ctx) == nil {
		// The server keeps a cursor that waits for its turn as long as its session is in use.
		return db.Client().UseSession(ctx, func(ctx context.Context) error { return l.merge(ctx, db, filter, direction, visit) })
	}
	return l.merge(ctx, db, filter, direction, visit)
}

// head is a cursor, and the time of the document that it stands on.
type head struct {
	*mongo.Cursor
	place store.Place
	at    int64
}

// merge reads all places side by side.
func (l list) merge(ctx context.Context, db *database, filter bson.D, direction int, visit func(bson.Raw) error) error {
	// Small batches keep a cursor from timing out behind a slow reader, and all of them together
	// hold about as much as one would.
	const leastBatch = 10
	inOrder := options.Find().SetSort(doc(l.time, direction)).SetAllowDiskUse(true).SetBatchSize(int32(max(leastBatch, maxCommandDocuments/len(l.places))))
	var heads []head // the next to visit is last
	advance := func(h head) error {
		if !h.Next(ctx) {
			return failedAt(h.place, h.Err())
		}
		h.at, _ = h.Current.Lookup(l.time).DateTimeOK()
		i := len(heads)
		for i > 0 && cmp.Compare(h.at, heads[i-1].at) == direction {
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
		next := heads[len(heads)-1]
		heads = heads[:len(heads)-1]
		if err := visit(next.Current); err != nil {
			return err
		}
		if err := advance(next); err != nil {
			return err
		}
	}
	return nil
}

// latest returns the newest limit documents of all places, oldest first.
func (l list) latest(ctx context.Context, db *database, filter bson.D, limit int) ([]reference, error) {
	latest, err := l.first(ctx, db, filter, newestFirst, limit)
	slices.Reverse(latest)
	return latest, err
}

// first returns the first limit documents of all places, by their time and then their _id.
func (l list) first(ctx context.Context, db *database, filter bson.D, direction, limit int) (first []reference, _ error) {
	for _, place := range l.places {
		found, err := l.candidates(ctx, db, place, filter, direction, limit)
		if err != nil {
			return nil, err
		}
		first = append(first, found...)
		slices.SortStableFunc(first, func(a, b reference) int { return a.compare(b) * direction })
		first = first[:min(len(first), limit)]
	}
	return first, nil
}

// candidates include the first limit documents of one place. An index that has only the time cannot sort by _id
// too, and the server would read all that match. So it sorts by the time alone, and then only the last millisecond by _id.
func (l list) candidates(ctx context.Context, db *database, place store.Place, filter bson.D, direction, limit int) ([]reference, error) {
	exactly := bson.D{field(l.time, direction), field("_id", direction)}
	if !l.hasIndexedTime() {
		return l.references(ctx, db, place, filter, exactly, limit)
	}
	found, err := l.references(ctx, db, place, filter, doc(l.time, direction), min(limit, math.MaxInt-1)+1)
	if err != nil || len(found) <= limit || !found[limit].at.Equal(found[limit-1].at) {
		return found, err
	}
	last := found[limit].at
	found = slices.DeleteFunc(found, func(r reference) bool { return r.at.Equal(last) })
	tied, err := l.references(ctx, db, place, doc("$and", []bson.D{filter, doc(l.time, last)}), exactly, limit-len(found))
	return append(found, tied...), err
}

func (l list) references(ctx context.Context, db *database, place store.Place, filter, order bson.D, limit int) (all []reference, err error) {
	first := options.Find().SetSort(order).SetLimit(int64(limit)).SetProjection(doc(l.time, 1)).SetAllowDiskUse(true)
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
