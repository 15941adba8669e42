//go:build long

package container_test

import (
	"slices"
	"testing"
	"time"

	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/modules/mongodb"
	"github.com/testcontainers/testcontainers-go/network"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/holdfast-mqtt/holdfast/holdfasttest/container"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

func runMongo(t *testing.T, options ...testcontainers.ContainerCustomizer) *mongodb.MongoDBContainer {
	t.Helper()
	server, err := mongodb.Run(t.Context(), testenv.MongoImage(), slices.Concat(testenv.BareMongod(), options)...)
	testcontainers.CleanupContainer(t, server, testcontainers.StopTimeout(0))
	must(t, err)
	return server
}

func countMessages(t *testing.T, database *mongo.Database) int64 {
	t.Helper()
	count, err := database.Collection("messages").CountDocuments(t.Context(), bson.D{})
	must(t, err)
	return count
}

func TestLongTwoContainersShareOneMongoDB(t *testing.T) {
	server := runMongo(t, mongodb.WithReplicaSet("rs0"), testenv.WithoutMongosh())
	// The second is on a network that MongoDB is not on.
	first, second := run(t, container.WithMongoDB(server)), run(t, container.WithMongoDB(server), network.WithNetwork(nil, newNetwork(t)))
	for _, holdfast := range []*container.Container{first, second} {
		wantOnlyItsOwnMessage(t, holdfast)
		source, state, err := holdfast.Databases()
		must(t, err)
		if count := countMessages(t, source); count != 1 {
			t.Errorf("the host finds %d messages", count)
		}
		// A state that both shared would refuse the second insert.
		_, err = state.Collection("totals").InsertOne(t.Context(), bson.M{"_id": "pump"})
		must(t, err)
	}

	url, err := first.StoreURL()
	must(t, err)
	database := testenv.MongoDatabase(t, url)
	if count := countMessages(t, database); count != 1 {
		t.Errorf("%s has %d messages", url, count)
	}
	must(t, first.Terminate(t.Context()))
	must(t, second.Terminate(t.Context()))
	names, err := database.Client().ListDatabaseNames(t.Context(), bson.M{"name": bson.M{"$regex": "^holdfast"}})
	if err != nil || len(names) > 0 {
		t.Errorf("the server is left with %q: %v", names, err)
	}

	_, err = tryRun(t, container.WithMongoDB(server), testcontainers.WithReuseByName("holdfast-reused"))
	wantError(t, err, "leave out WithMongoDB or WithReuseByName")
	must(t, server.Stop(t.Context(), new(time.Duration(0))))
	_, err = tryRun(t, container.WithMongoDB(server))
	wantError(t, err, "not running")
}

// The module's own way to a replica set with a user needs the official image's entrypoint. Here the test makes both.
func TestLongHoldfastSignsInToMongoDBOnItsNetwork(t *testing.T) {
	const user, password = "root", "p@ss/w:rd ${HOME}"
	server := runMongo(t, mongodb.WithUsername(user), mongodb.WithPassword(password), network.WithNetwork(nil, newNetwork(t)),
		testcontainers.WithCmdArgs("--replSet", "rs0"))
	must(t, testenv.InitiateContainer(t.Context(), server))
	address, err := server.Endpoint(t.Context(), "mongodb")
	must(t, err)
	create := bson.D{{Key: "createUser", Value: user}, {Key: "pwd", Value: password}, {Key: "roles", Value: bson.A{"root"}}}
	must(t, testenv.MongoDatabase(t, address+"/admin?directConnection=true").RunCommand(t.Context(), create).Err())

	holdfast := run(t, container.WithMongoDB(server))
	wantOnlyItsOwnMessage(t, holdfast)
	source, _, err := holdfast.Databases()
	must(t, err)
	if count := countMessages(t, source); count != 1 {
		t.Errorf("the host finds %d messages", count)
	}
}

func TestLongAStandaloneMongoDBIsRefused(t *testing.T) {
	_, err := tryRun(t, container.WithMongoDB(runMongo(t)))
	wantError(t, err, "no replica set", "WithReplicaSet")
}
