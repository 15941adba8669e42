// Package dedupe moves messages from the inbox to messages, or to failed with the reason why not.
// The store's unique key decides what is a duplicate, so every step can be repeated.
package dedupe

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// Store is what a Worker needs of a store.
type Store interface {
	store.Checker
	store.Liveness
	store.RouteStore
	inbox
	messageStore
	failureStore
	CanaryArrived(ctx context.Context, broker, route, token string) error
	Configured(tenants store.Tenants) store.Places
	AdoptPlaces(ctx context.Context, configured store.Places) error
	SettlePlaces(ctx context.Context) (store.Places, error)
}

type inbox interface {
	Claim(ctx context.Context, worker string, term time.Duration) (*store.Lease, error)
	ClaimWaiting(ctx context.Context, tenant, worker string, term time.Duration) (*store.Lease, error)
	Waiting(ctx context.Context) ([]string, error)
	Renew(ctx context.Context, lease *store.Lease, term time.Duration) error
	Release(ctx context.Context, lease *store.Lease, delay time.Duration) error
	Abandon(ctx context.Context, lease *store.Lease, cause string) error
	Complete(ctx context.Context, lease *store.Lease, duplicates int) error
	// Enqueue takes the messages that are set aside.
	Enqueue(ctx context.Context, batch store.Batch) error
}

// Options configure a Worker.
type Options struct {
	// Name should differ between workers, or the status shows them as one.
	Name  string
	Store Store
	// Routes give each batch its policy. A route that is not here has the settings that a worker
	// last had for it. If none has had it, its batches wait in the inbox for SetRoutes.
	Routes map[string]config.Route
	// Tenants give a new tenant its place. For any other, the store's record counts.
	Tenants map[string]config.Tenant
	// Logger defaults to slog.Default().
	Logger *slog.Logger
	// Metrics may be nil.
	Metrics prometheus.Registerer
}

const (
	// runners is how many goroutines process batches. Each batch takes three calls here and one in ingest,
	// so it takes many runners to keep up with small batches. With large batches, more than one runner for
	// each processor gains nothing, and slows a database that shares the processors. So a runner beyond
	// freeRunners works only while the others hold less than lightLoad bytes.
	runners   = 12
	lightLoad = 256 << 10
	// maxClaims bounds the claims in flight. They all ask for the oldest batch, and the database repeats
	// each one that loses. Without a bound they slow it down, and still more claims build up.
	maxClaims = 2

	// The pause between polls of an empty inbox doubles from the first of these to the second.
	busyPoll = 10 * time.Millisecond
	idlePoll = 50 * time.Millisecond

	// drainTimeout is how long the batches in hand get once the worker is told to stop.
	drainTimeout = 2 * time.Second
)

func freeRunners() int64 { return int64(min(max(runtime.GOMAXPROCS(0), 2), runners/2)) }

// Worker empties the inbox. Any number can share a store.
type Worker struct {
	name         string
	store        Store
	deduplicator *deduplicator
	routes       *routeTable
	logger       *slog.Logger
	contact      *store.Contact
	metrics      *metrics
	term         time.Duration
	// pace has the durations of the claims and renewals that succeeded.
	pace  store.Pace
	awake awakeClock

	queues       *queues
	configured   store.Places
	disagreement atomic.Pointer[error]

	// clock is the time since New.
	clock    func() time.Duration
	debts    debts
	load     sharedLoad
	schedule schedule
	// largeReads has an entry for each large message that a runner of the shared queue is reading, and turnReads
	// for each runner that is reading for any other queue.
	largeReads, turnReads chan struct{}

	// wake has one idle runner try a claim, and wakeTurns one idle runner of the tenants' queues.
	wake, wakeTurns chan struct{}
	// busy counts the runners at work, held the bytes of their batches, and claims the claims in flight.
	busy, held, claims atomic.Int64
	lastBatch          sharedTime
	lastError          sharedTime
}

// New checks the options. It connects to nothing.
func New(o Options) (*Worker, error) {
	if o.Name == "" || o.Store == nil {
		return nil, errors.New("dedupe needs a name and a store")
	}
	metrics, err := newMetrics(o.Metrics)
	if err != nil {
		return nil, err
	}
	logger := cmp.Or(o.Logger, slog.Default())
	started := time.Now()
	w := &Worker{
		name: o.Name, store: o.Store, configured: o.Store.Configured(o.Tenants), logger: logger,
		contact: store.NewContact(logger), metrics: metrics, term: store.LeaseTerm, wake: make(chan struct{}, 1),
		wakeTurns: make(chan struct{}, 1), clock: func() time.Duration { return time.Since(started) },
		largeReads: make(chan struct{}, freeRunners()), turnReads: make(chan struct{}, turnProcessors()),
	}
	w.queues = &queues{logger: logger, pace: &w.pace, usualTimeout: usualPlaceTimeout, tenants: map[string]queue{}}
	w.deduplicator = &deduplicator{store: o.Store, queues: w.queues}
	w.routes = newRouteTable(o.Store, logger)
	w.SetRoutes(o.Routes)
	return w, nil
}

// Run works until ctx ends. Then it finishes or hands back its batches within a few seconds, and
// returns nil. It waits out an absent database, and fails only if the store turns out at the start
// to need a person.
func (w *Worker) Run(ctx context.Context) error {
	if err := w.contact.Await(ctx, w.store); err != nil || ctx.Err() != nil {
		return err
	}
	if err := w.adoptPlaces(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	work, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	var running sync.WaitGroup
	running.Go(func() { store.Announce(ctx, w.store, "dedupe", w.name, w.problem, w.logger) })
	running.Go(func() { w.maintainPlaces(ctx, work) })
	for range runners {
		running.Go(func() { w.runBatches(ctx, work) })
	}
	for range freeRunners() {
		running.Go(func() { w.runTurns(ctx, work) })
	}
	repaid := w.awake.read()
	for polling := true; polling; polling = store.Sleep(ctx, w.pollInterval()) {
		now := w.awake.read()
		w.debts.repay(now - repaid)
		repaid = now
		signal(w.wake)
	}
	defer time.AfterFunc(drainTimeout, abort).Stop()
	running.Wait()
	return nil
}

// Health is nil while the database answers, and otherwise the cause.
func (w *Worker) Health() error { return w.contact.Err() }

func (w *Worker) pollInterval() time.Duration {
	if w.Health() != nil {
		return store.RetryInterval
	}
	if last := w.lastBatch.at.Load(); last != nil {
		return min(max(time.Since(*last), busyPoll), idlePoll)
	}
	return idlePoll
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// runBatches is one runner. It claims batches until ctx ends, and works on them until work ends.
func (w *Worker) runBatches(ctx, work context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.wake:
		}
		for ctx.Err() == nil && w.processNext(work) {
		}
	}
}

// processNext reports whether it got a batch.
func (w *Worker) processNext(ctx context.Context) bool {
	defer w.busy.Add(-1)
	if w.busy.Add(1) > freeRunners() && w.held.Load() >= lightLoad {
		return false
	}
	if w.claims.Add(1) > maxClaims {
		w.claims.Add(-1)
		return false // the next poll wakes a runner again, and so do two batches in a row
	}
	asked, began := time.Now(), w.awake.read()
	lease, err := w.store.Claim(ctx, w.name, w.leaseTerm())
	w.claims.Add(-1)
	isInARow := w.load.noteClaim(lease != nil, w.clock())
	if err == nil {
		w.pace.Note(w.awake.read() - began)
	}
	// A successful claim does not count as a recovery while some batch keeps meeting errors.
	if err != nil || !w.lastError.within(3*retryDelay) {
		w.contact.Note(ctx, err)
	}
	if lease == nil {
		return false
	}
	var size int64
	for i := range lease.Messages {
		size += int64(lease.Messages[i].Size())
	}
	w.held.Add(size)
	defer w.held.Add(-size)
	w.lastBatch.set(asked)
	// After a lone batch, another runner would most likely ask in vain.
	if isInARow {
		signal(w.wake)
	}
	_ = w.process(ctx, lease, asked) // it has dealt with its error
	return true
}

// sharedTime is a time that goroutines share.
type sharedTime struct{ at atomic.Pointer[time.Time] }

func (m *sharedTime) set(at time.Time) { m.at.Store(&at) }

func (m *sharedTime) within(d time.Duration) bool {
	at := m.at.Load()
	return at != nil && time.Since(*at) < d
}
