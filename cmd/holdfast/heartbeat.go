package main

import (
	"log/slog"
	"maps"
	"net/url"
	"slices"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/heartbeat"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/internal/service"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

func (a *app) heartbeatCommand() *cobra.Command {
	return a.workerCommand(&cobra.Command{Use: "heartbeat", Short: "Run one worker that retries stalled batches, applies retention and sends canaries"}, (*process).heartbeat)
}

func (p *process) heartbeat(database store.Store, name string) (service.Part, error) {
	options := heartbeat.Options{
		Name: name, Store: database, Keep: p.Store.Keep, KeepFailed: p.Store.KeepFailed, Tenants: p.Tenants,
		Logger: p.logOf("heartbeat", name), Metrics: p.metrics,
	}
	follower := brokerFollower{p.source, options.Logger, func(*config.Config) error { return nil }}
	// Deleting messages is not safe without the brokers, and so without the admin certificate.
	if options.DeletesMessages() {
		brokers, err := p.openFleet("")
		if err != nil {
			return service.Part{}, err
		}
		changing := &changingFleet{in: p.installation, brokers: brokers}
		options.BrokerLag, follower.apply = changing.lag, changing.follow
	}
	if options.Routes = slices.Sorted(maps.Keys(p.Routes)); len(options.Routes) > 0 && len(p.OwnBrokerNames()) > 0 {
		var err error
		if options.Brokers, err = p.canaryBrokers(options.Logger); err != nil {
			options.Logger.Warn("sending no canaries; give heartbeat the admin certificate, and start it again", "error", err)
		}
	}
	worker, err := heartbeat.New(options)
	return service.Part{Name: "heartbeat", Role: followingHeartbeat{worker, follower}}, usage(err)
}

func (p *process) canaryBrokers(log *slog.Logger) (brokers []heartbeat.Broker, err error) {
	files := p.files(pki.Admin())
	settings, err := pki.WorkerConfig(files, log)
	if err != nil {
		return nil, err
	}
	roots, err := pki.WatchRoots(files.CA, log)
	if err != nil {
		return nil, err
	}
	p.exportExpiry("heartbeat", settings)
	for _, name := range p.OwnBrokerNames() {
		address, err := url.Parse(p.Brokers[name].DialURL())
		if err != nil {
			return nil, err
		}
		brokers = append(brokers, heartbeat.Broker{Name: name, Address: address.Host, TLS: settings, Roots: roots})
	}
	return brokers, nil
}
