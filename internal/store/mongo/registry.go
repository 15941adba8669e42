package mongo

import (
	"context"
	"errors"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

type workerRecord struct {
	Role      string    `bson:"role"`
	Name      string    `bson:"name"`
	Instance  string    `bson:"instance"`
	Host      string    `bson:"host"`
	StartedAt time.Time `bson:"startedAt"`
	Problem   string    `bson:"problem"`
	Stopped   bool      `bson:"stopped"`
	Version   string    `bson:"version,omitempty"`
}

// Beat implements store.Liveness.
func (s *Store) Beat(ctx context.Context, w store.Worker) (previous string, err error) {
	update := seenNow(workerRecord(w))
	var before workerRecord
	err = s.conn.write(ctx, 0, func(ctx context.Context, db *database) error {
		result := db.workers.FindOneAndUpdate(ctx, doc("_id", w.Role+"/"+w.Name), update, options.FindOneAndUpdate().SetUpsert(true))
		if orNone(result.Err()) == nil && w.Role == "dedupe" && !w.Stopped {
			s.claimer.countClaimants(ctx, db)
		}
		return orNone(result.Decode(&before))
	})
	return before.Instance, err
}

// seenNow replaces a document with the record, and stamps it by the database's clock.
func seenNow[R workerRecord | canaryRecord](record R) mongo.Pipeline {
	return mongo.Pipeline{doc("$replaceWith", doc("$mergeObjects", bson.A{doc("$literal", record), doc("lastSeen", "$$NOW"), doc("_id", "$_id")}))}
}

// ForgetWorkers implements store.Registry.
func (s *Store) ForgetWorkers(ctx context.Context, silence time.Duration) error {
	return s.conn.write(ctx, 0, func(ctx context.Context, db *database) error {
		_, err := db.workers.DeleteMany(ctx, doc("$expr", silentFor(silence)))
		if err == nil {
			_, err = db.canaries.DeleteMany(ctx, doc("$expr", silentFor(silence)))
		}
		return err
	})
}

func silentFor(d time.Duration) bson.D {
	return doc("$lt", bson.A{"$lastSeen", doc("$subtract", bson.A{"$$NOW", d.Milliseconds()})})
}

func workers(ctx context.Context, db *database) (all []store.WorkerStatus, err error) {
	type row struct {
		Worker   workerRecord `bson:",inline"`
		LastSeen time.Time    `bson:"lastSeen"`
		Silent   bool         `bson:"silent"`
	}
	rows, err := aggregate[row](ctx, db.workers, mongo.Pipeline{
		doc("$set", doc("silent", silentFor(store.AliveWithin))),
		doc("$sort", append(doc("role", 1), doc("name", 1)...)),
	})
	for _, r := range rows {
		all = append(all, store.WorkerStatus{Worker: store.Worker(r.Worker), LastSeen: r.LastSeen, Alive: !r.Silent && !r.Worker.Stopped})
	}
	return all, err
}

type subscriptionRecord struct {
	Filters []string `bson:"filters"`
}

func session(broker, clientID string) bson.D {
	return doc("_id", append(doc("broker", broker), doc("clientId", clientID)...))
}

// Subscriptions implements store.Registry.
func (s *Store) Subscriptions(ctx context.Context, broker, clientID string) ([]string, error) {
	var r subscriptionRecord
	err := s.conn.read(ctx, func(ctx context.Context, db *database) error {
		return orNone(db.subscriptions.FindOne(ctx, session(broker, clientID)).Decode(&r))
	})
	return r.Filters, err
}

// SetSubscriptions implements store.Registry.
func (s *Store) SetSubscriptions(ctx context.Context, broker, clientID string, subscriptions []string) error {
	return s.conn.write(ctx, 0, func(ctx context.Context, db *database) error {
		_, err := db.subscriptions.ReplaceOne(ctx, session(broker, clientID), subscriptionRecord{subscriptions}, options.Replace().SetUpsert(true))
		return err
	})
}

// orNone lets a missing document stand for its zero value.
func orNone(err error) error {
	if errors.Is(err, mongo.ErrNoDocuments) {
		return nil
	}
	return err
}
