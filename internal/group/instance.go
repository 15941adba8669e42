package group

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast-mqtt/holdfast/internal/base/logging"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	// lastCallTime is how long a batch under way may still take when the instance is told to stop.
	lastCallTime = 5 * time.Second
	// leaveTime bounds how long an absent database delays the end.
	leaveTime = 2 * time.Second
)

// shared is what all parts of an instance use.
type shared struct {
	Options
	leases *leaseBoard
	status *statusBoard
	// appended wakes the worker when this instance's reader has added to the queue.
	appended chan struct{}
	unlisted sync.Once
}

// Instance is one of the programs that share a group's work.
type Instance struct {
	*shared
	handler Handler
	started atomic.Bool
}

// New checks the options. It does not reach the database.
func New(options Options, handler Handler) (*Instance, error) {
	options, err := options.checked()
	if err != nil {
		return nil, err
	}
	options.Logger = slog.New(logging.Fold(options.Logger.Handler())).With("group", options.Backend.ID().Name)
	s := &shared{Options: options, leases: newLeaseBoard(), status: &statusBoard{logger: options.Logger}, appended: make(chan struct{}, 1)}
	return &Instance{shared: s, handler: handler}, nil
}

// Run is New and Instance.Run.
func Run(ctx context.Context, options Options, handler Handler) error {
	instance, err := New(options, handler)
	if err != nil {
		return err
	}
	return instance.Run(ctx)
}

// Run works until ctx ends, and returns nil. It waits out an absent database, and fails for what needs a person.
func (in *Instance) Run(ctx context.Context) error {
	if in.started.Swap(true) {
		return errors.New("an instance runs only once; make a new one")
	}
	defer logging.Flush(in.Logger)
	c := newCoordinator(in.shared)
	defer in.end(ctx, c)
	if err := in.prepare(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	running, working := errgroup.WithContext(ctx)
	// The lease and the batch under way both outlast the order to stop.
	lastCall, endLastCall := context.WithCancel(context.WithoutCancel(ctx))
	defer endLastCall()
	running.Go(func() error { return c.run(lastCall) })
	running.Go(func() error { return in.lead(working) })
	running.Go(func() error {
		defer endLastCall()
		return newWorker(in.shared, in.handler).run(working, lastCall)
	})
	<-working.Done()
	store.Sleep(lastCall, lastCallTime)
	endLastCall()
	return running.Wait()
}

func (in *Instance) prepare(ctx context.Context) error {
	for more := true; more; more = store.Sleep(ctx, store.RetryInterval) {
		err := in.Backend.Prepare(ctx, in.Selection)
		if err == nil || store.IsPermanent(err) {
			return err
		}
		in.status.note(ctx, leasing, err)
	}
	return nil
}

func (in *Instance) end(ctx context.Context, c *coordinator) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTime)
	defer cancel()
	if err := c.leave(ctx); err != nil && !errors.Is(err, ErrUnlisted) {
		in.Logger.Warn("cannot hand the work over, so the other instances wait for the lease to run out", "error", err)
	}
	in.leases.set(lease{})
	in.status.noteOldest(nil)
	in.Backend.Close(ctx)
}
