package process

import (
	"cmp"
	"context"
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

// Receiver is a Program or an Endpoint.
type Receiver interface {
	// Start fails for a receiver that only a person can make work.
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
	part := service.Part{Name: "group " + options.ID.Name, Role: role{instance, receiver, cmp.Or(options.Group.Timeout, group.DefaultTimeout)}}
	return service.Process{Group: service.Group{{part}}, Monitor: options.Metrics, Metrics: metrics, Log: log}.Run(ctx)
}

// role is an instance with its receiver.
type role struct {
	instance  *group.Instance
	receiver  Receiver
	startTime time.Duration
}

// Run starts the receiver first, so that a wrong command neither makes a group nor takes work from other instances.
func (r role) Run(ctx context.Context) error {
	defer r.receiver.Close()
	starting, cancel := context.WithTimeout(ctx, r.startTime)
	defer cancel()
	err := r.receiver.Start(starting)
	if ctx.Err() != nil {
		return nil
	}
	if err != nil {
		return err
	}
	return r.instance.Run(ctx)
}

func (r role) Health() error { return r.instance.Status().Err }
