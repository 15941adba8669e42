package shop

import (
	"cmp"
	"context"
	"os"
	"testing"
	"time"

	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/modules/mongodb"
	"github.com/testcontainers/testcontainers-go/wait"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/client"
	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/holdfasttest"
	"github.com/holdfast-mqtt/holdfast/holdfasttest/container"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startReplicaSet asks nothing of the image but mongod. With the official one, mongodb.WithReplicaSet does all this.
func startReplicaSet(t *testing.T) (server *mongodb.MongoDBContainer, url string) {
	server, err := mongodb.Run(t.Context(), cmp.Or(os.Getenv("MONGO_IMAGE"), "mongo:8.0"),
		testcontainers.WithEntrypoint("mongod", "--replSet", "rs0", "--bind_ip_all"),
		testcontainers.WithCmd("--dbpath", "/tmp"),
		testcontainers.WithEnv(map[string]string{"GLIBC_TUNABLES": "glibc.pthread.rseq=1"}),
		testcontainers.WithWaitStrategy(wait.ForLog("Waiting for connections"), wait.ForListeningPort("27017/tcp").SkipInternalCheck()))
	testcontainers.CleanupContainer(t, server, testcontainers.StopTimeout(0))
	must(t, err)
	url, err = server.ConnectionString(t.Context())
	must(t, err)
	url += "?directConnection=true"
	admin, err := mongo.Connect(options.Client().ApplyURI(url))
	must(t, err)
	must(t, admin.Database("admin").RunCommand(t.Context(), bson.M{"replSetInitiate": bson.M{}}).Err())
	must(t, admin.Disconnect(t.Context()))
	return server, url
}

// wantExactTotal sends each of three sales twice. They are powers of ten, so the total shows how often each has counted.
func wantExactTotal(t *testing.T, till *client.Client, source, state *mongo.Database) {
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	ended := make(chan error, 1)
	go func() { ended <- Run(ctx, source, state) }()
	defer func() {
		stop()
		must(t, <-ended)
	}()

	for _, cents := range []int{1, 10, 100} {
		sale := client.Message{Topic: till.Topic("sale"), ID: envelope.FromInt64(int64(cents)), Created: time.Now(), Body: Sale{cents}}
		for range 2 {
			_, err := till.Publish(ctx, sale)
			must(t, err)
		}
	}
	var total Sale
	for total.Cents < 111 && ctx.Err() == nil {
		time.Sleep(20 * time.Millisecond)
		_ = state.Collection("totals").FindOne(ctx, bson.M{"_id": "till"}).Decode(&total) // there is none at first
	}
	if total.Cents != 111 {
		t.Errorf("the total is %d, want 111", total.Cents)
	}
}

func TestSalesAddUp(t *testing.T) {
	server, url := startReplicaSet(t)

	t.Run("InThisProcess", func(t *testing.T) {
		site := holdfasttest.Start(t, holdfasttest.WithMongoDB(url))
		source, state := site.Databases(t)
		wantExactTotal(t, site.Device(t, "1", "till"), source, state)
		if stored := site.WaitMessages(t, 3); len(stored) != 3 {
			t.Errorf("got %+v", stored)
		}
	})

	t.Run("InAContainer", func(t *testing.T) {
		image, err := container.BuildImage(t.Context())
		must(t, err)
		holdfast, err := container.Run(t.Context(), image, container.WithMongoDB(server))
		testcontainers.CleanupContainer(t, holdfast)
		must(t, err)
		till, err := holdfast.Device(t.Context(), "1", "till")
		must(t, err)
		source, state, err := holdfast.Databases()
		must(t, err)
		wantExactTotal(t, till, source, state)
		stored, err := holdfast.WaitMessages(t.Context(), 3)
		if err != nil || len(stored) != 3 {
			t.Errorf("got %+v and %v", stored, err)
		}
	})
}
