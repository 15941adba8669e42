package mongo

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const standaloneWarning = `MongoDB is a standalone server: nothing takes over when it dies, its disk holds the only copy, and neither "messages --follow" nor change streams work; start mongod with --replSet rs0 and run rs.initiate() once, on three servers in production`

// Check implements store.Checker.
func (s *Store) Check(ctx context.Context) error { return s.conn.write(ctx, 0, checkSchema) }

// inspect is the part of the set-up that a reader needs and may do.
func (c *connection) inspect(ctx context.Context, db *database) error {
	var hello struct {
		Set     string   `bson:"setName"`
		Kind    string   `bson:"msg"`
		Members []string `bson:"hosts"`
		// Uninitiated marks a member that waits for rs.initiate().
		Uninitiated bool `bson:"isreplicaset"`
	}
	if err := db.RunCommand(ctx, doc("hello", 1)).Decode(&hello); err != nil {
		return err
	}
	switch {
	case hello.Uninitiated:
		return errors.New("MongoDB's replica set is not initiated; run rs.initiate() on one of its members")
	case hello.Kind == "isdbgrid":
		c.cluster.sharded.Store(true)
		if err := c.cluster.checkShardKeys(ctx, db.messages, db.failed, db.inbox); err != nil {
			return err
		}
	case hello.Set == "":
		c.warnings.add(standaloneWarning)
	case c.direct.Load() && len(hello.Members) > 1:
		c.warnings.add(directWarning)
	}
	return checkSchema(ctx, db)
}

func checkSchema(ctx context.Context, db *database) error {
	version, err := schemaVersion(ctx, db)
	return cmp.Or(err, store.CheckSchema(version))
}

// setUp is safe to interrupt, and to run in several processes at once. Each step has its own
// deadline, for a slow server would never get through some thirty calls within one.
func (c *connection) setUp(ctx context.Context, db *database) error {
	if err := db.inTurn(ctx, ping, c.versions.check, c.inspect, c.guard.refuseUnfit(metaPlace), recordSchema); err != nil {
		return err
	}
	if err := store.Migrate(ctx, schema{db}, migrations[:]); err != nil {
		return err
	}
	var steps []step
	for _, place := range sharedPlaces() {
		steps = append(steps, c.guard.refuseUnfit(place))
		steps = append(steps, c.cluster.layOut(db, place)...)
	}
	for _, collection := range []*mongo.Collection{db.inbox, db.messages, db.failed, db.workers, db.canaries, db.meta, db.subscriptions} {
		steps = append(steps, tryPrivileges(collection.Clone(quick()), collection != db.messages))
	}
	return db.inTurn(ctx, append(steps, c.guard.probe)...)
}

// ping has the driver find a server, by a command that every version knows.
func ping(ctx context.Context, db *database) error { return db.Client().Ping(ctx, nil) }

func (db *database) inTurn(ctx context.Context, steps ...step) error {
	for _, step := range steps {
		if err := db.timed(ctx, 0, step); err != nil {
			return err
		}
	}
	return nil
}

type step func(context.Context, *database) error

// recordSchema writes the version, and waits until a read by majority shows it. If another process has
// just written it, the upsert changes nothing and returns before a majority has it.
func recordSchema(ctx context.Context, db *database) error {
	_, err := db.meta.UpdateByID(ctx, "schema", doc("$setOnInsert", doc("version", store.SchemaVersion)), options.UpdateOne().SetUpsert(true))
	if err != nil {
		return err
	}
	const pause = 10 * time.Millisecond
	for waiting := true; waiting; waiting = store.Sleep(ctx, pause) {
		err := db.meta.FindOne(ctx, doc("_id", "schema")).Err()
		if !errors.Is(err, mongo.ErrNoDocuments) {
			return err
		}
	}
	return ctx.Err()
}

// holdsMessages is false for the small collections, and for those that test a backup.
func holdsMessages(place store.Place) bool {
	return place != metaPlace && place != subscriptionsPlace && !isOptional(place) && !strings.HasPrefix(place.Collection, scratchPrefix)
}

// layOut returns the steps that create a collection with its indexes and its shard key.
func (c *cluster) layOut(db *database, place store.Place) []step {
	collection := db.at(place)
	switch {
	case !holdsMessages(place):
		return nil
	case place == inboxPlace:
		return []step{ensureIndex(collection, inboxIndex()), ensureIndex(collection, backlogIndex()), c.shardCollection(collection)}
	case place == failedPlace:
		return []step{ensureIndex(collection, doc("failedAt", 1)), c.shardCollection(collection)}
	}
	return []step{ensureIndex(collection, doc(storedAt, 1)), c.shardCollection(collection)}
}

func ensureIndex(collection *mongo.Collection, keys bson.D) step {
	return func(ctx context.Context, _ *database) error {
		// An operator's index on the same keys serves as well, whatever its name.
		_, err := collection.Indexes().CreateOne(ctx, mongo.IndexModel{Keys: keys})
		if hasCode(err, codeIndexOptionsConflict) {
			return nil
		}
		return err
	}
}

// tryPrivileges makes each kind of call in a form that changes nothing, so that a missing privilege
// shows at start-up and not at the first bad message.
func tryPrivileges(c *mongo.Collection, updated bool) step {
	none := doc("_id", false)
	return func(ctx context.Context, _ *database) error {
		// The server checks the privilege first, and then refuses an array as an _id.
		_, insertErr := c.InsertOne(ctx, doc("_id", bson.A{}))
		_, findErr := c.CountDocuments(ctx, none)
		_, removeErr := c.DeleteOne(ctx, none)
		var updateErr error
		if updated {
			_, updateErr = c.UpdateOne(ctx, none, doc("$unset", doc("none", 1)))
		}
		if _, refused := errors.AsType[mongo.WriteException](insertErr); refused && !hasCode(insertErr, codeUnauthorized, codeAtlas) {
			insertErr = nil
		}
		return cmp.Or(insertErr, findErr, removeErr, updateErr)
	}
}

// doc returns a document of one field.
func doc[T any](key string, value T) bson.D { return bson.D{{Key: key, Value: value}} }
