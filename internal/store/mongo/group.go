package mongo

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/topology"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/group"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// The collections of groups' state. The colon keeps their names apart from the user's and the tenants'.
const (
	groupRecords    = "holdfast:groups"
	groupQueue      = "holdfast:queue"
	groupMarks      = "holdfast:marks"
	groupClaims     = "holdfast:keys"
	groupClaimLists = "holdfast:keylists"
	groupSetAside   = "holdfast:setaside"
)

// groupCallTimeout frees an instance from a connection that hangs.
const groupCallTimeout = 30 * time.Second

// groupBackend implements group.Backend, over a client that may be a user's own.
type groupBackend struct {
	*groupSource
	groupRecordStore
	*groupClaimStore
	groupQueueStore
	*groupMarkStore
	groupEntryStore
	id    store.GroupID
	state groupDatabase
}

// NewGroupBackend does not reach the server. Both databases must be of one client.
func NewGroupBackend(name string, source, state *mongo.Database) group.Backend {
	id := store.GroupID{Name: name, State: state.Name()}
	if id.State == source.Name() {
		id.State = ""
	}
	own := openGroupDatabase(state.Client(), state.Name(), "readWrite")
	return &groupBackend{
		groupSource:      newGroupSource(id, openGroupDatabase(source.Client(), source.Name(), "read")),
		groupRecordStore: groupRecordStore{own, name},
		groupClaimStore:  &groupClaimStore{db: own},
		groupQueueStore:  groupQueueStore{own},
		groupMarkStore:   &groupMarkStore{db: own, name: name},
		groupEntryStore:  groupEntryStore{own},
		id:               id,
		state:            own,
	}
}

// OpenGroup returns a backend over the store's own client. It waits for a host name that cannot be looked up yet.
func (s *Store) OpenGroup(ctx context.Context, id store.GroupID) (group.Backend, error) {
	for err := s.conn.connectLate(ctx); err != nil; err = s.conn.connectLate(ctx) {
		if store.IsPermanent(err) || !store.Sleep(ctx, time.Second) {
			return nil, err
		}
	}
	source := s.conn.db.Load().Database
	if id.State == "" || id.State == source.Name() {
		return NewGroupBackend(id.Name, source, source), nil
	}
	if err := config.CheckDatabaseName(id.State); err != nil {
		return nil, fmt.Errorf("the group's state cannot be in %.80q: %w", id.State, err)
	}
	return NewGroupBackend(id.Name, source, source.Client().Database(id.State)), nil
}

func (b *groupBackend) ID() store.GroupID { return b.id }

// Prepare creates the collections. A transaction cannot do that on shards, and it would delay the first messages.
func (b *groupBackend) Prepare(ctx context.Context, selection store.Selection) error {
	if err := b.state.call(ctx, b.refuseStandalone); err != nil {
		return err
	}
	if err := b.check(ctx, selection); err != nil {
		return err
	}
	keys := func(names ...string) (d bson.D) {
		for _, name := range names {
			d = append(d, doc(name, 1)...)
		}
		return d
	}
	indexes := map[string][]mongo.IndexModel{
		// Every collection has this index, so asking for it only creates the collection. A clustered one would be
		// quicker to write, but answers a list of keys by scanning all between the least and the greatest.
		groupMarks:      {{Keys: keys("_id")}},
		groupClaims:     {{Keys: keys("_id")}},
		groupClaimLists: {{Keys: keys("_id")}},
		groupQueue:      {{Keys: keys("_id")}},
		groupSetAside:   {{Keys: keys("scope", "at")}, {Keys: keys("scope", "due", "at")}, {Keys: keys("scope", "key")}},
	}
	for collection, models := range indexes {
		err := b.state.call(ctx, func(ctx context.Context) error {
			_, err := b.state.Collection(collection).Indexes().CreateMany(ctx, models)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *groupBackend) refuseStandalone(ctx context.Context) error {
	var hello struct {
		Set         string `bson:"setName"`
		Kind        string `bson:"msg"`
		Uninitiated bool   `bson:"isreplicaset"`
	}
	err := b.state.RunCommand(ctx, doc("hello", 1)).Decode(&hello)
	if err == nil && hello.Set == "" && hello.Kind != "isdbgrid" && !hello.Uninitiated {
		return store.Permanent(errors.New("MongoDB is a standalone server, and a processor needs its change streams and transactions; start mongod with --replSet rs0, and run rs.initiate() once"))
	}
	return err
}

// groupDatabase is a database with the settings that a group needs, whatever those of its client are.
type groupDatabase struct {
	*mongo.Database
	// role is the one that the group's user needs on it.
	role string
}

func openGroupDatabase(client *mongo.Client, name, role string) groupDatabase {
	settings := options.Database().SetReadPreference(readpref.Primary()).SetReadConcern(readconcern.Majority()).SetWriteConcern(durable()).
		SetRegistry(bson.NewRegistry()).SetBSONOptions(&options.BSONOptions{})
	return groupDatabase{client.Database(name, settings), role}
}

// call gives a call a deadline, and explains its error.
func (db groupDatabase) call(ctx context.Context, call func(context.Context) error) error {
	return db.within(ctx, groupCallTimeout, call)
}

// search is call for a read that may pass over a great deal before it finds anything, and answers only then.
func (db groupDatabase) search(ctx context.Context, call func(context.Context) error) error {
	return db.within(ctx, longestSearch, call)
}

func (db groupDatabase) within(ctx context.Context, limit time.Duration, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return db.explain(call(ctx))
}

func (db groupDatabase) explain(err error) error {
	selection, isAway := errors.AsType[topology.ServerSelectionError](err)
	switch {
	case err == nil || store.IsPermanent(err):
		return err
	case errors.Is(err, mongo.ErrClientDisconnected):
		return store.Permanent(errors.New("the MongoDB client is disconnected; end the processor first, and disconnect after it has returned"))
	case isAway && !errors.Is(err, context.Canceled):
		return fmt.Errorf("cannot reach MongoDB: %s", strings.ReplaceAll(whyNoPrimary(selection.Desc), "store.url", "the URL"))
	case isRefusedLogin(err):
		return store.Permanent(errors.New("MongoDB refused the login; check the user name and the password in the URL, and add authSource=admin if the user was created in the database admin"))
	case isDenied(err):
		return store.Permanent(fmt.Errorf("the MongoDB user lacks a privilege (%s); log in as a user with the role %s on the database %s", deniedAction(err), db.role, db.Name()))
	}
	return err
}

// all decodes the documents of a cursor that was just opened.
func all[T any](ctx context.Context, cursor *mongo.Cursor, err error) (rows []T, _ error) {
	if err != nil {
		return nil, err
	}
	err = cursor.All(ctx, &rows)
	return rows, err
}

// firstBatch is all for as many documents as fit into the server's first answer, which has 16 MiB at most.
func firstBatch[T any](ctx context.Context, cursor *mongo.Cursor, err error) (rows []T, _ error) {
	if err != nil {
		return nil, err
	}
	defer release(ctx, cursor.Close)
	for cursor.RemainingBatchLength() > 0 && cursor.Next(ctx) {
		var row T
		if err := cursor.Decode(&row); err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	return rows, cursor.Err()
}

// changeSome changes the first documents that match, so that other writes go on between the steps. It counts them.
func (db groupDatabase) changeSome(ctx context.Context, collection string, filter bson.D, order *options.FindOptionsBuilder,
	change func(ctx context.Context, chosen bson.D) error,
) (changed int, err error) {
	err = db.call(ctx, func(ctx context.Context) error {
		cursor, err := db.Collection(collection).Find(ctx, filter, order.SetProjection(doc("_id", 1)).SetLimit(group.EntriesInStep).SetBatchSize(group.EntriesInStep))
		rows, err := all[bson.Raw](ctx, cursor, err)
		if len(rows) == 0 {
			return err
		}
		ids := make([]bson.RawValue, len(rows))
		for i, row := range rows {
			ids[i] = row.Lookup("_id")
		}
		changed = len(ids)
		return change(ctx, doc("$and", bson.A{doc("_id", doc("$in", ids)), filter}))
	})
	return changed, err
}

func (db groupDatabase) deleteSome(ctx context.Context, collection string, filter bson.D, order *options.FindOptionsBuilder) (int, error) {
	return db.changeSome(ctx, collection, filter, order, func(ctx context.Context, chosen bson.D) error {
		_, err := db.Collection(collection).DeleteMany(ctx, chosen)
		return err
	})
}
