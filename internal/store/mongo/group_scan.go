package mongo

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"golang.org/x/sync/errgroup"

	"github.com/holdfast-mqtt/holdfast/internal/group"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// A round is what a group's reader emits at once.
const (
	roundMessages = 8000
	roundBytes    = 4 << 20
)

type emitFunc = func([]group.Stored, group.Position) error

// shareOfRound keeps the memory of many cursors to about that of one.
func shareOfRound(cursors int) int32 {
	const least = 20
	return int32(max(least, roundMessages/cursors))
}

// scanStart is a time of storing before which a position has read everything.
func (s *groupSource) scanStart(ctx context.Context, places []store.Place, at group.Position) (time.Time, error) {
	from := at.Through.Add(-store.LateWrites)
	// A restore brings messages back with their old times, so only a scan of everything finds those that were not read.
	var restored restoreStamp
	if err := readMeta(ctx, s.db, restoredRecord, &restored); err != nil || restored.At.After(from) {
		return time.Time{}, err
	}
	oldest, err := s.oldestUnknown(ctx, places, at)
	if !oldest.IsZero() && oldest.Before(from) {
		return oldest, err
	}
	return from, err
}

// planScan emits a position that scans for what follows one from which the oplog cannot go on. The oplog has all
// that the scan does not see.
func (s *groupSource) planScan(ctx context.Context, query group.Query, at group.Position, emit emitFunc) error {
	places, start, err := s.places(ctx, query.Selection)
	if err != nil {
		return err
	}
	from, err := s.scanStart(ctx, places, at)
	if err != nil {
		return err
	}
	bounds := []time.Time{from, query.Floor, query.Since.Add(-store.LateWrites)}
	plan := group.Position{Through: slices.MaxFunc(bounds, time.Time.Compare), Next: uint64(start + 1), Places: checksums(places)}
	// The scan ends at the newest message of now. It would otherwise chase the workers, and the oplog repeat all that.
	plan.ScanUntil = plan.Through.Add(time.Millisecond)
	err = s.after(ctx, start, func(ctx context.Context) error {
		for _, place := range places {
			newest, err := s.endOf(ctx, place, newestFirst)
			if err != nil {
				return err
			}
			if !newest.Before(plan.ScanUntil) {
				plan.ScanUntil = newest.Add(time.Millisecond)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return emit(nil, plan)
}

// after runs reads that see all that was written up to a time of the oplog.
func (s *groupSource) after(ctx context.Context, start oplogTime, read func(context.Context) error) error {
	return s.db.explain(s.db.Client().UseSession(ctx, func(ctx context.Context) error {
		if err := mongo.SessionFromContext(ctx).AdvanceOperationTime(start.timestamp()); err != nil {
			return err
		}
		return read(ctx)
	}))
}

// endOf returns the storedAt of a place's first message in an order, or zero.
func (s *groupSource) endOf(ctx context.Context, place store.Place, order int) (_ time.Time, err error) {
	var first struct {
		At time.Time `bson:"storedAt"`
	}
	db := s.holding(place)
	err = db.call(ctx, func(ctx context.Context) error {
		sorted := options.FindOne().SetSort(doc(storedAt, order)).SetProjection(doc(storedAt, 1))
		return orNone(db.Collection(place.Collection).FindOne(ctx, doc(storedAt, doc("$type", "date")), sorted).Decode(&first))
	})
	return first.At, err
}

// scan merges the places by storedAt. It resumes at the millisecond that it had come to.
func (s *groupSource) scan(ctx context.Context, query group.Query, at group.Position, emit emitFunc) error {
	places, _, err := s.places(ctx, query.Selection)
	if err != nil {
		return err
	}
	filter := append(selecting(query, ""), doc(storedAt, append(doc("$gte", at.Through), doc("$lt", at.ScanUntil)...))...)
	return s.after(ctx, oplogTime(at.Next-1), func(reading context.Context) error {
		var cursors []*scanCursor
		for _, place := range places {
			c := &scanCursor{db: s.holding(place)}
			if err := c.open(reading, place, filter, shareOfRound(len(places))); err != nil {
				return err
			}
			defer release(reading, c.cursor.Close)
			cursors = append(cursors, c)
		}
		return emitRounds(reading, cursors, at, emit)
	})
}

// emitRounds reads each round while the one before it is emitted.
func emitRounds(ctx context.Context, cursors []*scanCursor, at group.Position, emit emitFunc) error {
	round, err := mergeRound(ctx, cursors, nil)
	var next []group.Stored
	for err == nil && len(round) > 0 {
		var reading errgroup.Group
		reading.Go(func() (err error) {
			next, err = mergeRound(ctx, cursors, next[:0])
			return err
		})
		at.Through = round[len(round)-1].StoredAt
		err = errors.Join(emit(round, at), reading.Wait())
		round, next = next, round
	}
	if err != nil {
		return err
	}
	return emit(nil, oplogTime(at.Next).position())
}

// scanCursor is one place's messages, with the next one at hand.
type scanCursor struct {
	db      groupDatabase
	cursor  *mongo.Cursor
	next    group.Stored
	hasNext bool
}

func (c *scanCursor) open(ctx context.Context, place store.Place, filter bson.D, batchSize int32) error {
	err := c.db.search(ctx, func(ctx context.Context) (err error) {
		c.cursor, err = c.db.Collection(place.Collection).Find(ctx, filter, options.Find().SetSort(doc(storedAt, oldestFirst)).SetBatchSize(batchSize))
		return err
	})
	if err != nil {
		return err
	}
	return c.advance(ctx)
}

func (c *scanCursor) advance(ctx context.Context) error {
	if c.cursor.RemainingBatchLength() > 0 {
		return c.read(ctx)
	}
	return c.db.search(ctx, c.read)
}

func (c *scanCursor) read(ctx context.Context) error {
	c.hasNext = c.cursor.Next(ctx)
	if c.hasNext {
		c.next = storedIn(c.cursor.Current)
	}
	return c.cursor.Err()
}

// mergeRound appends to an empty round.
func mergeRound(ctx context.Context, cursors []*scanCursor, round []group.Stored) ([]group.Stored, error) {
	for bytes := 0; len(round) < roundMessages && bytes < roundBytes; {
		var oldest *scanCursor
		for _, c := range cursors {
			if c.hasNext && (oldest == nil || c.next.StoredAt.Before(oldest.next.StoredAt)) {
				oldest = c
			}
		}
		if oldest == nil {
			break
		}
		round, bytes = append(round, oldest.next), bytes+len(oldest.cursor.Current)
		if err := oldest.advance(ctx); err != nil {
			return nil, err
		}
	}
	return round, nil
}
