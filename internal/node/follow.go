package node

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/base/logging"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/node/service"
)

// watchInterval is how often a worker looks at its configuration's files.
const watchInterval = time.Second

// worker is a role with the ways to change its configuration while it runs.
type worker struct {
	service.Role
	// setRoutes is nil for a worker that reads no route.
	setRoutes func(map[string]config.Route) error
	// setBrokers is nil for a worker that talks to no broker.
	setBrokers func(*config.Config) error
	// setCommands is nil for a worker that has nothing to do with them.
	setCommands func(*config.Config) error
}

// follower runs a worker, and gives it the routes and the commands' settings whenever the configuration's files change. It
// gives it the list of brokers only at a reload.
type follower struct {
	worker
	source config.Source
	reread func() (*config.Config, error)
	log    *slog.Logger

	// mutex keeps an older reading of the files from being applied after a newer one.
	mutex  sync.Mutex
	routes map[string]config.Route
}

// Run implements service.Role.
func (f *follower) Run(ctx context.Context) error {
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	watching.Go(func() {
		f.source.Watch(ctx, watchInterval, func() {
			if err := f.load(f.takeSettings); err != nil {
				f.log.Error("the configuration has changed and is not usable, so the routes stay as they are", slog.Any("error", err), logging.Always())
			}
		})
	})
	return f.Role.Run(ctx)
}

// Reload implements service.Reloader.
func (f *follower) Reload(context.Context) error {
	err := f.load(func(loaded *config.Config) error {
		if err := f.takeBrokers(loaded); err != nil {
			return err
		}
		return f.takeSettings(loaded)
	})
	if err != nil {
		f.log.Error("the reload is refused, and nothing has changed", slog.Any("error", err), logging.Always())
	}
	return err
}

func (f *follower) load(apply func(*config.Config) error) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	loaded, err := f.reread()
	if err != nil {
		return err
	}
	return apply(loaded)
}

func (f *follower) takeBrokers(loaded *config.Config) error {
	if f.setBrokers == nil {
		return nil
	}
	if err := f.setBrokers(loaded); err != nil {
		return err
	}
	f.log.Info("took the list of brokers from the configuration", "brokers", loaded.BrokerNames())
	return nil
}

func (f *follower) takeSettings(loaded *config.Config) error {
	if f.setCommands != nil {
		if err := f.setCommands(loaded); err != nil {
			return err
		}
	}
	return f.takeRoutes(loaded)
}

func (f *follower) takeRoutes(loaded *config.Config) error {
	if f.setRoutes == nil || maps.EqualFunc(f.routes, loaded.Routes, config.Route.Equal) {
		return nil
	}
	if err := f.setRoutes(loaded.Routes); err != nil {
		return err
	}
	f.routes = loaded.Routes
	f.log.Info("took the routes from the configuration", slog.Any("routes", routeNames(f.routes)), logging.Always())
	return nil
}

func routeNames(routes map[string]config.Route) []string { return slices.Sorted(maps.Keys(routes)) }
