package mongo

import (
	"context"
	"slices"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// indexer implements store.Indexer.
type indexer struct {
	conn   *connection
	router *store.Router
}

// searchIndex is an index that a collection should have, or should not.
type searchIndex struct {
	name   string
	fields []string
	wanted bool
}

var failedIndexes = []searchIndex{
	{"holdfast:tenant", []string{"tenant", "failedAt"}, true},
	{"holdfast:id", []string{"id", "failedAt"}, true},
}

// deviceIndexes start with the name, so that they also serve a search without a tenant. They end in _id, as the order of a list does.
func deviceIndexes(byDevice []config.MessageTime) (indexes []searchIndex) {
	if byDevice == nil {
		return nil
	}
	for _, by := range config.MessageTimes() {
		indexes = append(indexes, searchIndex{"holdfast:device:" + string(by), []string{"client", "tenant", store.TimeField(by), "_id"}, slices.Contains(byDevice, by)})
	}
	return indexes
}

// IndexChanges implements store.Indexer.
func (x indexer) IndexChanges(ctx context.Context, byDevice []config.MessageTime) ([]store.IndexChange, error) {
	changes, err := x.changesAt(ctx, failedPlace, failedIndexes)
	if err != nil || byDevice == nil {
		return changes, err
	}
	places, err := x.router.CurrentPlaces(ctx)
	if err != nil {
		return changes, err
	}
	for _, place := range places.For("") {
		more, err := x.changesAt(ctx, place, deviceIndexes(byDevice))
		if err != nil {
			return changes, err
		}
		changes = append(changes, more...)
	}
	return changes, nil
}

func (x indexer) changesAt(ctx context.Context, place store.Place, indexes []searchIndex) (changes []store.IndexChange, _ error) {
	var existing []mongo.IndexSpecification
	err := x.conn.read(ctx, func(ctx context.Context, db *database) (err error) {
		existing, err = db.at(place).Indexes().ListSpecifications(ctx)
		return failedAt(place, err)
	})
	// A collection that is not there has no index at all. Its first message makes it, with its shard key.
	if err != nil || len(existing) == 0 {
		return nil, err
	}
	for _, index := range indexes {
		model := mongo.IndexModel{Keys: ascending(index.fields...), Options: options.Index().SetName(index.name)}
		// An operator's index on the same keys serves as well, and is never dropped.
		isServed := slices.ContainsFunc(existing, func(spec mongo.IndexSpecification) bool { return hasKeys(spec, model) })
		isOurs := slices.ContainsFunc(existing, func(spec mongo.IndexSpecification) bool { return spec.Name == index.name })
		if index.wanted && !isServed || !index.wanted && isOurs {
			changes = append(changes, x.change(place, index, model))
		}
	}
	return changes, nil
}

func (x indexer) change(place store.Place, index searchIndex, model mongo.IndexModel) store.IndexChange {
	apply := func(ctx context.Context, db *database) error {
		if !index.wanted {
			return db.at(place).Indexes().DropOne(ctx, index.name)
		}
		_, err := db.at(place).Indexes().CreateOne(ctx, model)
		return err
	}
	return store.IndexChange{Place: place, Name: index.name, Drop: !index.wanted, Apply: func(ctx context.Context) error { return x.conn.scan(ctx, apply) }}
}
