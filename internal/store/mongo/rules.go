package mongo

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// rulesRecord names the history of the read rules in meta.
const rulesRecord = "rules"

// LoadRules implements store.RuleBackend.
func (b backend) LoadRules(ctx context.Context, known string) (revision, list string, err error) {
	return b.loadList(ctx, rulesRecord, known)
}

// SaveRules implements store.RuleBackend.
func (b backend) SaveRules(ctx context.Context, old, revision, list string) (saved bool, err error) {
	return saveRevision(ctx, b.conn, rulesRecord, old, listRecord{revision, list}, len(list))
}

// HasMessages implements store.RuleBackend. A tenant's own place counts as used, since it may not answer.
func (b backend) HasMessages(ctx context.Context) (has bool, err error) {
	places, err := b.LoadPlaces(ctx)
	if err != nil || len(places.Tenants) > 0 {
		return true, err
	}
	return b.conn.hasDocuments(ctx, store.Shared())
}

func (c *connection) hasDocuments(ctx context.Context, place store.Place) (has bool, err error) {
	err = c.read(ctx, func(ctx context.Context, db *database) error {
		count, err := db.at(place).CountDocuments(ctx, bson.D{}, options.Count().SetLimit(1))
		has = count > 0
		return err
	})
	return has, err
}
