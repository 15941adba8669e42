package container_test

import (
	"strings"
	"testing"

	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/modules/mongodb"

	"github.com/holdfast-mqtt/holdfast/holdfasttest/container"
)

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, which lacks %q", err, part)
		}
	}
}

func TestBadOptionsAreRefusedBeforeDockerIsAsked(t *testing.T) {
	run := func(image string, options ...testcontainers.ContainerCustomizer) error {
		holdfast, err := container.Run(t.Context(), image, options...)
		testcontainers.CleanupContainer(t, holdfast)
		return err
	}
	var failed *mongodb.MongoDBContainer
	wantError(t, run(""), "no image", "BuildImage")
	wantError(t, run("holdfast", container.WithMongoDB(nil)), "no container")
	wantError(t, run("holdfast", container.WithMongoDB(failed)), "no container")
	wantError(t, run("holdfast", container.WithConfig("\nlimits: [")), "WithConfig", ":2")
	wantError(t, run("holdfast", container.WithConfig("brokers: [a]")), "WithConfig", "must be maps")
	wantError(t, run("holdfast", container.WithConfig("brokers: {a: {listeners: {ws: {address: 8083}}}}")), "brokers.a.listeners.ws.address", "host:port")
	wantError(t, run("holdfast", container.WithConfig("store: {url: sqlite:x.db}"), container.WithMongoDB(&mongodb.MongoDBContainer{})), "leave one out")
}

func TestABuildOutsideAModuleSaysWhatItNeeds(t *testing.T) {
	t.Chdir(t.TempDir())
	_, err := container.BuildImage(t.Context())
	wantError(t, err, "a module that requires Holdfast")
}
