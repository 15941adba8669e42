package mongo

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	// overlapKeys bounds the listed keys that a follower remembers. It far exceeds what the workers
	// can store between the start of the stream and the end of the list.
	overlapKeys = 200_000
)

// follower lists what is stored and then reads a change stream. The stream starts before the list
// is read, so nothing falls between them, and what is in both is known by its key.
type follower struct {
	store *Store
	query store.Query
	visit func(bson.Raw) error

	start *bson.Timestamp
	// messages are the places as of the start.
	messages list
	// latest are the keys to list under a limit.
	latest []reference
	// rest is what remains to list without one. It ends at the newest message as of the start, so
	// that the list's overlap with the stream stays small however slowly it is read.
	rest   store.Query
	listed bool

	// feeds has a stream for each place, and known is a time before which no other had a message.
	feeds map[store.Place]*feed
	known bson.Timestamp
	// mu has the streams take turns at visit, and guards seen.
	mu   sync.Mutex
	seen recentKeys
}

// Follow implements store.Reader. A database that is away at the start is an error.
func (s *Store) Follow(ctx context.Context, query store.Query, visit func(store.Message) error) error {
	if err := query.Check(); err != nil {
		return err
	}
	var stopped error
	f := &follower{store: s, query: query, feeds: map[store.Place]*feed{}, visit: decoding((*record).message, func(m store.Message) error {
		if stopped == nil {
			stopped = visit(m)
		}
		return stopped
	})}
	for {
		err := s.conn.scan(ctx, f.run)
		switch {
		case stopped != nil:
			return stopped
		case ctx.Err() == nil && (f.start == nil || store.IsPermanent(err)):
			return err
		case !store.Sleep(ctx, store.RetryInterval):
			return nil
		}
	}
}

// run goes on from wherever the last call ended.
func (f *follower) run(ctx context.Context, db *database) error {
	if !f.listed {
		// A causally consistent session reads nothing older than the stream's start.
		err := db.Client().UseSession(ctx, func(ctx context.Context) error {
			if f.start == nil {
				if err := f.begin(ctx, db); err != nil {
					return err
				}
			}
			if err := mongo.SessionFromContext(ctx).AdvanceOperationTime(f.start); err != nil {
				return err
			}
			return f.list(ctx, db)
		})
		if err != nil {
			return err
		}
		f.listed, f.latest = true, nil
	}
	return f.stream(ctx, db)
}

func (f *follower) begin(ctx context.Context, db *database) (err error) {
	if err := checkSchema(ctx, db); err != nil {
		return err
	}
	if f.store.conn.cluster.sharded.Load() {
		// The shard that has meta may be idle, and its time older than the others' latest messages.
		if _, err := (list{[]store.Place{{Collection: db.messages.Name()}}, storedAt}).latest(ctx, db, bson.D{}, 1); err != nil {
			return err
		}
	}
	start := mongo.SessionFromContext(ctx).OperationTime()
	if start == nil {
		return store.Permanent(errors.New(standaloneWarning))
	}
	start = new(*start)
	f.messages, err = f.store.messageList(ctx, f.query.Tenant)
	if err != nil {
		return err
	}
	if f.query.Limit > 0 {
		f.latest, err = f.messages.latest(ctx, db, f.messages.filter(f.query, ""), f.query.Limit)
	} else {
		f.rest = f.query
		f.rest.Until, err = f.messages.end(ctx, db, f.query.Until)
	}
	if err == nil {
		f.start, f.known = start, *start
	}
	return err
}

// end returns a time just after the newest document, or until if that is earlier.
func (l list) end(ctx context.Context, db *database, until time.Time) (time.Time, error) {
	newest, err := l.latest(ctx, db, bson.D{}, 1)
	var end time.Time
	if len(newest) > 0 {
		end = newest[0].at
	}
	end = end.Add(time.Millisecond)
	if until.IsZero() || end.Before(until) {
		return end, err
	}
	return until, err
}

func (f *follower) list(ctx context.Context, db *database) error {
	visit := func(document bson.Raw) error {
		key := keyOf(document)
		if done := slices.IndexFunc(f.latest, func(r reference) bool { return r.key == key }); done >= 0 {
			f.latest = f.latest[done+1:]
		}
		f.rest.Since, _ = document.Lookup(storedAt).TimeOK()
		if !f.seen.add(key) {
			return nil
		}
		return f.visit(document)
	}
	if f.query.Limit > 0 {
		return fetch(ctx, db, f.latest, visit)
	}
	return f.messages.all(ctx, db, f.messages.filter(f.rest, ""), oldestFirst, visit)
}

// recentKeys remembers at least the last overlapKeys keys, and at most twice as many.
type recentKeys struct{ newer, older map[store.Key]bool }

// add reports whether the key is new.
func (r *recentKeys) add(key store.Key) bool {
	if r.newer[key] || r.older[key] {
		return false
	}
	if r.newer == nil || len(r.newer) == overlapKeys {
		r.newer, r.older = make(map[store.Key]bool), r.newer
	}
	r.newer[key] = true
	return true
}

// remove reports whether the key was there.
func (r *recentKeys) remove(key store.Key) bool {
	known := r.newer[key] || r.older[key]
	delete(r.newer, key)
	delete(r.older, key)
	return known
}
