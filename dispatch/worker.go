// Package dispatch hands each device its commands from the store, one at a time and in order, through the broker
// that has the device now. It also ends commands whose time is up, and takes a lost broker's devices offline.
package dispatch

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/holdfast-mqtt/holdfast/internal/admin"
	"github.com/holdfast-mqtt/holdfast/internal/base/logging"
	"github.com/holdfast-mqtt/holdfast/internal/command"
	"github.com/holdfast-mqtt/holdfast/internal/model/presence"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	// storeTimeout bounds the calls of one pass, so that a server which has gone silent does not hold a worker for ever.
	storeTimeout = 20 * time.Second
	// lastCallTimeout bounds how long an absent database delays a worker's exit.
	lastCallTimeout = time.Second
)

// Store is what a Worker needs of a store.
type Store interface {
	store.Checker
	store.Liveness
	store.CommandStore
	command.DeviceStore
	OnlineRuns(ctx context.Context) (map[presence.Run]int, error)
}

// Options configure a Worker.
type Options struct {
	// Name should differ between workers, or the status shows them as one.
	Name  string
	Store Store
	Configuration
	// Logger defaults to slog.Default().
	Logger *slog.Logger
	// Metrics may be nil.
	Metrics prometheus.Registerer
}

// Configuration is the part of the options that can change while a worker runs.
type Configuration struct {
	// While the Settings have commands off, the worker only waits.
	Settings command.Settings
	Brokers  []Broker
}

// Broker is one of Holdfast's own.
type Broker struct {
	Name string
	// URL is that of its admin API, and Client has the admin certificate.
	URL    string
	Client *admin.Client
}

func (c Configuration) equal(other Configuration) bool {
	return c.Settings == other.Settings &&
		slices.EqualFunc(c.Brokers, other.Brokers, func(a, b Broker) bool { return a.Name == b.Name && a.URL == b.URL })
}

// Worker is a dispatcher. Any number can share a store.
type Worker struct {
	name    string
	store   Store
	logger  *slog.Logger
	contact *store.Contact
	metrics *metrics
	timing  timing

	mutex         sync.Mutex
	configuration Configuration
	// restart ends the work under the configuration that is being replaced.
	restart context.CancelFunc
}

// New checks the options. It connects to nothing.
func New(o Options) (*Worker, error) {
	if o.Name == "" || o.Store == nil {
		return nil, errors.New("dispatch needs a name and a store")
	}
	metrics, err := newMetrics(o.Metrics)
	if err != nil {
		return nil, err
	}
	logger := cmp.Or(o.Logger, slog.Default())
	return &Worker{
		name: o.Name, store: o.Store, logger: logger, contact: store.NewContact(logger), metrics: metrics, timing: defaultTiming(),
		configuration: o.Configuration, restart: func() {},
	}, nil
}

// Configure replaces the configuration, also while the worker runs.
func (w *Worker) Configure(c Configuration) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if !w.configuration.equal(c) {
		w.configuration = c
		w.restart()
	}
}

// Health is nil while the database answers or commands are off, and otherwise the cause. A broker that is away
// does not count, since the worker serves the others.
func (w *Worker) Health() error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if !w.configuration.Settings.On() {
		return nil
	}
	return w.contact.Err()
}

// Run works until ctx ends, and returns nil. It waits out an absent database or broker, and fails only if the
// store turns out at the start to need a person.
func (w *Worker) Run(ctx context.Context) (err error) {
	for err == nil && ctx.Err() == nil {
		unchanged, restart := context.WithCancel(ctx)
		w.mutex.Lock()
		configuration := w.configuration
		w.restart = restart
		w.mutex.Unlock()
		if configuration.Settings.On() {
			err = w.work(unchanged, configuration)
		} else {
			w.rest(unchanged, configuration.Settings)
		}
		restart()
	}
	return err
}

// rest tells senders that have no configuration that commands are off, if they were on.
func (w *Worker) rest(ctx context.Context, settings command.Settings) {
	// An installation that never had commands may lack the right to ask, so an error is no news.
	if _, err := command.SavedSettings(ctx, w.store); err == nil {
		_ = command.SaveSettings(ctx, w.store, settings)
	}
	<-ctx.Done()
}

func (w *Worker) work(ctx context.Context, c Configuration) error {
	if err := w.contact.Await(ctx, w.store); err != nil || ctx.Err() != nil {
		return err
	}
	w.logger.Info("dispatching commands", slog.String("filter", c.Settings.Filter), logging.Always())
	leases := newLeases(w.store, w.name, w.timing.leaseTerm)
	due := newAgenda()
	brokers := newFleet(c.Brokers, w, leases, due)
	sender := &sender{Worker: w, settings: c.Settings, leases: leases, brokers: brokers, agenda: due}
	upkeep := &upkeep{Worker: w, settings: c.Settings, leases: leases, agenda: due, queue: command.NewQueue(w.store)}
	census := &census{Worker: w, leases: leases, brokers: brokers}

	// The sender's last passes need the brokers and the leases.
	support, stopSupport := context.WithCancel(context.WithoutCancel(ctx))
	var supporting sync.WaitGroup
	brokers.follow(support, &supporting)
	supporting.Go(func() {
		w.repeat(support, w.timing.leaseTerm/renewalsPerTerm, func(ctx context.Context) error {
			defer due.signal()
			return leases.renew(ctx)
		})
	})
	var running sync.WaitGroup
	running.Go(func() { w.repeat(ctx, upkeepInterval, upkeep.pass) })
	running.Go(func() { w.repeat(ctx, censusInterval, census.pass) })
	running.Go(func() { sender.run(ctx) })
	// A worker that shows in the status has saved the settings, so a processor can send.
	w.contact.Note(ctx, command.SaveSettings(ctx, w.store, c.Settings))
	store.Announce(ctx, w.store, "dispatch", w.name, func() error { return cmp.Or(w.contact.Err(), brokers.problem()) }, w.logger)
	running.Wait()
	stopSupport()
	supporting.Wait()

	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastCallTimeout)
	defer cancel()
	_ = leases.release(last) // they run out by themselves
	return nil
}

// repeat runs a pass that uses the store, until ctx ends.
func (w *Worker) repeat(ctx context.Context, pause time.Duration, pass func(context.Context) error) {
	for running := true; running; running = store.Sleep(ctx, pause) {
		call, cancel := context.WithTimeout(ctx, storeTimeout)
		if err := pass(call); !errors.Is(err, errNotDue) {
			w.contact.Note(ctx, err)
		}
		cancel()
	}
}

// errNotDue is the result of a pass that had nothing to ask of the store, and so says nothing of it.
var errNotDue = errors.New("nothing is due")
