package heartbeat

import (
	"context"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
)

// SetBrokers replaces Options.Brokers while the worker runs. It is for one goroutine at a time.
func (w *Worker) SetBrokers(brokers []Broker) {
	select {
	case <-w.brokerLists:
	default:
	}
	w.brokerLists <- brokers
}

// fly keeps a flight going to each broker of the latest list.
func (w *Worker) fly(ctx context.Context) {
	for brokers := w.options.Brokers; ctx.Err() == nil; {
		flying, land := context.WithCancel(ctx)
		var flights sync.WaitGroup
		for _, broker := range brokers {
			flights.Go(func() { w.newFlight(broker).run(flying) })
		}
		old := brokers
		select {
		case brokers = <-w.brokerLists:
		case <-ctx.Done():
		}
		land()
		flights.Wait()
		for _, was := range old {
			if !slices.ContainsFunc(brokers, func(b Broker) bool { return b.Name == was.Name }) {
				w.metrics.canaries.DeletePartialMatch(prometheus.Labels{"broker": was.Name})
				w.metrics.roundTrip.DeletePartialMatch(prometheus.Labels{"broker": was.Name})
			}
		}
	}
}
