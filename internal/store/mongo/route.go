package mongo

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/internal/config"
)

// routeRecord is a document in meta.
type routeRecord struct {
	Filter      string           `bson:"filter"`
	Policy      config.Policy    `bson:"policy"`
	Decode      bool             `bson:"decode"`
	TenantLevel int              `bson:"tenantLevel"`
	Read        config.ReadRules `bson:"read,omitempty"`
}

func routeNamed(name string) bson.D { return doc("_id", "route/"+name) }

// SaveRoute implements store.RouteStore.
func (s *Store) SaveRoute(ctx context.Context, name string, route config.Route) error {
	return s.conn.write(ctx, 0, func(ctx context.Context, db *database) error {
		_, err := db.meta.ReplaceOne(ctx, routeNamed(name), routeRecord(route), options.Replace().SetUpsert(true))
		return err
	})
}

// SavedRoute implements store.RouteStore.
func (s *Store) SavedRoute(ctx context.Context, name string) (route config.Route, found bool, err error) {
	var r routeRecord
	err = s.conn.read(ctx, func(ctx context.Context, db *database) error {
		err := db.meta.FindOne(ctx, routeNamed(name)).Decode(&r)
		found = err == nil
		return orNone(err)
	})
	return config.Route(r), found, err
}
