package mongo

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	// overlapKeys bounds the listed keys that a follower remembers. It far exceeds what the workers
	// can store between the start of the stream and the end of the list.
	overlapKeys = 200_000
	// streamSilence is how long the server may leave a change stream without any answer.
	streamSilence = 30 * time.Second
)

// follower lists what is stored and then reads a change stream. The stream starts before the list
// is read, so nothing falls between them, and what is in both is known by its key.
type follower struct {
	query store.Query
	visit func(bson.Raw) error

	start *bson.Timestamp
	// latest are the keys to list under a limit.
	latest []store.Key
	// rest is what remains to list without one. It ends at the newest message as of the start, so
	// that the list's overlap with the stream stays small however slowly it is read.
	rest    store.Query
	listed  bool
	seen    recentKeys
	resumed bson.Raw
}

// Follow implements store.Reader. A database that is away at the start is an error.
func (s *Store) Follow(ctx context.Context, query store.Query, visit func(store.Message) error) error {
	if err := query.Check(); err != nil {
		return err
	}
	var stopped error
	f := &follower{query: query, visit: decoding((*record).message, func(m store.Message) error {
		stopped = visit(m)
		return stopped
	})}
	for {
		err := s.scan(ctx, f.run)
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
	start := mongo.SessionFromContext(ctx).OperationTime()
	if start == nil {
		return store.Permanent(errors.New(standaloneWarning))
	}
	if f.query.Limit > 0 {
		f.latest, err = messageList.keys(ctx, db, messageList.filter(f.query, ""), newestFirst, f.query.Limit)
		slices.Reverse(f.latest)
	} else {
		f.rest = f.query
		f.rest.Until, err = endOfList(ctx, db, f.query.Until)
	}
	if err == nil {
		f.start = new(*start)
	}
	return err
}

func endOfList(ctx context.Context, db *database, until time.Time) (time.Time, error) {
	var newest record
	last := options.FindOne().SetSort(doc(messageList.time, newestFirst)).SetProjection(doc(messageList.time, 1))
	if err := orNone(db.messages.FindOne(ctx, bson.D{}, last).Decode(&newest)); err != nil {
		return until, err
	}
	if end := newest.StoredAt.Add(time.Millisecond); until.IsZero() || end.Before(until) {
		return end, nil
	}
	return until, nil
}

func (f *follower) list(ctx context.Context, db *database) error {
	visit := func(document bson.Raw) error {
		key := keyOf(document)
		if done := slices.Index(f.latest, key); done >= 0 {
			f.latest = f.latest[done+1:]
		}
		f.rest.Since, _ = document.Lookup(messageList.time).TimeOK()
		if !f.seen.add(key) {
			return nil
		}
		return f.visit(document)
	}
	if f.query.Limit > 0 {
		return messageList.fetch(ctx, db, f.latest, visit)
	}
	return messageList.each(ctx, db, messageList.filter(f.rest, ""), 0, visit)
}

func (f *follower) stream(ctx context.Context, db *database) error {
	from := options.ChangeStream().SetStartAtOperationTime(&bson.Timestamp{T: f.start.T, I: f.start.I + 1})
	if f.resumed != nil {
		from = options.ChangeStream().SetStartAfter(f.resumed)
	}
	inserts := append(doc("operationType", "insert"), messageList.filter(f.query, "fullDocument.")...)
	call, cancel := context.WithTimeout(ctx, streamSilence)
	defer cancel()
	stream, err := db.messages.Watch(call, mongo.Pipeline{doc("$match", inserts)}, from)
	if err != nil {
		return err
	}
	defer release(ctx, stream.Close)
	for {
		call, cancel := context.WithTimeout(ctx, streamSilence)
		arrived := stream.TryNext(call)
		cancel()
		if err := stream.Err(); err != nil {
			return err
		}
		if arrived {
			if document, ok := stream.Current.Lookup("fullDocument").DocumentOK(); ok && !f.seen.remove(keyOf(document)) {
				if err := f.visit(document); err != nil {
					return err
				}
			}
		}
		if token := stream.ResumeToken(); token != nil {
			f.resumed = slices.Clone(token)
		}
		if !arrived && stream.ID() == 0 {
			return nil // the collection was dropped, and the next stream starts after that
		}
	}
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
