package mongo

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// list is some collections that are read as one, and the date that orders them.
type list struct {
	places []store.Place
	time   string
}

const storedAt = "storedAt"

// hasMessages is false for failed and the dismissals.
func (l list) hasMessages() bool { return l.time != failureList.time && l.time != dismissalList.time }

// hasIndexedTime is false for the times of messages that only store.device_indexes can index.
func (l list) hasIndexedTime() bool { return l.time == storedAt || !l.hasMessages() }

var (
	failedPlace = store.Place{Collection: "failed"}
	failureList = list{[]store.Place{failedPlace}, "failedAt"}
)

const (
	oldestFirst = 1
	newestFirst = -1
	// pageSize bounds the documents that a list holds in memory.
	pageSize = 100
)

// Messages implements store.Reader.
func (s *Store) Messages(ctx context.Context, query store.Query, visit func(store.Message) error) error {
	return s.FindMessages(ctx, query, store.WithoutPoint(visit))
}

// Failed implements store.Reader.
func (s *Store) Failed(ctx context.Context, query store.FailedQuery, visit func(store.Failure) error) error {
	return s.FindFailed(ctx, query, store.WithoutPoint(visit))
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
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	_ = closeCursor(ctx)
}
