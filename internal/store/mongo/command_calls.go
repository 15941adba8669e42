package mongo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

var (
	commandsPlace       = store.Place{Collection: store.CommandsCollection}
	devicesPlace        = store.Place{Collection: store.DevicesCollection}
	commandRecordsPlace = store.Place{Collection: store.CommandRecordsCollection}
)

// layoutInterval is how soon a writer puts back the indexes of a database that was dropped.
const layoutInterval = 5 * time.Second

// caller runs calls on a database, and needs no right to the collections of messages.
type caller interface {
	// brief gives the call a deadline that suits so many bytes.
	brief(ctx context.Context, bytes int, call step) error
	// scan is for a call that can rightly take long.
	scan(ctx context.Context, call func(context.Context, *database) error) error
}

// brief implements caller.
func (c *connection) brief(ctx context.Context, bytes int, call step) error {
	return c.scan(ctx, func(ctx context.Context, db *database) error {
		return c.primary.during(ctx, func(ctx context.Context) error { return db.timed(ctx, bytes, call) })
	})
}

// commandCalls runs the calls on commands and devices. Their collections are no part of the set-up: they are made
// at the first write, so that an installation without commands has none, and needs no right to them.
type commandCalls struct {
	caller    caller
	laidOutAt atomic.Pointer[time.Time]
}

// call is for a short read, and for a write that adds no document.
func (c *commandCalls) call(ctx context.Context, call step) error {
	return c.caller.brief(ctx, 0, namingRights(call))
}

func (c *commandCalls) scan(ctx context.Context, call step) error {
	return c.caller.scan(ctx, namingRights(call))
}

// add is for a write of about so many bytes that may create its collection.
func (c *commandCalls) add(ctx context.Context, bytes int, call step) error {
	if err := c.layOut(ctx); err != nil {
		return err
	}
	return c.caller.brief(ctx, bytes, namingRights(call))
}

func namingRights(call step) step {
	return func(ctx context.Context, db *database) error {
		err := call(ctx, db)
		if isDenied(err) {
			return store.Permanent(fmt.Errorf("%w (%s)", store.ErrCommandsHidden, deniedAction(err)))
		}
		return err
	}
}

func inTransaction(ctx context.Context) bool {
	session := mongo.SessionFromContext(ctx)
	return session != nil && session.TransactionRunning()
}

func outsideTransaction(ctx context.Context) context.Context {
	return mongo.NewSessionContext(ctx, nil)
}

// layOut leaves the indexes to dispatch where the caller cannot make them.
func (c *commandCalls) layOut(ctx context.Context) error {
	last := c.laidOutAt.Load()
	if inTransaction(ctx) || last != nil && time.Since(*last) < layoutInterval {
		return nil
	}
	if err := c.call(ctx, refuseTenantsCollection); err != nil {
		return err
	}
	for _, place := range []store.Place{commandsPlace, devicesPlace} {
		if err := c.call(ctx, ensureCommandIndexes(place)); err != nil && !errors.Is(err, store.ErrCommandsHidden) {
			return err
		}
	}
	c.laidOutAt.Store(new(time.Now()))
	return nil
}

// refuseTenantsCollection keeps commands and devices out of a tenant's own collection of that name.
func refuseTenantsCollection(ctx context.Context, db *database) error {
	var places store.Places
	if err := orNone(db.meta.FindOne(ctx, doc("_id", "places")).Decode(&places)); err != nil {
		return err
	}
	for tenant, home := range places.Tenants {
		for _, place := range []store.Place{commandsPlace, devicesPlace} {
			if slices.Contains(home.All(), place) {
				return store.Permanent(fmt.Errorf(`commands need the collection %s, which has the messages of tenant %s; give the tenant another, and run "holdfast tenants switch %[2]s", or turn commands off`, place, tenant))
			}
		}
	}
	return nil
}

func ascending(fields ...string) (keys bson.D) {
	for _, field := range fields {
		keys = append(keys, bson.E{Key: field, Value: 1})
	}
	return keys
}

func having(fields ...string) (filter bson.D) {
	for _, field := range fields {
		filter = append(filter, bson.E{Key: field, Value: doc("$exists", true)})
	}
	return filter
}

func partialIndex(only bson.D, fields ...string) mongo.IndexModel {
	return mongo.IndexModel{Keys: ascending(fields...), Options: options.Index().SetPartialFilterExpression(only)}
}

func commandIndexes(place store.Place) []mongo.IndexModel {
	if place == devicesPlace {
		return []mongo.IndexModel{{Keys: ascending("tenant", "name")}, partialIndex(having("runs"), "runs")}
	}
	return []mongo.IndexModel{
		{Keys: ascending(receivedNanos, "_id")},
		{Keys: ascending("tenant", "device", receivedNanos, "_id")},
		{Keys: ascending("id")},
		partialIndex(having(waitsFor), waitsFor, receivedNanos, "_id"),
		partialIndex(having(sentTo), sentTo, receivedNanos, "_id"),
		partialIndex(having("key", waitsFor), "key", waitsFor),
		partialIndex(having(unseen), unseen),
		partialIndex(doc("state", store.CommandPending), "expiresAt"),
		partialIndex(having("finishedAt"), "finishedAt"),
	}
}

func ensureCommandIndexes(place store.Place) step {
	return func(ctx context.Context, db *database) error {
		indexes := db.at(place).Indexes()
		existing, err := indexes.ListSpecifications(ctx)
		if err != nil {
			return err
		}
		// An operator's index on the same keys serves as well, whatever its name.
		missing := slices.DeleteFunc(commandIndexes(place), func(index mongo.IndexModel) bool {
			return slices.ContainsFunc(existing, func(spec mongo.IndexSpecification) bool { return hasKeys(spec, index) })
		})
		if len(missing) > 0 {
			_, err = indexes.CreateMany(ctx, missing)
		}
		return err
	}
}

func hasKeys(spec mongo.IndexSpecification, index mongo.IndexModel) bool {
	elements, _ := spec.KeysDocument.Elements() // the server has checked the framing
	keys, _ := index.Keys.(bson.D)
	return slices.EqualFunc(elements, keys, func(element bson.RawElement, key bson.E) bool { return element.Key() == key.Key })
}

// takenIDs returns the indexes of the writes that found their _id taken, or else why the result cannot be trusted.
func takenIDs(err error) (indexes []int, _ error) {
	result, ok := errors.AsType[mongo.BulkWriteException](err)
	// Even a duplicate counts only once its original has reached a majority.
	if !ok || result.WriteConcernError != nil {
		return nil, err
	}
	for _, failure := range result.WriteErrors {
		switch {
		case failure.Code == codeDuplicateKey && onPrimaryKey(failure.WriteError):
			indexes = append(indexes, failure.Index)
		case blamesContent(failure.Code):
			return nil, refusal(failure.Message)
		default:
			return nil, err
		}
	}
	return indexes, nil
}

// decodeAll reads the whole answer of a find or an aggregation.
func decodeAll[T any](ctx context.Context, cursor *mongo.Cursor, err error) (all []T, _ error) {
	if err != nil {
		return nil, err
	}
	defer release(ctx, cursor.Close)
	for cursor.Next(ctx) {
		value, err := decodeAs[T](cursor.Current)
		if err != nil {
			return nil, err
		}
		all = append(all, value)
	}
	return all, cursor.Err()
}

// wholeBatch spares a short query its second call, which the server's first batch of 101 would need.
const wholeBatch = 10000

func findAll[T any](ctx context.Context, c *mongo.Collection, filter bson.D, o *options.FindOptionsBuilder) ([]T, error) {
	cursor, err := c.Find(ctx, filter, o.SetBatchSize(wholeBatch))
	return decodeAll[T](ctx, cursor, err)
}

func aggregateAll[T any](ctx context.Context, c *mongo.Collection, stages ...bson.D) ([]T, error) {
	cursor, err := c.Aggregate(ctx, stages, options.Aggregate().SetBatchSize(wholeBatch))
	return decodeAll[T](ctx, cursor, err)
}

// revisions are a document's last two.
type revisions struct {
	ID       string `bson:"_id"`
	Revision string `bson:"revision"`
	Previous string `bson:"previousRevision"`
}

// revisionsOf has no entry for an _id that the collection lacks.
func revisionsOf(ctx context.Context, c *mongo.Collection, ids []string) (map[string]revisions, error) {
	found, err := findAll[revisions](ctx, c, withIDs(ids), options.Find().SetProjection(ascending("revision", "previousRevision")))
	byID := make(map[string]revisions, len(found))
	for _, r := range found {
		byID[r.ID] = r
	}
	return byID, err
}

func withIDs(ids []string) bson.D { return doc("_id", doc("$in", ids)) }

func (c *commandCalls) remove(ctx context.Context, from store.Place, ids []string) (removed int, err error) {
	if len(ids) == 0 {
		return 0, nil
	}
	err = c.call(ctx, func(ctx context.Context, db *database) error {
		result, err := db.at(from).DeleteMany(ctx, withIDs(ids))
		if err == nil {
			removed = int(result.DeletedCount)
		}
		return err
	})
	return removed, err
}
