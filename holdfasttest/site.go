package holdfasttest

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/holdfasttest/internal/databases"
	"github.com/holdfast-mqtt/holdfast/internal/base/logging"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/node"
	"github.com/holdfast-mqtt/holdfast/internal/ops/installation"
)

// Site is one running Holdfast. It is safe for concurrent use, also by subtests.
type Site struct {
	in      *installation.Installation
	sources installation.Sources
	node    *node.Node
	timeout time.Duration
	// mongo is nil on SQLite.
	mongo   *databases.Pair
	clients openClients
	// issuing keeps two calls for one name from writing its files at once.
	issuing sync.Mutex
	// running ends when the roles have stopped, with their failure as its cause.
	running context.Context
}

// Start returns a site once its brokers, "a" and "b", and its workers are ready. It runs in this process,
// on free ports of 127.0.0.1, and without the web console. Its warnings and errors go to the test's log.
// When the test ends, the site stops and leaves no goroutine or file behind.
func Start(t testing.TB, options ...Option) *Site {
	t.Helper()
	chosen := settings{timeout: defaultTimeout}
	for _, option := range options {
		option(&chosen)
	}
	if chosen.timeout <= 0 {
		t.Fatalf("holdfasttest: WithTimeout has %s; give it a time above zero", chosen.timeout)
	}
	s := &Site{timeout: chosen.timeout}
	must(t, s.open(t, chosen))
	must(t, s.run(t))
	return s
}

// Dir is the site's folder. With it as --dir or HOLDFAST_DIR, the holdfast command works on this site.
func (s *Site) Dir() string { return string(s.in.Dir) }

func (s *Site) open(t testing.TB, chosen settings) (err error) {
	dir := config.Dir(t.TempDir())
	var storeURL string
	if chosen.mongoURL != nil {
		s.mongo, err = claimMongo(t, *chosen.mongoURL)
		if err != nil {
			return fmt.Errorf("WithMongoDB: %w", err)
		}
		storeURL = s.mongo.URL
	}
	if err := prepareFolder(dir, storeURL, chosen.overlays); err != nil {
		return err
	}
	log, err := logging.New(t.Output(), "text", "warn")
	if err != nil {
		return err
	}
	t.Cleanup(func() { logging.Flush(log) })
	s.in, err = installation.Open(config.Source{Dir: dir}, log)
	if err != nil {
		return err
	}
	t.Cleanup(s.in.Close)
	s.node, err = node.New(s.in, node.Options{Role: node.All, FreePorts: true, NoConsole: true})
	if err != nil {
		return err
	}
	if err := recordPorts(dir, s.in.Config); err != nil {
		return err
	}
	s.sources, err = s.in.OpenSources()
	return err
}

// run does not go by t.Context, which ends before the cleanups of the test's own clients have run.
func (s *Site) run(t testing.TB) error {
	ctx, stop := context.WithCancel(context.Background())
	running, markEnded := context.WithCancelCause(context.Background())
	s.running = running
	ready := make(chan struct{})
	go func() { markEnded(s.node.Run(ctx, func(node.Addresses) { close(ready) })) }()
	halt := func() error {
		stop()
		<-running.Done()
		return s.failure()
	}

	patience := max(s.timeout, defaultTimeout)
	select {
	case <-ready:
	case <-running.Done():
		return halt()
	case <-time.After(patience):
		causes := s.node.Health()
		return errors.Join(fmt.Errorf("Holdfast is not ready after %s", patience), causes, halt()) //nolint:staticcheck // a proper name
	}
	t.Cleanup(func() {
		if err := halt(); err != nil {
			t.Errorf("holdfasttest: %v", err)
		}
	})
	return nil
}

// failure is why the roles have stopped by themselves, or nil.
func (s *Site) failure() error {
	cause := context.Cause(s.running)
	if cause == context.Canceled { //nolint:errorlint // a role's failure may wrap it, and only a clean end is this very value
		return nil
	}
	return cause
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("holdfasttest: %v", err)
	}
}
