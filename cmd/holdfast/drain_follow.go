package main

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/holdfast-mqtt/holdfast/heartbeat"
	"github.com/holdfast-mqtt/holdfast/ingest"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/fleet"
	"github.com/holdfast-mqtt/holdfast/internal/logging"
)

// brokerFollower lets a worker take a changed list of brokers at SIGHUP.
type brokerFollower struct {
	source config.Source
	log    *slog.Logger
	apply  func(*config.Config) error
}

type followingIngest struct {
	*ingest.Worker
	brokerFollower
}

type followingHeartbeat struct {
	*heartbeat.Worker
	brokerFollower
}

// Reload implements service.Reloader.
func (f brokerFollower) Reload(context.Context) error {
	loaded, _, err := config.Load(f.source)
	if err == nil {
		err = f.apply(loaded)
	}
	if err != nil {
		f.log.Error("the reload is refused, and nothing has changed", slog.Any("error", err), logging.Always())
	} else {
		f.log.Info("took the list of brokers from the configuration", "brokers", loaded.BrokerNames())
	}
	return err
}

// changingFleet is the fleet of the latest configuration.
type changingFleet struct {
	in      *installation
	mu      sync.Mutex
	brokers *fleet.Fleet
}

func (f *changingFleet) follow(c *config.Config) error {
	next, err := fleet.Open(f.in.dir, c.Brokers, c.OwnBrokerNames(), f.in.log)
	if err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.brokers.Close()
	f.brokers = next
	return nil
}

func (f *changingFleet) lag(ctx context.Context) (time.Duration, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.brokers.Lag(ctx)
}
