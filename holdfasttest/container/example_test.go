package container_test

import (
	"testing"

	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/modules/mongodb"

	"github.com/holdfast-mqtt/holdfast/client"
	"github.com/holdfast-mqtt/holdfast/holdfasttest/container"
)

// Each example is the body of a test, and t stands for that test's parameter.
var t *testing.T

func ExampleRun() {
	ctx := t.Context()
	image, err := container.BuildImage(ctx)
	if err != nil {
		t.Fatal(err)
	}
	holdfast, err := container.Run(ctx, image)
	testcontainers.CleanupContainer(t, holdfast)
	if err != nil {
		t.Fatal(err)
	}

	device, err := holdfast.Device(ctx, "1", "pump")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := device.Publish(ctx, client.Message{Topic: device.Topic("flow"), Body: map[string]int{"litres": 12}}); err != nil {
		t.Fatal(err)
	}
	stored, err := holdfast.WaitMessages(ctx, 1)
	if err != nil {
		t.Fatal(err)
	}
	t.Log(stored[0].Topic)
}

func ExampleWithMongoDB() {
	ctx := t.Context()
	mongo, err := mongodb.Run(ctx, "mongo:8.0", mongodb.WithReplicaSet("rs0"))
	testcontainers.CleanupContainer(t, mongo)
	if err != nil {
		t.Fatal(err)
	}
	image, err := container.BuildImage(ctx)
	if err != nil {
		t.Fatal(err)
	}
	holdfast, err := container.Run(ctx, image, container.WithMongoDB(mongo))
	testcontainers.CleanupContainer(t, holdfast)
	if err != nil {
		t.Fatal(err)
	}

	source, state, err := holdfast.Databases()
	if err != nil {
		t.Fatal(err)
	}
	t.Logf("give processor.Options %s as Source, and %s as State", source.Name(), state.Name())
}
