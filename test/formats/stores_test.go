package formats

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/holdfast-mqtt/holdfast/internal/model/purge"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

func TestSQLite(t *testing.T) { eachSQLiteSample(t, "sqlite", fill, wantFilled) }

func eachSQLiteSample(t *testing.T, name string, fill, wantFilled func(*testing.T, *storetest.Database)) {
	open := func(t *testing.T, dir string) *storetest.Database {
		return storetest.Open(t, "sqlite:"+filepath.Join(dir, "holdfast.db"))
	}
	eachSample(t, name, func(t *testing.T, dir string) { fill(t, open(t, dir)) }, func(t *testing.T, dir string) { wantFilled(t, open(t, dir)) })
}

func TestMongoDB(t *testing.T) { eachMongoSample(t, "mongodb", fill, wantFilled) }

// MongoDB's sample has a file for each collection, with a document on each line as extended JSON. No file of
// a Go module may have a colon in its name, so a plus stands for it.
func eachMongoSample(t *testing.T, name string, fill, wantFilled func(*testing.T, *storetest.Database)) {
	eachSample(t, name, func(t *testing.T, dir string) {
		db := storetest.New(t, "mongo")
		fill(t, db)
		behind := testenv.MongoDatabase(t, db.URL)
		names, err := behind.ListCollectionNames(t.Context(), bson.D{})
		must(t, err)
		for _, name := range names {
			var documents []bson.Raw
			cursor, err := behind.Collection(name).Find(t.Context(), bson.D{})
			must(t, err)
			must(t, cursor.All(t.Context(), &documents))
			var text []byte
			for _, document := range documents {
				line, err := bson.MarshalExtJSON(document, true, false)
				must(t, err)
				text = append(append(text, line...), '\n')
			}
			must(t, os.WriteFile(filepath.Join(dir, strings.ReplaceAll(name, ":", "+")+".jsonl"), text, 0o644))
		}
	}, func(t *testing.T, dir string) {
		db := storetest.New(t, "mongo")
		behind := testenv.MongoDatabase(t, db.URL)
		files, err := os.ReadDir(dir)
		must(t, err)
		for _, file := range files {
			text, err := os.ReadFile(filepath.Join(dir, file.Name()))
			must(t, err)
			collection := strings.ReplaceAll(strings.TrimSuffix(file.Name(), ".jsonl"), "+", ":")
			for line := range strings.Lines(string(text)) {
				var document bson.D
				must(t, bson.UnmarshalExtJSON([]byte(line), true, &document))
				_, err := behind.Collection(collection).InsertOne(t.Context(), document)
				must(t, err)
			}
		}
		wantFilled(t, db)
	})
}

var purged = purge.Purge{Scope: purge.Scope{Tenant: "9", Device: "gone"}, Before: created, At: created}

func messages() []store.Message {
	full := storetest.Message(0)
	full.CreatedNanos, full.HasCreated = created.UnixNano(), true
	full.Version, full.Encoding, full.ContentType, full.Client = "1", "identity", "application/cbor", "pump"
	full.Properties = []store.Property{{Name: "site", Value: "north"}}
	full.ResponseTopic, full.CorrelationData, full.PayloadFormat = "r", []byte{0, 1}, 1
	full.Source = store.Source{Broker: "a", Log: "00000000000000ff", Offset: 7}
	return []store.Message{full, storetest.MessageOf("7", 1)}
}

func batch() store.Batch {
	return store.Batch{ID: store.BatchID{1}, Route: storetest.Route, Broker: "a", ReceivedAt: created, Messages: storetest.Raws(2, 4)}
}

func fill(t *testing.T, db *storetest.Database) {
	db.Switch("7", store.Place{Collection: "acme"})
	db.Put(messages()...)
	waiting := batch()
	db.Add(waiting)
	must(t, db.AddFailures(t.Context(), []store.Failure{{Arrival: waiting.Arrival(0), Reason: store.ReasonBadID, Detail: "why", Attempts: 1}}))
	must(t, db.SetSubscriptions(t.Context(), "a", "ingest", []string{"a/#"}))
	must(t, db.AddPurges(t.Context(), purged))
	_, err := db.Beat(t.Context(), store.Worker{Role: "dedupe", Name: "1", StartedAt: created})
	must(t, err)
}

func wantFilled(t *testing.T, db *storetest.Database) {
	must(t, db.Check(t.Context()))
	db.WantCounts(store.Counts{Messages: 2, Failed: 1, Inbox: 2})
	for _, m := range messages() {
		got := db.Stored(store.Query{Tenant: m.Tenant, ID: m.ID})
		want(t, "the copies", len(got), 1)
		m.StoredAt = got[0].StoredAt
		want(t, "a message", got[0], m)
	}
	outcomes, err := db.Insert(t.Context(), messages())
	must(t, err)
	want(t, "the outcomes of a repeat", outcomes, []store.Outcome{{Taken: true}, {Taken: true}})
	want(t, "the tenant's place", db.CountAt(store.Place{Collection: "acme"}), 1)

	waiting, failure := batch(), db.Failures(store.FailedQuery{})[0]
	want(t, "the failure", []any{failure.Position, failure.Payload, failure.Reason, failure.Detail},
		[]any{waiting.Arrival(0).Position, waiting.Messages[0].Payload, store.ReasonBadID, "why"})
	lease, err := db.Claim(t.Context(), "1", time.Hour)
	must(t, err)
	want(t, "the batch", lease.Messages, waiting.Messages)
	filters, err := db.Subscriptions(t.Context(), "a", "ingest")
	must(t, err)
	want(t, "the subscriptions", filters, []string{"a/#"})
	purges, err := db.Purges(t.Context())
	must(t, err)
	want(t, "the purges", purges.List(), []purge.Purge{purged})
	want(t, "the worker's start", db.Status().Workers[0].StartedAt.UTC(), created)
}
