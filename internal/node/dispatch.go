package node

import (
	"log/slog"

	"github.com/holdfast-mqtt/holdfast/dispatch"
	"github.com/holdfast-mqtt/holdfast/internal/admin"
	"github.com/holdfast-mqtt/holdfast/internal/command"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// newDispatch builds a worker that waits while commands are off, unless it is all that the process runs.
func (n *Node) newDispatch(name string, database store.Store, log *slog.Logger) (worker, error) {
	isAlone := n.options.Role == Dispatch
	if isAlone && !n.in.Commands.On() {
		return worker{}, command.ErrOff
	}
	w, err := dispatch.New(dispatch.Options{Name: name, Store: database, Logger: log, Metrics: n.metrics})
	if err != nil {
		return worker{}, err
	}
	d := &dispatchSetup{node: n, worker: w, log: log, brokers: n.in.Config}
	if err := d.configure(n.in.Config); err != nil {
		if n.options.Role != Heartbeat {
			return worker{}, err
		}
		log.Warn("dispatching no commands; give heartbeat the admin certificate, and start it again", "error", err)
		return worker{Role: w}, nil
	}
	return worker{Role: w, setBrokers: d.setBrokers, setCommands: d.configure}, nil
}

// dispatchSetup gives a worker each new configuration. Its follower calls one method at a time.
type dispatchSetup struct {
	node   *Node
	worker *dispatch.Worker
	log    *slog.Logger
	// brokers is the configuration of the last reload, which is when a new list of brokers counts.
	brokers *config.Config
	// secure is loaded when commands are first on.
	secure workerTLS
}

func (d *dispatchSetup) setBrokers(c *config.Config) error {
	d.brokers = c
	return d.configure(c)
}

func (d *dispatchSetup) configure(c *config.Config) (err error) {
	if !c.Commands.On() {
		d.worker.Configure(dispatch.Configuration{})
		return nil
	}
	if d.secure.config == nil {
		d.secure, err = d.node.loadTLS(Dispatch, pki.Admin(), d.log)
		if err != nil {
			return err
		}
	}
	next := dispatch.Configuration{Settings: command.SettingsOf(c)}
	for _, name := range d.brokers.OwnBrokerNames() {
		url := d.brokers.Brokers[name].AdminDialURL()
		next.Brokers = append(next.Brokers, dispatch.Broker{Name: name, URL: url, Client: admin.NewClient(url, d.secure.config).Trusting(d.secure.roots)})
	}
	d.worker.Configure(next)
	return nil
}
