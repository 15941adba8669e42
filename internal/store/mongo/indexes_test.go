package mongo_test

import (
	"fmt"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

func TestSearchesReadLittleBesideWhatTheyFind(t *testing.T) {
	t.Parallel()
	const count = 600
	db := storetest.New(t, "mongo")
	messages, failures := storetest.Messages(0, count), make([]store.Failure, count)
	for i := range count {
		messages[i].Client, messages[i].HasCreated, messages[i].CreatedNanos = fmt.Sprint("pump-", i%100), true, int64(i)*1e9
		failures[i] = store.Failure{Tenant: fmt.Sprint(min(i, 3)), ID: fmt.Sprint(i), Reason: store.ReasonBadID}
		failures[i].Position[0], failures[i].Position[1] = byte(i), byte(1+i>>8)
	}
	db.Put(messages...)
	storetest.Must(t, db.AddFailures(t.Context(), failures))
	changes, err := db.IndexChanges(t.Context(), []config.MessageTime{config.TimeCreated})
	storetest.Must(t, err)
	for _, change := range changes {
		storetest.Must(t, change.Apply(t.Context()))
	}
	server := testenv.MongoDatabase(t, db.URL)
	storetest.Must(t, server.RunCommand(t.Context(), bson.D{{Key: "profile", Value: 2}}).Err())

	found := len(db.Failures(store.FailedQuery{Query: store.Query{Tenant: "1", Limit: 50}}))
	found += len(db.Failures(store.FailedQuery{Query: store.Query{Tenant: "3", ID: "77"}}))
	found += len(db.Stored(store.Query{Tenant: "1", Device: "pump-7", By: config.TimeCreated, Since: time.Unix(200, 0), Order: paging.Descending, Limit: 50}))
	found += len(db.Stored(store.Query{Device: "pump-7", Limit: 2}))
	if found != 1+1+4+2 {
		t.Errorf("found %d", found)
	}
	profiled := func(filter bson.M) int64 {
		calls, err := server.Collection("system.profile").CountDocuments(t.Context(), filter)
		storetest.Must(t, err)
		return calls
	}
	if all, costly := profiled(bson.M{"op": "query"}), profiled(bson.M{"docsExamined": bson.M{"$gt": 20}, "op": "query"}); all < 4 || costly > 0 {
		t.Errorf("%d of %d queries read more than 20 documents", costly, all)
	}
}
