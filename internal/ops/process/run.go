package process

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/holdfast-mqtt/holdfast/internal/base/logging"
	"github.com/holdfast-mqtt/holdfast/internal/group"
	"github.com/holdfast-mqtt/holdfast/internal/group/groupmetrics"
	"github.com/holdfast-mqtt/holdfast/internal/node/service"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storeurl"
)

// longestStartPause bounds the pause between two empty batches at the start.
const longestStartPause = 4 * time.Second

// Receiver is a Program or an Endpoint.
type Receiver interface {
	// Start returns nil once the receiver has taken an empty batch. After group.ErrNotNow it is called again.
	Start(ctx context.Context) error
	Handle(ctx context.Context, batch []store.Message) error
	Close()
}

// Options say which group to run.
type Options struct {
	ID store.GroupID
	// Group needs a Logger. Run sets its Backend and NoTransaction.
	Group group.Options
	// Metrics is the address for metrics and probes. Without one, nothing listens.
	Metrics string
}

// Run gives the group's messages to the receiver until ctx ends.
func Run(ctx context.Context, database store.Store, options Options, receiver Receiver) error {
	log := options.Group.Logger
	defer logging.Flush(log)
	backend, err := storeurl.OpenGroup(ctx, database, options.ID)
	if ctx.Err() != nil {
		return nil
	}
	if err != nil {
		return usage.Mark(err)
	}
	options.Group.Backend, options.Group.NoTransaction = backend, true
	instance, err := group.New(options.Group, receiver.Handle)
	if err != nil {
		return usage.Mark(err)
	}
	metrics := prometheus.NewRegistry()
	metrics.MustRegister(groupmetrics.New(instance.Status), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	r := &role{instance: instance, receiver: receiver, startTime: cmp.Or(options.Group.Timeout, group.DefaultTimeout), log: log}
	part := service.Part{Name: "group " + options.ID.Name, Role: r}
	return service.Process{Group: service.Group{{part}}, Monitor: options.Metrics, Metrics: metrics, Log: log}.Run(ctx)
}

// role is an instance with its receiver.
type role struct {
	instance  *group.Instance
	receiver  Receiver
	startTime time.Duration
	log       *slog.Logger
	// waitsFor is why the receiver has yet to take an empty batch.
	waitsFor atomic.Pointer[error]
}

// Run starts the receiver first, so that a wrong command, URL or token neither makes a group nor takes work
// from other instances.
func (r *role) Run(ctx context.Context) error {
	defer r.receiver.Close()
	err := r.start(ctx)
	if errors.Is(err, group.ErrNotNow) {
		err = r.awaitReceiver(ctx, err)
	}
	if ctx.Err() != nil {
		return nil
	}
	if err != nil {
		return err
	}
	return r.instance.Run(ctx)
}

func (r *role) start(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, r.startTime)
	defer cancel()
	return r.receiver.Start(ctx)
}

// awaitReceiver fails only when ctx ends.
func (r *role) awaitReceiver(ctx context.Context, cause error) error {
	const waiting = "waiting to join the group until an empty batch is done"
	for pause := store.RetryInterval; cause != nil && ctx.Err() == nil; pause = min(2*pause, longestStartPause) {
		r.waitsFor.Store(new(cause))
		r.log.Warn(waiting, "error", cause)
		if store.Sleep(ctx, pause) {
			cause = r.start(ctx)
		}
	}
	if cause == nil {
		r.waitsFor.Store(nil)
		r.log.Info("an empty batch is done, so the instance joins its group", logging.Ends(waiting))
	}
	return cause
}

func (r *role) Health() error {
	if cause := r.waitsFor.Load(); cause != nil {
		return *cause
	}
	return r.instance.Status().Err
}
