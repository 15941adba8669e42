package main

import (
	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/heartbeat"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/service"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

func (a *app) heartbeatCommand() *cobra.Command {
	return a.workerCommand(&cobra.Command{Use: "heartbeat", Short: "Run one worker that retries stalled batches and applies retention"}, (*process).heartbeat)
}

func (p *process) heartbeat(database store.Store, name string) (service.Part, error) {
	options := heartbeat.Options{
		Name: name, Store: database, Keep: p.Store.Keep, KeepFailed: p.Store.KeepFailed, Tenants: p.Tenants,
		Logger: p.logOf("heartbeat", name), Metrics: p.metrics,
	}
	follower := brokerFollower{p.source, options.Logger, func(*config.Config) error { return nil }}
	// Only deleting messages needs the brokers, and with them the admin certificate.
	if options.DeletesMessages() {
		brokers, err := p.openFleet("")
		if err != nil {
			return service.Part{}, err
		}
		changing := &changingFleet{in: p.installation, brokers: brokers}
		options.BrokerLag, follower.apply = changing.lag, changing.follow
	}
	worker, err := heartbeat.New(options)
	return service.Part{Name: "heartbeat", Role: followingHeartbeat{worker, follower}}, usage(err)
}
