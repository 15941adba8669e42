package ingest

import (
	"context"
	"maps"
	"slices"
)

// SetBrokers changes the brokers to read from, also while the worker runs. Subscriptions to a broker
// with the same name, URL and kind go on undisturbed. The others end as they do when the worker stops.
// After an error nothing has changed.
func (w *Worker) SetBrokers(brokers []Broker) error {
	w.changing.Lock()
	defer w.changing.Unlock()
	options := w.options
	options.Brokers = brokers
	if err := options.check(); err != nil {
		return err
	}
	endpoints := make([]endpoint, len(brokers))
	for i, broker := range brokers {
		var err error
		if endpoints[i], err = broker.endpoint(); err != nil {
			return err
		}
	}
	var kept []*subscriber
	for _, s := range w.current() {
		if slices.ContainsFunc(brokers, s.broker.sameAs) {
			kept = append(kept, s)
			continue
		}
		if s.stop != nil {
			s.stop() // before its successor uses the client ID
		}
		w.metrics.forget(s.broker.Name)
	}
	for i, broker := range brokers {
		if !slices.ContainsFunc(kept, func(s *subscriber) bool { return s.broker.sameAs(broker) }) {
			kept = append(kept, w.subscribersOf(broker, endpoints[i])...)
		}
	}
	w.subscribers.Store(&kept)
	w.startSubscribers()
	return nil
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

func (w *Worker) subscribersOf(broker Broker, at endpoint) (all []*subscriber) {
	for _, route := range slices.Sorted(maps.Keys(w.options.Routes)) {
		meters := w.metrics.of(broker.Name, route)
		all = append(all, &subscriber{
			worker:   w,
			broker:   broker,
			endpoint: at,
			route:    route,
			filter:   w.options.Routes[route].Filter,
			clientID: "ingest-" + w.name + "-" + route,
			logger:   w.logger.With("broker", broker.Name, "route", route),
			meters:   meters,
			queue:    newQueue(meters.held),
			stalled:  make(chan struct{}, 1),
			written:  make(chan struct{}),
			problem:  errStarting,
		})
	}
	return all
}

// subscribe runs the subscribers of now and later until ctx ends, and returns a function that then waits for them.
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

// forget keeps a broker that has left from looking like one that is down.
func (m *metrics) forget(broker string) {
	labels := map[string]string{"broker": broker}
	m.subscribed.DeletePartialMatch(labels)
	m.held.DeletePartialMatch(labels)
}
