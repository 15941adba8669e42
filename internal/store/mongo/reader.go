package mongo

import (
	"context"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// list is a collection and the indexed date that orders it.
type list struct{ collection, time string }

var (
	messageList = list{"messages", "storedAt"}
	failureList = list{"failed", "failedAt"}
)

const (
	oldestFirst = 1
	newestFirst = -1
	// pageSize bounds the documents that a list holds in memory.
	pageSize = 100
)

// Messages implements store.Reader.
func (s *Store) Messages(ctx context.Context, query store.Query, visit func(store.Message) error) error {
	if err := query.Check(); err != nil {
		return err
	}
	return s.scan(ctx, func(ctx context.Context, db *database) error {
		return messageList.each(ctx, db, messageList.filter(query, ""), query.Limit, decoding((*record).message, visit))
	})
}

// Failed implements store.Reader.
func (s *Store) Failed(ctx context.Context, query store.FailedQuery, visit func(store.Failure) error) error {
	if err := query.Check(); err != nil {
		return err
	}
	filter := failureList.filter(query.Query, "")
	if query.Reason != "" {
		filter = append(filter, doc("reason", query.Reason)...)
	}
	if !query.Position.IsZero() {
		filter = append(filter, doc("_id", query.Position[:])...)
	}
	return s.scan(ctx, func(ctx context.Context, db *database) error {
		return failureList.each(ctx, db, filter, query.Limit, decoding((*record).failure, visit))
	})
}

func decoding[T any](convert func(*record) T, visit func(T) error) func(bson.Raw) error {
	return func(document bson.Raw) error {
		r, err := decodeRecord(document)
		if err != nil {
			return err
		}
		if err := visit(convert(&r)); err != nil {
			return visitError{err}
		}
		return nil
	}
}

// each visits the latest limit documents, or all of them, oldest first.
func (l list) each(ctx context.Context, db *database, filter bson.D, limit int, visit func(bson.Raw) error) error {
	if limit == 0 {
		// Small batches keep the cursor from timing out behind a slow reader.
		inOrder := options.Find().SetSort(doc(l.time, oldestFirst)).SetBatchSize(maxCommandDocuments)
		return find(ctx, db.Collection(l.collection), filter, inOrder, visit)
	}
	keys, err := l.keys(ctx, db, filter, newestFirst, limit)
	if err != nil {
		return err
	}
	slices.Reverse(keys)
	return l.fetch(ctx, db, keys, visit)
}

func (l list) keys(ctx context.Context, db *database, filter bson.D, order, limit int) (keys []store.Key, err error) {
	first := options.Find().SetSort(doc(l.time, order)).SetLimit(int64(limit)).SetProjection(doc("_id", 1))
	err = find(ctx, db.Collection(l.collection), filter, first, func(document bson.Raw) error {
		keys = append(keys, keyOf(document))
		return nil
	})
	return keys, err
}

// fetch visits the documents that still exist, in the order of their keys.
func (l list) fetch(ctx context.Context, db *database, keys []store.Key, visit func(bson.Raw) error) error {
	for keys := range slices.Chunk(keys, pageSize) {
		page := make(map[store.Key]bson.Raw, len(keys))
		err := db.eachSoon(ctx, db.Collection(l.collection), withKeys(keys), options.Find(), func(document bson.Raw) error {
			page[keyOf(document)] = slices.Clone(document)
			return nil
		})
		if err != nil {
			return err
		}
		for _, key := range keys {
			if document, ok := page[key]; ok {
				if err := visit(document); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// find waits for each answer as long as ctx allows, which suits a query that scans.
func find(ctx context.Context, c *mongo.Collection, filter bson.D, o *options.FindOptionsBuilder, visit func(bson.Raw) error) error {
	cursor, err := c.Find(ctx, filter, o)
	if err != nil {
		return err
	}
	defer release(ctx, cursor.Close)
	for cursor.Next(ctx) {
		if err := visit(cursor.Current); err != nil {
			return err
		}
	}
	return cursor.Err()
}

// eachSoon is find for a query by key, where a late answer means a connection that hangs. The time
// that visit takes does not count.
func (db *database) eachSoon(ctx context.Context, c *mongo.Collection, filter bson.D, o *options.FindOptionsBuilder, visit func(bson.Raw) error) error {
	var cursor *mongo.Cursor
	err := db.timed(ctx, 0, func(ctx context.Context, _ *database) (err error) {
		cursor, err = c.Find(ctx, filter, o)
		return err
	})
	if err != nil {
		return err
	}
	defer release(ctx, cursor.Close)
	next := func() (more bool) {
		if cursor.RemainingBatchLength() > 0 {
			return cursor.Next(ctx)
		}
		err := db.timed(ctx, store.MaxBatchBytes, func(ctx context.Context, _ *database) error {
			more = cursor.Next(ctx)
			return cursor.Err()
		})
		return more && err == nil
	}
	for next() {
		if err := visit(cursor.Current); err != nil {
			return err
		}
	}
	return cursor.Err()
}

// release closes a cursor without waiting long for a server that is away, and which forgets its
// cursors by itself.
func release(ctx context.Context, closeCursor func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewellTimeout)
	defer cancel()
	_ = closeCursor(ctx)
}
