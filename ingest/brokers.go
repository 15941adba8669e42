package ingest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/holdfast-mqtt/holdfast/internal/base/logging"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/dial"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
)

// SetBrokers changes the brokers to read from, also while the worker runs. Subscriptions to a broker
// with the same name, URL and kind go on undisturbed. The others end as they do when the worker stops.
// After an error nothing has changed.
func (w *Worker) SetBrokers(brokers []Broker) error {
	w.changing.Lock()
	defer w.changing.Unlock()
	options := w.options
	options.Brokers = brokers
	return w.apply(options)
}

// SetRoutes changes the routes to read, also while the worker runs. A route that is left out may have
// a backlog, so it is still read: from one of our brokers until that no longer has it, and from
// another maker's until the worker stops. There, a route that overlaps it waits for a restart, and
// Health says so. After an error nothing has changed.
func (w *Worker) SetRoutes(routes map[string]config.Route) error {
	w.changing.Lock()
	defer w.changing.Unlock()
	options := w.options
	options.Routes = routes
	return w.apply(options)
}

// apply starts and stops subscribers until they are those that the options ask for.
func (w *Worker) apply(options Options) error {
	if err := options.check(); err != nil {
		return err
	}
	endpoints := make([]dial.Endpoint, len(options.Brokers))
	for i, broker := range options.Brokers {
		endpoint, err := broker.endpoint()
		if err != nil {
			return err
		}
		endpoints[i] = endpoint
	}
	w.options = options
	if options.Commands.On() {
		w.commands.Store(&options.Commands)
	}
	overlapped := w.overlappedBrokers()
	var kept []*subscriber
	for _, s := range w.current() {
		if s.adopt(&options, overlapped[s.broker.Name]) {
			kept = append(kept, s)
			continue
		}
		if s.stop != nil {
			s.stop() // before its successor uses the client ID
		}
		w.metrics.forget(s.broker.Name, s.route)
	}
	for i, broker := range options.Brokers {
		routes := options.routesOn(broker)
		for _, route := range slices.Sorted(maps.Keys(routes)) {
			readsIt := func(s *subscriber) bool {
				inTheWay := overlapped[broker.Name] && filter.Overlap(s.filter, routes[route].Filter)
				return s.broker.sameAs(broker) && (s.route == route || inTheWay)
			}
			if !slices.ContainsFunc(kept, readsIt) {
				kept = append(kept, w.newSubscriber(broker, endpoints[i], route))
			}
		}
	}
	w.subscribers.Store(&kept)
	w.startSubscribers()
	return nil
}

// overlappedBrokers names the external brokers where a configured route overlaps a removed one that
// is still read. Each session there gets its own copy of a message, so reading both would store twice
// what has no ID. Until a restart, the subscribers of such a broker keep their filters.
func (w *Worker) overlappedBrokers() map[string]bool {
	overlapped := map[string]bool{}
	for _, s := range w.current() {
		if s.overlapFault(&w.options) != nil {
			overlapped[s.broker.Name] = true
		}
	}
	return overlapped
}

// overlapFault is nil unless the subscriber reads a removed route from an external broker, and a
// configured route overlaps it.
func (s *subscriber) overlapFault(options *Options) error {
	_, configured := options.Routes[s.route]
	if configured || !s.broker.External || !slices.ContainsFunc(options.Brokers, s.broker.sameAs) {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(options.Routes)) {
		if filter.Overlap(s.filter, options.Routes[name].Filter) {
			return fmt.Errorf("it has left the configuration but is still read, and the route %s overlaps it; "+
				"restart ingest to apply the new routes on this broker", name)
		}
	}
	return nil
}

// adopt reports whether the subscriber can go on under the options, and notes whether they have its route.
func (s *subscriber) adopt(options *Options, keepFilter bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	route, configured := options.routesOn(s.broker)[s.route]
	if !configured && !s.removed && s.broker.External {
		s.logger.Warn("the route has left the configuration, and is read until ingest restarts, so that its backlog is not lost")
	}
	s.removed = !configured
	overlap := s.overlapFault(options)
	if overlap != nil && s.overlap == nil {
		s.logger.Warn("a change of routes waits for a restart", "error", overlap)
	}
	s.overlap = overlap
	filterStays := keepFilter || s.removed || route.Filter == s.filter
	return filterStays && !s.finished && slices.ContainsFunc(options.Brokers, s.broker.sameAs)
}

// finishIfRemoved ends the work on a route that both the configuration and our broker have given up.
func (s *subscriber) finishIfRemoved(err error) (finished bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, refused := errors.AsType[notAuthorized](err)
	if s.removed && refused && !s.broker.External {
		s.finished, s.problem = true, nil
		s.worker.metrics.forget(s.broker.Name, s.route)
		s.logger.Info("the route has left the configuration and the broker", logging.Ends(notSubscribed))
	}
	return s.finished
}

func (b Broker) sameAs(other Broker) bool {
	return b.Name == other.Name && b.URL == other.URL && b.External == other.External
}

func (w *Worker) current() []*subscriber {
	if all := w.subscribers.Load(); all != nil {
		return *all
	}
	return nil
}

func (w *Worker) newSubscriber(broker Broker, at dial.Endpoint, route string) *subscriber {
	meters := w.metrics.of(broker.Name, route)
	queue := newQueue(meters.held)
	queue.isUrgent = route == config.CommandsRoute
	return &subscriber{
		worker:   w,
		broker:   broker,
		endpoint: at,
		route:    route,
		filter:   w.options.routesOn(broker)[route].Filter,
		clientID: mqtt.IngestClientID(w.name, route),
		logger:   w.logger.With("broker", broker.Name, "route", route),
		meters:   meters,
		queue:    queue,
		stalled:  make(chan struct{}, 1),
		written:  make(chan struct{}),
		problem:  errStarting,
	}
}

// subscribe runs the subscribers, and any that are added later, until ctx ends. It returns a function that waits for them.
func (w *Worker) subscribe(ctx context.Context) (wait func()) {
	w.changing.Lock()
	defer w.changing.Unlock()
	w.running = ctx
	w.startSubscribers()
	return func() {
		w.changing.Lock()
		defer w.changing.Unlock()
		w.running = nil
		for _, s := range w.current() {
			s.stop()
		}
	}
}

func (w *Worker) startSubscribers() {
	for _, s := range w.current() {
		if w.running == nil || s.stop != nil {
			continue
		}
		ctx, cancel := context.WithCancel(w.running)
		ended := make(chan struct{})
		s.stop = func() {
			cancel()
			<-ended
		}
		go func() {
			defer close(ended)
			s.run(ctx)
		}()
	}
}
