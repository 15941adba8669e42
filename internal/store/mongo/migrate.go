package mongo

import (
	"context"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// migrations lead from each schema version to the next. There is no transaction around one, and no
// lock, since a worker that stalls would outlive any. So a step must select only what is still in
// its old form, and change each document in one write: then it can run twice, side by side, or late.
var migrations = [store.SchemaVersion - 1]step{}

// schema implements store.Schema on the document of that name in meta.
type schema struct{ db *database }

func (s schema) Version(ctx context.Context) (version int, err error) {
	err = s.db.timed(ctx, 0, func(ctx context.Context, db *database) (err error) {
		version, err = schemaVersion(ctx, db)
		return err
	})
	return version, err
}

// Advance gives the step no deadline, for it may have to visit every document.
func (s schema) Advance(ctx context.Context, from int, change step) error {
	if err := change(ctx, s.db); err != nil {
		return err
	}
	return s.db.timed(ctx, 0, func(ctx context.Context, db *database) error {
		_, err := db.meta.UpdateOne(ctx, append(doc("_id", "schema"), doc("version", from)...), doc("$set", doc("version", from+1)))
		return err
	})
}

// schemaVersion is 0 for a store that is not set up.
func schemaVersion(ctx context.Context, db *database) (int, error) {
	var schema struct {
		Version int `bson:"version"`
	}
	err := db.meta.FindOne(ctx, doc("_id", "schema")).Decode(&schema)
	return schema.Version, orNone(err)
}
