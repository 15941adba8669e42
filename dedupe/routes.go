package dedupe

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/base/logging"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// saveAgainAfter bounds for how long a store that was lost or replaced lacks a worker's routes.
const saveAgainAfter = time.Minute

var errUnknownRoute = errors.New("the batch's route is not known yet")

// routeTable finds a route's settings: in the configuration, or else in the store, where every worker
// saves its own. So a route that has been removed or renamed is still known, and so is a new one that
// only another worker's configuration has.
type routeTable struct {
	store      routeStore
	logger     *slog.Logger
	configured atomic.Pointer[map[string]config.Route]
	// unknown has the routes whose batches wait.
	unknown atomic.Pointer[[]string]
	// outdated maps a route's name to saved settings that proved wrong: their filter did not match one of
	// its messages.
	outdated sync.Map
	// saved is what the store has from this worker. Only save uses it.
	saved map[string]config.Route
	// savedAllAt is when save last began to save all routes.
	savedAllAt time.Time
	// announced are the routes whose rules this worker last put in force. Only announce uses it.
	announced *map[string]config.Route
}

type routeStore interface {
	store.RouteStore
	PutRulesInForce(ctx context.Context, routes ...config.Route) error
}

func newRouteTable(s routeStore, logger *slog.Logger) *routeTable {
	t := &routeTable{store: s, logger: logger, saved: map[string]config.Route{}}
	t.unknown.Store(new([]string))
	return t
}

// SetRoutes replaces Options.Routes, also while the worker runs. A batch in hand keeps its settings.
func (w *Worker) SetRoutes(routes map[string]config.Route) {
	for route := range routes {
		w.metrics.expect(route)
	}
	w.routes.configured.Store(new(maps.Clone(routes)))
}

// find returns errUnknownRoute if no worker has ever had the route.
func (t *routeTable) find(ctx context.Context, name string) (route config.Route, configured bool, err error) {
	if route, configured := (*t.configured.Load())[name]; configured {
		return route, true, nil
	}
	route, found, err := t.store.SavedRoute(ctx, name)
	if err == nil && !found {
		err = errUnknownRoute
	}
	return route, false, err
}

// settingsFor finds a batch's route. Saved settings count only if their filter selects all of its
// messages. Otherwise they belong to an earlier route of the same name.
func (t *routeTable) settingsFor(ctx context.Context, batch *store.Batch) (config.Route, error) {
	route, configured, err := t.find(ctx, batch.Route)
	if configured || err != nil {
		return route, err
	}
	for i := range batch.Messages {
		if !batch.IsCanary(i) && !filter.Match(route.Filter, batch.Messages[i].Topic) {
			t.outdated.Store(batch.Route, route)
			return config.Route{}, errUnknownRoute
		}
	}
	// With no filter, its messages are read by the rules in force. Its own may be old, and must not replace those.
	route.Filter = ""
	return route, nil
}

// checkKnown returns errUnknownRoute if there is no use in claiming from the route's queue.
func (t *routeTable) checkKnown(ctx context.Context, name string) error {
	route, configured, err := t.find(ctx, name)
	if configured || err != nil {
		return err
	}
	outdated, _ := t.outdated.Load(name)
	if wrong, ok := outdated.(config.Route); ok && wrong.Equal(route) {
		return errUnknownRoute
	}
	return nil
}

// save gives the store the routes that have changed since the last call, and now and then all of them.
func (t *routeTable) save(ctx context.Context) error {
	routes, err := t.announce(ctx)
	if err != nil {
		return err
	}
	if time.Since(t.savedAllAt) >= saveAgainAfter {
		clear(t.saved)
		t.savedAllAt = time.Now()
	}
	for name, route := range routes {
		if saved, known := t.saved[name]; known && saved.Equal(route) {
			continue
		}
		if err := t.store.SaveRoute(ctx, name, route); err != nil {
			return err
		}
		t.saved[name] = route
	}
	return nil
}

// announce returns the configured routes, and puts their read rules in force if they are new. A batch would
// do that too, but the history should say when the rules changed, and not when a message first needed them.
func (t *routeTable) announce(ctx context.Context) (map[string]config.Route, error) {
	routes := t.configured.Load()
	if routes != t.announced {
		if err := t.store.PutRulesInForce(ctx, slices.Collect(maps.Values(*routes))...); err != nil {
			return nil, err
		}
		t.announced = routes
	}
	return *routes, nil
}

// withoutUnknown leaves out the queues that still wait for their routes, and reports those.
func (t *routeTable) withoutUnknown(ctx context.Context, queues []string) []string {
	var unknown []string
	queues = slices.DeleteFunc(queues, func(queue string) bool {
		route, isRoute := store.QueuedRoute(queue)
		if !isRoute {
			return false
		}
		err := t.checkKnown(ctx, route)
		if errors.Is(err, errUnknownRoute) {
			unknown = append(unknown, route)
		}
		return err != nil
	})
	slices.Sort(unknown)
	before := *t.unknown.Swap(&unknown)
	switch {
	case slices.Equal(before, unknown):
	case len(unknown) == 0:
		t.logger.Info("no message waits for its route any more")
	default:
		t.logger.Warn("messages wait for a route that dedupe does not know", slog.Any("error", t.fault()), logging.Always())
	}
	return queues
}

// fault names the routes whose batches wait, if there are any.
func (t *routeTable) fault() error {
	unknown := *t.unknown.Load()
	if len(unknown) == 0 {
		return nil
	}
	return fmt.Errorf("messages wait in the inbox, because this worker's configuration lacks the routes %q; "+
		"add them there, or put a removed one back until the inbox is empty", unknown)
}

// awaitRoute moves a batch to its route's queue, where it occupies no runner and counts no attempt.
func (w *Worker) awaitRoute(ctx context.Context, lease *store.Lease) error {
	// A batch moves only once. Back in an earlier queue it would get the ID that it had there, and Enqueue
	// would add nothing if the old batch of that ID still existed.
	if lease.WaitsFor != "" {
		return errUnknownRoute
	}
	all := make([]int, len(lease.Messages))
	for i := range all {
		all[i] = i
	}
	return w.store.Enqueue(ctx, lease.SetAside(store.RouteQueue(lease.Route), all))
}
