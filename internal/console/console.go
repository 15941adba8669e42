// Package console serves the web console: its pages, which are in the binary, and their JSON API.
package console

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"

	"github.com/holdfast-mqtt/holdfast/dedupe"
	"github.com/holdfast-mqtt/holdfast/internal/access"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/ops/audit"
	"github.com/holdfast-mqtt/holdfast/internal/ops/devices"
	"github.com/holdfast-mqtt/holdfast/internal/ops/fleet"
	"github.com/holdfast-mqtt/holdfast/internal/ops/processors"
	"github.com/holdfast-mqtt/holdfast/internal/ops/rates"
	"github.com/holdfast-mqtt/holdfast/internal/ops/status"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	// maxConnections keeps the console from using up the files of a process that it shares with brokers.
	maxConnections = 512
	headerTimeout  = 10 * time.Second
	// transferTimeout bounds the reading of a request, and the writing of its answer.
	transferTimeout = 30 * time.Second
	// recheckInterval is how soon a user who was changed elsewhere loses the session.
	recheckInterval = 2 * time.Second
)

// Store is what a console needs of a store.
type Store interface {
	status.Database
	processors.RequestStore
	audit.Store
	devices.Store
	dedupe.RetryStore
	dedupe.DismissStore
	store.Finder
	store.Liveness
	Places(ctx context.Context) (store.Places, error)
	Follow(ctx context.Context, query store.Query, visit func(store.Message) error) error
	Messages(ctx context.Context, query store.Query, visit func(store.Message) error) error
	Failed(ctx context.Context, query store.FailedQuery, visit func(store.Failure) error) error
}

// Options are what a console shows, and where.
type Options struct {
	Dir    config.Dir
	Config *config.Config
	Fleet  *fleet.Fleet
	Store  Store
	// Reload reads the configuration as it is now, for retries, traces, audits and a credential's role.
	Reload func() (*config.Config, error)
	Logger *slog.Logger
	// Listener, if set, is already bound to the configured address. Run closes it.
	Listener net.Listener
}

// Console is one console. Its sessions end with it.
type Console struct {
	Options
	tls       *tls.Config
	listening atomic.Bool

	links    *links
	sessions *sessions
	attempts *attempts
	access   fleet.Access
	ledger   *fleet.Ledger
	audit    auditor
	rates    rates.History
	// editing is held from reading a credential until its change is sent.
	editing sync.Mutex
	// visited is closed by visit, when a browser first logs in.
	visited chan struct{}
	visit   func()
}

// New checks the options, and opens no port.
func New(options Options) (*Console, error) {
	c := &Console{
		Options: options,
		links:   newLinks(options.Dir, time.Now()), sessions: newSessions(), attempts: newAttempts(),
		access: options.Fleet.Access(access.New()), ledger: options.Fleet.Ledger(),
		audit: auditor{jobs: make(chan auditJob, 1)}, visited: make(chan struct{}),
	}
	c.visit = sync.OnceFunc(func() { close(c.visited) })
	if site := c.Config.Console.In(c.Dir); site.Cert != "" {
		var err error
		c.tls, err = pki.SiteConfig(site.Cert, site.Key, c.Logger)
		if err != nil {
			return nil, fmt.Errorf("console.cert and console.key: %w", err)
		}
	}
	return c, nil
}

// Link returns a new link that logs in as an administrator.
func (c *Console) Link() string {
	return c.Config.Console.BrowserURL() + linkPath(c.links.key(), time.Now())
}

// Health is nil while the console listens. It is needed most while a broker or the database is down.
func (c *Console) Health() error {
	if !c.listening.Load() {
		return errors.New("not listening yet")
	}
	return nil
}

// Run serves until ctx ends.
func (c *Console) Run(ctx context.Context) error {
	listener, err := c.listen()
	if err != nil {
		return err
	}
	listener = netutil.LimitListener(listener, maxConnections)
	if c.tls != nil {
		listener = tls.NewListener(listener, c.tls)
	}
	ctx, stop := context.WithCancel(ctx)
	server := &http.Server{
		Handler: c.guard(c.routes().mux), BaseContext: func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: headerTimeout, ReadTimeout: transferTimeout, WriteTimeout: transferTimeout, IdleTimeout: transferTimeout,
		MaxHeaderBytes: 64 << 10, ErrorLog: slog.NewLogLogger(c.Logger.Handler(), slog.LevelDebug),
	}
	var running sync.WaitGroup
	running.Go(func() { c.followUsers(ctx) })
	running.Go(func() { c.runAudits(ctx) })
	running.Go(func() { c.warmLedger(ctx) })
	announcer := &announcer{store: c.Store}
	running.Go(func() { c.rates.Record(ctx, c.Fleet, announcer) })
	running.Go(func() { announcer.run(ctx, c.Config.Console.Address) })
	running.Go(func() {
		<-ctx.Done()
		// Every request has ended with ctx, so this waits only for the last answers.
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		if server.Shutdown(grace) != nil {
			_ = server.Close() // only the listener's error, which is closed already
		}
	})
	c.listening.Store(true)
	c.Logger.Info("listening", "address", c.Config.Console.Address, "url", c.Config.Console.BrowserURL())
	err = server.Serve(listener)
	c.listening.Store(false)
	stop()
	running.Wait()
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

func (c *Console) listen() (net.Listener, error) {
	if c.Listener != nil {
		return c.Listener, nil
	}
	listener, err := net.Listen("tcp", c.Config.Console.Address)
	if err != nil {
		return nil, fmt.Errorf(`%w; stop the program that has the port, set console.address in %s to another, or run "holdfast up --no-console"`, err, c.Dir.File())
	}
	return listener, nil
}

// followUsers keeps the credentials fresh, so that no request has to wait for a broker in order to check its session.
func (c *Console) followUsers(ctx context.Context) {
	for store.Sleep(ctx, recheckInterval) {
		if c.sessions.haveUsers(time.Now()) {
			c.access.Fetch(ctx) // while no broker answers, no user can be changed either
		}
	}
}

// warmLedger fetches the brokers' ledgers at the first login, so that they are ready when the user asks. A
// console that no one opens does not spend the memory.
func (c *Console) warmLedger(ctx context.Context) {
	select {
	case <-c.visited:
		c.ledger.View(ctx)
	case <-ctx.Done():
	}
}

var errConfigFault = refuse(http.StatusConflict, "the configuration has a fault now")

func (c *Console) currentConfig() (*config.Config, error) {
	current, err := c.Reload()
	if err != nil {
		return nil, fmt.Errorf(`%w; correct it with the help of "holdfast config check": %w`, errConfigFault, err)
	}
	return current, nil
}
