// Package heartbeat looks after the store: it gives dead workers' batches to live ones, gives up on
// a message that always fails, applies retention, builds indexes, forgets workers that are gone, and sends canaries.
package heartbeat

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/holdfast-mqtt/holdfast/internal/base/logging"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// Options configure a Worker.
type Options struct {
	// Name should differ between workers, or the status shows them as one.
	Name  string
	Store Store
	// Keep and KeepFailed are how long messages and failed keep an entry. Zero is for ever.
	Keep, KeepFailed time.Duration
	// Tenants have a Keep and a KeepFailed of their own, in whichever place.
	Tenants map[string]config.Tenant
	// BrokerLag returns the age of the oldest record that a route has yet to read, on any broker.
	// Keep counts back from there, and no message is deleted while it fails. If it is nil, only
	// the inbox counts as a backlog.
	BrokerLag func(context.Context) (time.Duration, error)
	// A canary goes through each of Brokers on each of Routes.
	Brokers []Broker
	Routes  []string
	Devices Devices
	// DeviceIndexes is store.device_indexes.
	DeviceIndexes []config.MessageTime
	// Logger defaults to slog.Default().
	Logger *slog.Logger
	// Metrics may be nil.
	Metrics prometheus.Registerer
}

const (
	leaseInterval     = 250 * time.Millisecond
	measureInterval   = 5 * time.Second
	retentionInterval = 10 * time.Second
	// forgetAfter is how long a worker that is gone stays in the status.
	forgetAfter = 24 * time.Hour
)

// Worker is a heartbeat. Any number can share a store.
type Worker struct {
	options Options
	store   Store
	logger  *slog.Logger
	contact *store.Contact
	metrics *metrics

	targetsMutex sync.Mutex
	targets      targets
	// targetsChanged holds a signal that sendCanaries has yet to take.
	targetsChanged chan struct{}

	devices atomic.Pointer[Devices]
	// devicesChanged holds a signal that countDevices has yet to take.
	devicesChanged chan struct{}

	// reached has, for each rule, the time before which it has deleted everything. It was last reset at swept.
	reached map[string]time.Time
	swept   time.Time
	waits   *groupWaits
}

// New checks the options. It connects to nothing.
func New(o Options) (*Worker, error) {
	switch {
	case o.Name == "" || o.Store == nil:
		return nil, errors.New("heartbeat needs a name and a store")
	case o.Keep < 0 || o.KeepFailed < 0:
		return nil, errors.New("store.keep and store.keep_failed cannot be negative; 0 keeps for ever")
	}
	logger := cmp.Or(o.Logger, slog.Default())
	contact := store.NewContact(logger)
	waits := newGroupWaits(logger)
	metrics, err := newMetrics(o.Metrics, contact.Err, waits)
	if err != nil {
		return nil, err
	}
	w := &Worker{
		options: o, store: o.Store, logger: logger, contact: contact, metrics: metrics, waits: waits,
		targets: targets{o.Brokers, o.Routes}, targetsChanged: make(chan struct{}, 1), devicesChanged: make(chan struct{}, 1),
	}
	w.devices.Store(&o.Devices)
	return w, nil
}

// Run works until ctx ends, and returns nil. It waits out an absent database, and fails only if the
// store turns out at the start to need a person.
func (w *Worker) Run(ctx context.Context) error {
	if err := w.contact.Await(ctx, w.store); err != nil || ctx.Err() != nil {
		return err
	}
	var running sync.WaitGroup
	every := func(interval time.Duration, pass func()) {
		running.Go(func() {
			for more := true; more; more = store.Sleep(ctx, interval) {
				pass()
			}
		})
	}
	every(leaseInterval, func() { w.contact.Note(ctx, w.releaseExpiredLeases(ctx)) })
	every(measureInterval, func() { w.measure(ctx) })
	every(indexInterval, func() { w.keepIndexes(ctx) })
	running.Go(func() { w.sendCanaries(ctx) })
	running.Go(func() { w.countDevices(ctx) })
	var waiting bool
	every(retentionInterval, func() {
		err := w.applyRetention(ctx, time.Now())
		if ctx.Err() != nil || w.Health() != nil {
			return // an outage is reported already
		}
		const waits = "retention waits, and the store grows meanwhile"
		if err != nil {
			w.logger.Warn(waits, "error", err)
		} else if waiting {
			w.logger.Info("retention goes on", logging.Ends(waits))
		}
		waiting = err != nil
	})
	store.Announce(ctx, w.store, "heartbeat", w.options.Name, w.Health, w.logger)
	running.Wait()
	return nil
}

// Health is nil while the database answers, and otherwise the cause.
func (w *Worker) Health() error { return w.contact.Err() }
