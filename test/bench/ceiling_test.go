package bench

import (
	"slices"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"golang.org/x/sync/errgroup"

	"github.com/holdfast-mqtt/holdfast/internal/ops/bench"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storeurl"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

// openStore sets up the collections on a new mongod, and returns messages.
func openStore(b *testing.B) (store.Store, *mongo.Collection) {
	url := testenv.StartMongod(b).URL()
	database, err := storeurl.Open(url)
	must(b, err)
	b.Cleanup(func() { _ = database.Close() })
	must(b, database.Check(b.Context()))
	return database, testenv.MongoDatabase(b, url).Collection("messages")
}

// ceiling inserts the documents that a plan ends in, which are ready before the clock starts.
func ceiling(b *testing.B, plan bench.Plan) float64 {
	database, _ := openStore(b)
	documents := make([]store.Message, plan.Messages)
	for i := range documents {
		name := deviceName(i / inFlight % plan.Publishers)
		stream := plan.Stream(0, name, time.Time{})
		sent, payload := stream.Sample(i)
		m := &documents[i]
		*m = store.Message{
			Tenant: bench.Tenant, ID: sent.ID(), Topic: stream.Topic, Payload: payload, CreatedNanos: sent.CreatedNanos, HasCreated: true,
			ReceivedAt: time.Now(), Version: "65536", Client: name, Source: store.Source{Broker: "a", Log: "0123456789abcdef", Offset: uint64(i)},
		}
		m.Key = store.KeyOf(m, store.Position{})
	}
	var writing errgroup.Group
	writing.SetLimit(*ceilingWriters)
	started := time.Now()
	for batch := range slices.Chunk(documents, min(store.MaxBatchMessages, store.MaxBatchBytes/plan.Size)) {
		writing.Go(func() error {
			_, err := database.Insert(b.Context(), batch)
			return err
		})
	}
	must(b, writing.Wait())
	took := time.Since(started)
	if counts, err := database.Count(b.Context()); err != nil || counts.Messages != int64(plan.Messages) {
		b.Fatalf("%d of %d are stored: %v", counts.Messages, plan.Messages, err)
	}
	return float64(plan.Messages) / took.Seconds()
}
