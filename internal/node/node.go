// Package node builds the roles of one process from an installation's configuration, and runs them.
// It keeps no global state, so one program can run several nodes.
package node

import (
	"context"
	"errors"
	"net"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/holdfast-mqtt/holdfast/broker"
	"github.com/holdfast-mqtt/holdfast/internal/base/logging"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/console"
	"github.com/holdfast-mqtt/holdfast/internal/node/service"
	"github.com/holdfast-mqtt/holdfast/internal/ops/installation"
	"github.com/holdfast-mqtt/holdfast/internal/ops/status"
)

// Role says what a node runs.
type Role string

// The roles.
const (
	// All is every broker of Holdfast's own, one of each worker, and the console.
	All       Role = "all"
	Broker    Role = "broker"
	Ingest    Role = "ingest"
	Dedupe    Role = "dedupe"
	Heartbeat Role = "heartbeat"
	Dispatch  Role = "dispatch"
	Console   Role = "console"
)

// localWorker is the name of each worker of a node that runs All.
const localWorker = "local"

// Options say what a node runs, and how.
type Options struct {
	Role Role
	// Name is the broker's or the worker's. A broker needs none if the configuration has only one.
	Name string
	// NoConsole leaves the console out of All.
	NoConsole bool
	// NoDispatch leaves dispatch out of All and of Heartbeat.
	NoDispatch bool
	// FreePorts has the brokers and the console listen on port 0, in place of their configured ports
	// and URLs. It needs All, since no other node could find them. Such a node can also stop and start a broker.
	FreePorts bool
	// Metrics is the address for metrics and probes, which may have port 0. Without one, nothing listens.
	Metrics string
	// Reloads, if set, has the roles read the configuration again each time that it delivers.
	Reloads <-chan struct{}
	// SetMemoryLimit, if set, is given Go's soft limit whenever the brokers' budgets change. That limit
	// is the whole process's, so only a program that runs nothing else passes debug.SetMemoryLimit.
	SetMemoryLimit func(bytes int64) (previous int64)
	// TendsHeap has a node with a broker collect garbage sooner than Go would. That too affects the whole process.
	TendsHeap bool
}

// Addresses are where a node listens, each as host:port. What it does not run has none.
type Addresses struct {
	Brokers map[string]broker.Addresses
	Console string
	Metrics string
}

// Node is the roles of one process.
type Node struct {
	in      *installation.Installation
	options Options
	metrics *prometheus.Registry
	process service.Process
	// bound does not change once New has returned.
	bound Addresses

	brokers []service.Part
	// stoppable has the brokers by name, and is empty without FreePorts.
	stoppable map[string]*stoppableBroker
	// budgets give the memory budget of each broker that runs here.
	budgets []func() config.Size
	console *console.Console
	// consoleListener is set only with FreePorts. Otherwise the console binds its port when it runs.
	consoleListener net.Listener
}

// New builds the roles, which opens the brokers' journals and binds their ports. Closing the
// installation releases them, also after an error. With FreePorts, New gives the installation a
// configuration with the ports that were bound, so that its OpenFleet reaches this node.
func New(in *installation.Installation, options Options) (*Node, error) {
	if options.FreePorts && options.Role != All {
		return nil, errors.New("only a node that runs all roles can listen on free ports")
	}
	for _, warning := range in.Warnings {
		in.Log.Warn("check the configuration", "warning", warning.String())
	}
	n := &Node{in: in, options: options, metrics: prometheus.NewRegistry(), bound: Addresses{Brokers: map[string]broker.Addresses{}}}
	n.stoppable = map[string]*stoppableBroker{}
	n.metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	n.process = service.Process{Monitor: options.Metrics, Metrics: n.metrics, Log: in.Log, Reloads: options.Reloads}
	if options.Role == All {
		return n, n.buildAll()
	}
	parts, err := n.buildOne()
	n.process.Group = service.Group{parts}
	return n, err
}

// Run returns when ctx has ended or a role has failed, and every role has stopped. It calls onReady
// once, when every role is ready.
func (n *Node) Run(ctx context.Context, onReady func(Addresses)) error {
	defer logging.Flush(n.in.Log)
	var limiting sync.WaitGroup
	defer limiting.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if n.options.SetMemoryLimit != nil && len(n.budgets) > 0 {
		limiting.Go(func() { n.limitMemory(ctx) })
	}
	if n.options.TendsHeap && len(n.budgets) > 0 {
		limiting.Go(func() { tendHeap(ctx) })
	}
	n.process.OnReady = func(monitor string) {
		addresses := n.bound
		addresses.Metrics = monitor
		onReady(addresses)
	}
	return n.process.Run(ctx)
}

// Health gives one line for each role that is not ready.
func (n *Node) Health() error { return n.process.Group.Health() }

// ConsoleLink returns a new link that logs in as an administrator. The node must have a console.
func (n *Node) ConsoleLink() string { return n.console.Link() }

func (n *Node) buildOne() ([]service.Part, error) {
	switch role := n.options.Role; role {
	case Broker:
		name, err := n.in.OneBroker(n.options.Name, "say which broker to run, with --name")
		if err != nil {
			return nil, err
		}
		part, err := n.newBroker(name)
		return []service.Part{part}, err
	case Console:
		sources, err := n.in.OpenSources()
		if err != nil {
			return nil, err
		}
		part, err := n.newConsole(sources)
		return []service.Part{part}, err
	default:
		database, err := n.in.OpenStore()
		if err != nil {
			return nil, err
		}
		return n.newWorkers(n.options.Name, database, role)
	}
}

func (n *Node) buildAll() error {
	if n.options.FreePorts {
		if err := n.bindFreePorts(); err != nil {
			return err
		}
	}
	sources, err := n.in.OpenSources()
	if err != nil {
		return err
	}
	var consoles []service.Part
	if !n.options.NoConsole {
		part, err := n.newConsole(sources)
		if err != nil {
			return err
		}
		consoles = append(consoles, part)
	}
	// Opening a journal writes to it, so it comes after the checks above unless they need the ports.
	if !n.options.FreePorts {
		if err := n.addBrokers(); err != nil {
			return err
		}
	}
	workers, err := n.newWorkers(localWorker, sources.Store, Dedupe, Heartbeat, Ingest)
	if err != nil {
		return err
	}
	var roles []string
	for _, worker := range workers {
		if !n.isOnStandby(Role(worker.Name)) {
			roles = append(roles, worker.Name)
		}
	}
	// The brokers stop last, so that they hear ingest's final acknowledgements.
	n.process.Group = service.Group{append(workers, consoles...), n.brokers}
	n.process.Confirm = func(ctx context.Context) error {
		if err := status.Announced(ctx, sources.Store, localWorker, roles...); err != nil {
			return err
		}
		return n.introducePeers(ctx)
	}
	n.process.Drain = func(ctx context.Context) {
		if !status.AwaitStored(ctx, sources.ForStatus()) {
			n.in.Log.Info("some messages are still on their way, and will be stored after the next start")
		}
	}
	return nil
}

// reread loads the configuration as it is at this moment.
func (n *Node) reread() (*config.Config, error) {
	loaded, _, err := config.Load(n.in.Source)
	if err != nil {
		return nil, err
	}
	return n.withBoundPorts(loaded), nil
}
