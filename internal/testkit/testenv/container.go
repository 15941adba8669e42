package testenv

import (
	"context"
	"fmt"
	"net/netip"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/testcontainers/testcontainers-go"
)

const (
	defaultMongoImage = "mongo:8.0.38"
	deployedOpenFiles = 64000
	containerPort     = "27017/tcp"
	pullTimeout       = 5 * time.Minute
)

func containerSettings() []testcontainers.ContainerCustomizer {
	openFiles := MongoOpenFiles()
	return []testcontainers.ContainerCustomizer{
		testcontainers.WithEntrypoint("mongod"),
		testcontainers.WithCmd(append(mongodFlags(), "--replSet", replicaSetName, "--bind_ip_all", "--dbpath", "/tmp")...),
		testcontainers.WithEnv(mongodEnvironment()),
		testcontainers.WithExposedPorts(containerPort),
		testcontainers.WithHostConfigModifier(func(host *container.HostConfig) {
			host.Ulimits = []*container.Ulimit{{Name: "nofile", Soft: openFiles, Hard: openFiles}}
			host.PortBindings = network.PortMap{
				network.MustParsePort(containerPort): {{HostIP: netip.MustParseAddr("127.0.0.1")}},
			}
		}),
	}
}

func mongodEnvironment() map[string]string {
	// The image sets this to 0, with which MongoDB's allocator breaks on Linux 6.19 (SERVER-121912).
	// Outside the image, 1 is the default.
	return map[string]string{"GLIBC_TUNABLES": "glibc.pthread.rseq=1"}
}

// MongoOpenFiles is how many files a container of MongoDB may open. That is the deployment's number, unless
// this machine's hard limit is lower: an engine under the same limit could not start the container.
func MongoOpenFiles() int64 {
	output, err := exec.Command("sh", "-c", "ulimit -Hn").Output()
	if err != nil {
		return deployedOpenFiles // Windows has no such limit
	}
	limit, err := strconv.ParseInt(strings.TrimSpace(string(output)), 10, 64)
	if err != nil {
		return deployedOpenFiles // it is "unlimited"
	}
	return min(limit, deployedOpenFiles)
}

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
	server, err := testcontainers.Run(ctx, MongoImage(), containerSettings()...)
	terminate := func() { _ = testcontainers.TerminateContainer(server, testcontainers.StopTimeout(0)) }
	if err != nil {
		terminate()
		return "", nil, err
	}
	// Testcontainers' own reaper is often switched off.
	stopWatchdog, err := startWatchdog(`docker rm -f -v "$1"`, server.GetContainerID())
	if err != nil {
		terminate()
		return "", nil, err
	}
	stop = func() { terminate(); stopWatchdog() }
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
