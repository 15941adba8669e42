package installation

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	// storeTimeout is short, since a host that only asks brokers need not reach the store.
	storeTimeout = time.Second
	// routesTimeout is several times what a worker takes to notice a change of its files.
	routesTimeout = 8 * time.Second
	routesPoll    = 100 * time.Millisecond
)

// RouteStanding says whether dedupe goes by this configuration's routes.
type RouteStanding int

// The standings.
const (
	// RoutesUnknown means that the store does not answer here, or that no dedupe is running.
	RoutesUnknown RouteStanding = iota
	RoutesTaken
	RoutesNotTaken
)

// AwaitRoutes waits until a dedupe worker has taken up the routes and their read rules. Each saves its own in the store.
func (in *Installation) AwaitRoutes(ctx context.Context) RouteStanding {
	database := in.storeWithDedupe(ctx)
	if database == nil {
		return RoutesUnknown
	}
	ctx, cancel := context.WithTimeout(ctx, routesTimeout)
	defer cancel()
	for name, route := range in.Routes {
		for {
			if saved, _, err := database.SavedRoute(ctx, name); err == nil && saved.Equal(route) {
				break
			}
			if !store.Sleep(ctx, routesPoll) {
				return RoutesNotTaken
			}
		}
	}
	return RoutesTaken
}

// storeWithDedupe returns nil unless a dedupe worker is alive. It makes no SQLite file.
func (in *Installation) storeWithDedupe(ctx context.Context) store.Store {
	if path, isFile := config.SQLitePath(in.Store.URL); isFile {
		if _, err := os.Stat(path); err != nil {
			return nil
		}
	}
	database, err := in.OpenStore()
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	stats, _ := database.Stats(ctx) // after an error, it has no workers
	if !slices.ContainsFunc(stats.Workers, func(w store.WorkerStatus) bool { return w.Role == "dedupe" && w.Alive }) {
		return nil
	}
	return database
}
