package mongo

import (
	"context"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// backend implements store.PlaceBackend and store.PurgeBackend. Both records are documents in meta.
type backend struct{ conn *connection }

func (db *database) holding(place store.Place) *mongo.Database {
	if place.Database == "" {
		return db.Database
	}
	return db.Client().Database(place.Database)
}

func (db *database) at(place store.Place) *mongo.Collection {
	return db.holding(place).Collection(place.Collection)
}

// failedAt names a tenant's own place in the error of a call that reads several.
func failedAt(place store.Place, err error) error {
	if place == failedPlace {
		return err
	}
	return store.At(place, forbidden(place, err))
}

// LoadPlaces implements store.PlaceBackend.
func (b backend) LoadPlaces(ctx context.Context) (places store.Places, err error) {
	err = b.conn.read(ctx, func(ctx context.Context, db *database) error {
		return orNone(db.meta.FindOne(ctx, doc("_id", "places")).Decode(&places))
	})
	return places, err
}

// SavePlaces implements store.PlaceBackend.
func (b backend) SavePlaces(ctx context.Context, places store.Places) (saved bool, err error) {
	return saveRevision(ctx, b.conn, "places", places.Revision-1, places, 0)
}

// saveRevision replaces a document of meta by a record of about so many bytes, unless another
// process has changed it since the old revision.
func saveRevision[Revision int64 | string, Record store.Places | listRecord](ctx context.Context, conn *connection, id string, old Revision, record Record, bytes int) (saved bool, err error) {
	err = conn.write(ctx, bytes, func(ctx context.Context, db *database) error {
		_, err := db.meta.ReplaceOne(ctx, append(doc("_id", id), doc("revision", old)...), record, options.Replace().SetUpsert(true))
		saved = err == nil
		// If the revision has changed, the upsert inserts, and finds the _id taken.
		if hasCode(err, codeDuplicateKey) {
			return nil
		}
		return err
	})
	return saved, err
}

// Prepare implements store.PlaceBackend.
func (b backend) Prepare(ctx context.Context, place store.Place) error {
	// The steps need the client, which a store whose first DNS look-up failed does not have yet.
	if err := b.conn.once(ctx, &b.conn.writable, b.conn.setUp); err != nil {
		return b.conn.explain(err)
	}
	db := b.conn.db.Load()
	privileges := tryPrivileges(db.at(place).Clone(quick()), false)
	for _, step := range slices.Concat([]step{b.conn.guard.refuseUnfit(place)}, b.conn.cluster.layOut(db, place), []step{privileges}) {
		err := b.conn.write(ctx, 0, func(ctx context.Context, db *database) error { return forbidden(place, step(ctx, db)) })
		if err != nil {
			return err
		}
	}
	return nil
}

// Holds implements store.PlaceBackend.
func (b backend) Holds(ctx context.Context, place store.Place, tenant string) (held bool, err error) {
	var spans bson.A
	for _, span := range store.TenantSpans(tenant) {
		spans = append(spans, doc("_id", append(doc("$gte", []byte(span.First)), doc("$lte", []byte(span.Last))...)))
	}
	err = b.conn.read(ctx, func(ctx context.Context, db *database) error {
		err := db.at(place).FindOne(ctx, doc("$or", spans), options.FindOne().SetProjection(doc("_id", 1))).Err()
		held = err == nil
		return forbidden(place, orNone(err))
	})
	return held, err
}
