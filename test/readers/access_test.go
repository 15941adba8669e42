//go:build long && unix

package readers

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

// The role is the least that docs/reading.md names.
func TestLongTheDocumentedUserReadsAndCannotWrite(t *testing.T) {
	t.Parallel()
	ctx, server := t.Context(), testenv.StartAuthenticatedMongod(t)
	database, admin := storetest.Open(t, server.URL()), testenv.MongoDatabase(t, server.URL()).Client().Database("admin")
	privilege := bson.M{"resource": bson.M{"db": "holdfast", "collection": "messages"}, "actions": bson.A{"find", "changeStream"}}
	must(t, admin.RunCommand(ctx, bson.D{{Key: "createRole", Value: "readMessages"}, {Key: "privileges", Value: bson.A{privilege}}, {Key: "roles", Value: bson.A{}}}).Err())
	must(t, admin.RunCommand(ctx, bson.D{{Key: "createUser", Value: "reader"}, {Key: "pwd", Value: "hunter2"}, {Key: "roles", Value: bson.A{"readMessages"}}}).Err())
	database.Put(storetest.Message(0))

	messages := testenv.MongoDatabase(t, fmt.Sprintf("mongodb://reader:hunter2@%s/holdfast?authSource=admin", server.Addr())).Collection("messages")
	must(t, messages.FindOne(ctx, bson.M{"id": storetest.ID(0)}).Err())
	stream, err := messages.Watch(ctx, mongo.Pipeline{{{Key: "$match", Value: bson.M{"fullDocument.id": storetest.ID(1)}}}})
	must(t, err)
	database.Put(storetest.Message(1))
	testenv.Eventually(t, "the new message on the stream", func() bool { return stream.TryNext(ctx) || stream.Err() != nil })
	must(t, stream.Err())
	must(t, stream.Close(ctx))
	if _, err := messages.DeleteOne(ctx, bson.M{}); err == nil || !strings.Contains(err.Error(), "not authorized") {
		t.Errorf("the reader's delete gave %v", err)
	}
}

// Each query reads no document that it does not return, once it has the index that the docs name.
func TestLongDocumentedIndexesServeTheirQueries(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../docs/reading.md")
	must(t, err)
	url := testenv.StartMongod(t).URL()
	storetest.Open(t, url).Put(storetest.Messages(0, 200)...)
	database := testenv.MongoDatabase(t, url)
	_, err = database.Collection("messages").UpdateMany(t.Context(),
		bson.M{"id": bson.M{"$lt": storetest.ID(190)}}, bson.M{"$set": bson.M{"storedAt": time.Now().Add(-time.Hour)}})
	must(t, err)
	recent, created := bson.M{"$gte": time.Now().Add(-30 * time.Minute)}, bson.M{"$gte": time.Unix(1790000000, 0).Add(time.Millisecond)}
	for _, c := range []struct {
		index  string
		filter bson.M
		want   int
	}{
		{"", bson.M{"storedAt": recent}, 10},
		{"{tenant: 1, storedAt: 1}", bson.M{"tenant": "2", "storedAt": recent}, 0},
		{"{topic: 1, createdAt: 1}", bson.M{"topic": storetest.Raw(0).Topic, "createdAt": created}, 0},
		{"{tenant: 1, id: 1}", bson.M{"tenant": "1", "id": storetest.ID(5)}, 1},
	} {
		if !strings.Contains(string(manual), c.index) {
			t.Errorf("the docs do not name %s", c.index)
		}
		var keys bson.D
		for _, field := range regexp.MustCompile(`[a-zA-Z]+`).FindAllString(c.index, -1) {
			keys = append(keys, bson.E{Key: field, Value: 1})
		}
		if keys != nil {
			_, err := database.Collection("messages").Indexes().CreateOne(t.Context(), mongo.IndexModel{Keys: keys})
			must(t, err)
		}
		var plan struct {
			Stats struct {
				Returned int `bson:"nReturned"`
				Examined int `bson:"totalDocsExamined"`
			} `bson:"executionStats"`
		}
		find := bson.D{{Key: "find", Value: "messages"}, {Key: "filter", Value: c.filter}}
		must(t, database.RunCommand(t.Context(), bson.D{{Key: "explain", Value: find}}).Decode(&plan))
		if plan.Stats.Returned != c.want || plan.Stats.Examined != c.want {
			t.Errorf("%v: %+v, want %d of each", c.filter, plan.Stats, c.want)
		}
	}
}

func TestLongLockFileNamesNoRegistry(t *testing.T) {
	lock, err := os.ReadFile("../../examples/process-postgres/package-lock.json")
	must(t, err)
	if strings.Contains(string(lock), `"resolved"`) {
		t.Error("package-lock.json ties users to one registry; run npm install --omit-lockfile-registry-resolved")
	}
}
