package mongo

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/internal/group"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// oplogTime is a bson.Timestamp as one number: seconds, and then a count.
type oplogTime uint64

func oplogTimeOf(t bson.Timestamp) oplogTime { return oplogTime(t.T)<<32 | oplogTime(t.I) }

func (t oplogTime) timestamp() *bson.Timestamp {
	return &bson.Timestamp{T: uint32(t >> 32), I: uint32(t)}
}

func (t oplogTime) position() group.Position {
	return group.Position{Through: time.Unix(int64(t>>32), 0).UTC(), Next: uint64(t)}
}

// tokenTime reads the time from a resume token, which nothing else tells of a stream that has no events.
// Since MongoDB 4.2, a token is hex that begins with 82 and the time.
func tokenTime(token bson.Raw) (oplogTime, error) {
	const prefix, digits = "82", 16
	text, _ := token.Lookup("_data").StringValueOK()
	if len(text) >= len(prefix)+digits && text[:len(prefix)] == prefix {
		if t, err := strconv.ParseUint(text[len(prefix):][:digits], 16, 64); err == nil {
			return oplogTime(t), nil
		}
	}
	return 0, store.Permanent(fmt.Errorf("this server's change streams have tokens of an unknown form (%.80q); use MongoDB itself, in a version that this release knows", text))
}

type streamEvent struct {
	at      oplogTime
	message group.Stored
}

// groupFeed is a change stream of the places in one database. Each stream reads the whole oplog, so places share one
// where they can. One for all databases would need the right to read every database.
type groupFeed struct {
	db          groupDatabase
	collections []string
	query       group.Query
	start       oplogTime
	batchSize   int32
}

func (s *groupSource) feeds(places []store.Place, query group.Query, start oplogTime) (feeds []*groupFeed) {
	byDatabase := map[string]*groupFeed{}
	for _, place := range places {
		f := byDatabase[place.Database]
		if f == nil {
			f = &groupFeed{db: s.holding(place), query: query, start: start}
			byDatabase[place.Database], feeds = f, append(feeds, f)
		}
		f.collections = append(f.collections, place.Collection)
	}
	for _, f := range feeds {
		f.batchSize = shareOfRound(len(feeds))
	}
	return feeds
}

// open includes the events at start. Several can share a time, and those that come twice find their marks.
func (f *groupFeed) open(ctx context.Context, start oplogTime) (*mongo.ChangeStream, error) {
	wanted := append(doc("operationType", "insert"), selecting(f.query, "fullDocument.")...)
	from := options.ChangeStream().SetStartAtOperationTime(start.timestamp()).SetBatchSize(f.batchSize)
	if len(f.collections) == 1 {
		return f.db.Collection(f.collections[0]).Watch(ctx, mongo.Pipeline{doc("$match", wanted)}, from)
	}
	wanted = append(wanted, doc("ns.coll", doc("$in", f.collections))...)
	return f.db.Watch(ctx, mongo.Pipeline{doc("$match", wanted)}, from)
}

// read delivers each answer of the server, also an empty one, and returns only with an error.
func (f *groupFeed) read(ctx context.Context, deliver func([]streamEvent, oplogTime)) error {
	for start := f.start; ; {
		var stream *mongo.ChangeStream
		err := f.db.call(ctx, func(ctx context.Context) (err error) {
			stream, err = f.open(ctx, start)
			return err
		})
		if err != nil {
			return err
		}
		reached, err := f.readToTheEnd(ctx, stream, deliver)
		if err != nil {
			return err
		}
		// The collection or the database was dropped at that time, and a restore may follow.
		start = max(start, reached+1)
	}
}

func (f *groupFeed) readToTheEnd(ctx context.Context, stream *mongo.ChangeStream, deliver func([]streamEvent, oplogTime)) (reached oplogTime, _ error) {
	defer release(ctx, stream.Close)
	for isOpen := true; isOpen; isOpen = stream.ID() != 0 {
		var events []streamEvent
		err := f.db.call(ctx, func(ctx context.Context) error {
			for more := stream.TryNext(ctx); more; more = stream.RemainingBatchLength() > 0 && stream.TryNext(ctx) {
				events = slices.Grow(events, 1+stream.RemainingBatchLength())
				if document, ok := stream.Current.Lookup("fullDocument").DocumentOK(); ok {
					seconds, count, _ := stream.Current.Lookup("clusterTime").TimestampOK()
					events = append(events, streamEvent{oplogTimeOf(bson.Timestamp{T: seconds, I: count}), storedIn(document)})
				}
			}
			return stream.Err()
		})
		if token := stream.ResumeToken(); err == nil && token != nil {
			reached, err = tokenTime(token)
		}
		if err != nil {
			return 0, err
		}
		deliver(events, reached)
	}
	return reached, ctx.Err()
}
