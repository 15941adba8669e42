// Package ingest moves messages from the brokers into the store's inbox. It acknowledges a message
// only once the store has it, and never looks inside a payload. Commands and presence it gives to an Intake.
package ingest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/holdfast-mqtt/holdfast/internal/command"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// Worker subscribes to every route on every broker.
type Worker struct {
	name        string
	database    *database
	subscribers atomic.Pointer[[]*subscriber]
	logger      *slog.Logger
	tuning      tuning
	started     atomic.Bool
	intake      Intake
	// commands are the last settings that had commands on. A backlog may outlast them.
	commands atomic.Pointer[command.Settings]

	options Options
	metrics *metrics
	// changing guards options, running and each subscriber's stop.
	changing sync.Mutex
	// running is set during Run.
	running context.Context
}

// New checks the options. It connects to nothing.
func New(o Options) (*Worker, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	if len(o.Routes) == 0 && !o.Commands.On() {
		return nil, errors.New("ingest has nothing to subscribe to; add a route under routes")
	}
	if o.Logger == nil {
		o.Logger = slog.Default()
	}
	w := &Worker{name: o.Name, database: newDatabase(o.Store, o.Logger), logger: o.Logger, tuning: defaultTuning(), intake: o.Intake}
	w.options, w.metrics = o, newMetrics()
	if err := w.SetBrokers(o.Brokers); err != nil {
		return nil, err
	}
	if err := w.metrics.register(o.Metrics); err != nil {
		return nil, err
	}
	return w, nil
}

// Run works until ctx ends. Then it takes a few seconds at most to store and acknowledge what it
// holds, and returns nil; the brokers keep the rest. It waits out an absent broker or database, and
// fails only if the store turns out at the start to need a person. Call it once.
func (w *Worker) Run(ctx context.Context) error {
	if w.started.Swap(true) {
		return errors.New("an ingest worker runs only once; make a new one")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	wait := w.subscribe(ctx)
	err := w.database.await(ctx)
	if err == nil {
		store.Announce(ctx, w.database, "ingest", w.name, w.Health, w.logger)
	}
	cancel()
	wait()
	return err
}

// Health is nil while the database answers and every subscription is up. Otherwise it names each
// cause.
func (w *Worker) Health() error {
	var all problems
	if err := w.database.contact.Err(); err != nil {
		all = append(all, fmt.Errorf("database: %w", err))
	}
	for _, s := range w.current() {
		if err := s.health(); err != nil {
			all = append(all, fmt.Errorf("broker %s, route %s: %w", s.broker.Name, s.route, err))
		}
	}
	if all == nil {
		return nil
	}
	return all
}

// problems stay on one line, for logs and tables.
type problems []error

func (p problems) Unwrap() []error { return p }

func (p problems) Error() string {
	texts := make([]string, len(p))
	for i, err := range p {
		texts[i] = err.Error()
	}
	return strings.Join(texts, " | ")
}
