package node

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/holdfast-mqtt/holdfast/heartbeat"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/ops/fleet"
	"github.com/holdfast-mqtt/holdfast/internal/ops/installation"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

func (n *Node) newHeartbeat(name string, database store.Store, log *slog.Logger) (worker, error) {
	options := heartbeat.Options{
		Name: name, Store: database, Keep: n.in.Store.Keep, KeepFailed: n.in.Store.KeepFailed, Tenants: n.in.Tenants, Routes: routeNames(n.in.Routes),
		Devices: countedDevices(n.in.Config), DeviceIndexes: n.in.Store.DeviceIndexes, Logger: log, Metrics: n.metrics,
	}
	var lag *brokerLag
	// Deleting messages is not safe without the brokers, and so without the admin certificate.
	if options.DeletesMessages() {
		lag = &brokerLag{in: n.in, brokers: &fleet.Fleet{}}
		if err := lag.setBrokers(n.in.Config); err != nil {
			return worker{}, err
		}
		n.in.OnClose(lag.close)
		options.BrokerLag = lag.measure
	}
	secure := n.canaryTLS(log)
	options.Brokers = canaryBrokers(n.in.Config, secure)
	w, err := heartbeat.New(options)
	setBrokers := func(c *config.Config) error {
		if lag != nil {
			if err := lag.setBrokers(c); err != nil {
				return err
			}
		}
		w.SetBrokers(canaryBrokers(c, secure))
		return nil
	}
	setRoutes := func(routes map[string]config.Route) error {
		w.SetRoutes(routeNames(routes))
		return nil
	}
	setCommands := func(c *config.Config) error {
		w.SetDevices(countedDevices(c))
		return nil
	}
	return worker{Role: w, setRoutes: setRoutes, setBrokers: setBrokers, setCommands: setCommands}, err
}

func countedDevices(c *config.Config) heartbeat.Devices {
	devices := heartbeat.Devices{On: c.Commands.On(), Expect: map[string]time.Duration{}}
	for name, role := range c.Roles {
		if role.Expect > 0 {
			devices.Expect[name] = role.Expect
		}
	}
	return devices
}

// canaryTLS is empty where no canaries can be sent. Heartbeat does its other work without them.
func (n *Node) canaryTLS(log *slog.Logger) workerTLS {
	if len(n.in.OwnBrokerNames()) == 0 {
		return workerTLS{}
	}
	secure, err := n.loadTLS(Heartbeat, pki.Admin(), log)
	if err != nil {
		log.Warn("sending no canaries; give heartbeat the admin certificate, and start it again", "error", err)
	}
	return secure
}

func canaryBrokers(c *config.Config, secure workerTLS) (brokers []heartbeat.Broker) {
	if secure.config == nil {
		return nil
	}
	for _, name := range c.OwnBrokerNames() {
		address := strings.TrimPrefix(c.Brokers[name].DialURL(), "mqtts://")
		brokers = append(brokers, heartbeat.Broker{Name: name, Address: address, TLS: secure.config, Roots: secure.roots})
	}
	return brokers
}

// brokerLag asks the brokers of the latest configuration how far behind their routes are.
type brokerLag struct {
	in      *installation.Installation
	mutex   sync.Mutex
	brokers *fleet.Fleet
}

func (l *brokerLag) setBrokers(c *config.Config) error {
	next, err := fleet.Open(l.in.Dir, c.Brokers, c.OwnBrokerNames(), l.in.Log)
	if err != nil {
		return err
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.brokers.Close()
	l.brokers = next
	return nil
}

func (l *brokerLag) measure(ctx context.Context) (time.Duration, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.brokers.Lag(ctx)
}

func (l *brokerLag) close() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.brokers.Close()
}
