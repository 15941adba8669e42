package testenv

import (
	"cmp"
	"context"
	"os"
	"strings"
	"time"

	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/wait"
)

// MongoImage is the deployment's image of MongoDB, unless MONGO_IMAGE names another.
func MongoImage() string { return cmp.Or(os.Getenv("MONGO_IMAGE"), defaultMongoImage) }

// BareMongod lets testcontainers' MongoDB module run MongoImage, which may have no entrypoint, and none of the
// tools with which the module looks for the port from inside.
func BareMongod() []testcontainers.ContainerCustomizer {
	return []testcontainers.ContainerCustomizer{
		testcontainers.WithEntrypoint("mongod"),
		testcontainers.WithCmd(append(mongodFlags(), "--bind_ip_all", "--dbpath", "/tmp")...),
		testcontainers.WithEnv(mongodEnvironment()),
		testcontainers.WithWaitStrategy(wait.ForLog("Waiting for connections"), wait.ForListeningPort(containerPort).SkipInternalCheck()),
	}
}

// WithoutMongosh goes with that module's WithReplicaSet, which calls mongosh and then the older mongo. MONGO_IMAGE may
// have neither. So there, a mongo that does nothing lets the module go on, and the driver initiates the set in its place.
func WithoutMongosh() testcontainers.CustomizeRequestOption {
	return func(request *testcontainers.GenericContainerRequest) error {
		if MongoImage() == defaultMongoImage {
			return nil
		}
		request.Files = append(request.Files, testcontainers.ContainerFile{Reader: strings.NewReader("#!/bin/sh\n"), ContainerFilePath: "/bin/mongo", FileMode: 0o755})
		request.LifecycleHooks = append(request.LifecycleHooks, testcontainers.ContainerLifecycleHooks{PostReadies: []testcontainers.ContainerHook{InitiateContainer}})
		return nil
	}
}

// InitiateContainer makes a mongod with --replSet rs0 the primary. As the module does, it names the member by the
// container's own address.
func InitiateContainer(ctx context.Context, server testcontainers.Container) error {
	published, err := server.PortEndpoint(ctx, containerPort, "")
	if err != nil {
		return err
	}
	own, err := server.ContainerIP(ctx)
	if err != nil {
		return err
	}
	return awaitPrimary(published, func() error { time.Sleep(pollInterval); return ctx.Err() }, own+":27017")
}
