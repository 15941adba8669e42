package mongo

import (
	"context"
	"errors"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/internal/group"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// errReplaced means that a place has been dropped or renamed. Another collection may have taken its name, with
// messages that were never inserted under it.
var errReplaced = errors.New("a collection of messages has been replaced")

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
	batchSize   int32
}

func (s *groupSource) feeds(places []store.Place, query group.Query) (feeds []*groupFeed) {
	byDatabase := map[string]*groupFeed{}
	for _, place := range places {
		f := byDatabase[place.Database]
		if f == nil {
			f = &groupFeed{db: s.holding(place), query: query}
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
	// Only the stream of one collection ends when that is replaced.
	isPlace := doc("$in", f.collections)
	inserts, renames := append(wanted, doc("ns.coll", isPlace)...), append(doc("operationType", "rename"), doc("to.coll", isPlace)...)
	return f.db.Watch(ctx, mongo.Pipeline{doc("$match", doc("$or", bson.A{inserts, renames}))}, from)
}

// read delivers each answer of the server, also an empty one, and returns only with an error.
func (f *groupFeed) read(ctx context.Context, start oplogTime, deliver func([]streamEvent, oplogTime)) error {
	var stream *mongo.ChangeStream
	err := f.db.search(ctx, func(ctx context.Context) (err error) {
		stream, err = f.open(ctx, start)
		return err
	})
	if err != nil {
		return err
	}
	defer release(ctx, stream.Close)
	for ctx.Err() == nil {
		var events []streamEvent
		err := f.db.search(ctx, func(ctx context.Context) (err error) {
			events, err = nextEvents(ctx, stream)
			return err
		})
		reached := start
		if token := stream.ResumeToken(); err == nil && token != nil {
			reached, err = tokenTime(token)
		}
		if err != nil {
			return err
		}
		deliver(events, reached)
	}
	return ctx.Err()
}

func nextEvents(ctx context.Context, stream *mongo.ChangeStream) (events []streamEvent, _ error) {
	for more := stream.TryNext(ctx); more; more = stream.RemainingBatchLength() > 0 && stream.TryNext(ctx) {
		document, isInsert := stream.Current.Lookup("fullDocument").DocumentOK()
		if !isInsert {
			return nil, errReplaced
		}
		seconds, count, _ := stream.Current.Lookup("clusterTime").TimestampOK()
		events = slices.Grow(events, 1+stream.RemainingBatchLength())
		events = append(events, streamEvent{oplogTimeOf(bson.Timestamp{T: seconds, I: count}), storedIn(document)})
	}
	if stream.Err() == nil && stream.ID() == 0 {
		return nil, errReplaced
	}
	return events, stream.Err()
}
