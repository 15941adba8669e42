package container

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/wait"

	"github.com/holdfast-mqtt/holdfast/client"
	"github.com/holdfast-mqtt/holdfast/internal/config"
)

const (
	// metricsPort also answers the wait for readiness.
	metricsPort = "9100"
	// dataDir is the image's HOLDFAST_DIR.
	dataDir = "/holdfast"

	// diagnosisTimeout bounds what is asked after a failure, when the caller's context may have ended.
	diagnosisTimeout = 15 * time.Second
	// logLines is how much of a log an error quotes.
	logLines = 20
)

// Container is a running Holdfast. Its own methods are safe for concurrent use, until Terminate.
type Container struct {
	testcontainers.Container

	listeners listeners
	// mongo is nil on SQLite.
	mongo *mongoLink

	// mutex guards what follows, and the files in dir.
	mutex sync.Mutex
	// dir is a folder of the host for certificates and outboxes. It is made on first use.
	dir     string
	clients []*client.Client
}

// Run starts Holdfast from an image, such as BuildImage's, and waits until every role is ready. The brokers'
// certificates name the Docker host and the container's network aliases. Port 9100 serves /metrics.
//
// After an error the container may exist all the same, and is then returned, to be terminated.
func Run(ctx context.Context, img string, opts ...testcontainers.ContainerCustomizer) (*Container, error) {
	c, err := run(ctx, img, opts)
	if err != nil {
		return c, fmt.Errorf("run holdfast: %w", err)
	}
	return c, nil
}

func run(ctx context.Context, img string, opts []testcontainers.ContainerCustomizer) (*Container, error) {
	chosen, err := settingsOf(opts)
	if err != nil {
		return nil, err
	}
	layout, err := newLayout(chosen.overlays)
	if err != nil {
		return nil, err
	}
	if layout.setsStore && chosen.mongo != nil {
		return nil, errors.New("the YAML of WithConfig sets store.url, and so does WithMongoDB; leave one out")
	}
	all := append(layout.customizers(),
		testcontainers.WithCmd("up", "--no-console", "--metrics", "0.0.0.0:"+metricsPort),
		testcontainers.WithExposedPorts(metricsPort+"/tcp"),
		testcontainers.WithWaitStrategy(wait.ForHTTP("/readyz").WithPort(metricsPort+"/tcp")),
	)
	// These come after the caller's, whose image and networks they read.
	all = append(all, opts...)
	all = append(all, testcontainers.CustomizeRequestOption(needImage), nameHosts(ctx))
	c := &Container{listeners: layout.listeners}
	if chosen.mongo != nil {
		c.mongo, err = linkMongo(ctx, chosen.mongo)
		if err != nil {
			return nil, fmt.Errorf("WithMongoDB: %w", err)
		}
		all = append(all, c.mongo.join(ctx))
	}

	started, err := testcontainers.Run(ctx, img, all...)
	if started == nil {
		return nil, errors.Join(err, c.release(ctx))
	}
	c.Container = started
	if err != nil {
		return c, fmt.Errorf("%w\n%s", err, c.endOfLog(ctx))
	}
	return c, nil
}

func needImage(request *testcontainers.GenericContainerRequest) error {
	if request.Image == "" && !request.ShouldBuildImage() {
		return errors.New("no image is given; get one from BuildImage")
	}
	return nil
}

// nameHosts puts each name that clients may dial into the brokers' certificates.
func nameHosts(ctx context.Context) testcontainers.CustomizeRequestOption {
	return func(request *testcontainers.GenericContainerRequest) error {
		docker, err := openDocker()
		if err != nil {
			return err
		}
		defer func() { _ = docker.Close() }() // it only ends idle connections
		host, err := docker.DaemonHost(ctx)
		if err != nil {
			return fmt.Errorf("cannot tell the Docker host's name: %w", err)
		}
		hosts := []string{host}
		for _, aliases := range request.NetworkAliases {
			hosts = config.JoinHosts(hosts, aliases)
		}
		// Docker allows aliases that no certificate can name.
		hosts = slices.DeleteFunc(hosts, func(name string) bool { return config.CheckHost(name) != nil })
		for _, name := range hosts {
			request.Cmd = append(request.Cmd, "--hosts", name)
		}
		return nil
	}
}

// openDocker turns the panic with which testcontainers meets a machine without Docker into an error.
func openDocker() (docker *testcontainers.DockerProvider, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
		if err != nil {
			err = fmt.Errorf("cannot reach Docker: %w; start it, or use package holdfasttest, which needs none", err)
		}
	}()
	return testcontainers.NewDockerProvider()
}

// Terminate closes the clients, removes the container, and deletes its files on the host and its databases.
func (c *Container) Terminate(ctx context.Context, opts ...testcontainers.TerminateOption) error {
	if c == nil {
		return nil
	}
	return errors.Join(c.closeClients(), c.Container.Terminate(ctx, opts...), c.release(ctx))
}

func (c *Container) release(ctx context.Context) (err error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.dir != "" {
		err = os.RemoveAll(c.dir)
	}
	if c.mongo != nil {
		err = errors.Join(err, c.mongo.close(ctx))
	}
	return err
}

// endOfLog has the cause of a failed start, such as a fault in the configuration.
func (c *Container) endOfLog(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), diagnosisTimeout)
	defer cancel()
	log, err := c.Logs(ctx)
	if err != nil {
		return "its log cannot be read: " + err.Error()
	}
	defer func() { _ = log.Close() }()
	text, _ := io.ReadAll(log) // a part of it serves too
	return "its log ends with:\n" + lastLines(string(text))
}

func lastLines(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-logLines):], "\n")
}
