package testenv

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"os"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/testcontainers/testcontainers-go"
)

const (
	defaultMongoImage = "mongo:8.0.17"
	containerPort     = "27017/tcp"
	pullTimeout       = 5 * time.Minute
)

// startContainer runs a one-member replica set in Docker.
func startContainer() (address string, stop func(), err error) {
	defer func() {
		// Testcontainers panics when it finds no Docker.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	ctx, cancel := context.WithTimeout(context.Background(), pullTimeout)
	defer cancel()
	server, err := testcontainers.Run(ctx, cmp.Or(os.Getenv("MONGO_IMAGE"), defaultMongoImage),
		testcontainers.WithEntrypoint("mongod"),
		testcontainers.WithCmd(append(mongodFlags(), "--replSet", replicaSetName, "--bind_ip_all", "--dbpath", "/tmp")...),
		testcontainers.WithExposedPorts(containerPort),
		testcontainers.WithHostConfigModifier(func(host *container.HostConfig) {
			host.PortBindings = network.PortMap{
				network.MustParsePort(containerPort): {{HostIP: netip.MustParseAddr("127.0.0.1")}},
			}
		}))
	terminate := func() { _ = testcontainers.TerminateContainer(server, testcontainers.StopTimeout(0)) }
	if err != nil {
		terminate()
		return "", nil, err
	}
	// Testcontainers' own reaper is often switched off.
	dismiss, err := watch(`docker rm -f -v "$1"`, server.GetContainerID())
	if err != nil {
		terminate()
		return "", nil, err
	}
	stop = func() { terminate(); dismiss() }
	port, err := server.MappedPort(ctx, containerPort)
	if err == nil {
		address = loopback(int(port.Num()))
		err = awaitPrimary(address, func() error { time.Sleep(pollInterval); return nil }, "127.0.0.1:27017")
	}
	if err != nil {
		stop()
		return "", nil, err
	}
	return address, stop, nil
}
