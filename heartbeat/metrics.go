package heartbeat

import (
	"context"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

type metrics struct {
	released, split, givenUp prometheus.Counter
	pruned                   *prometheus.CounterVec
	lastRetention, inboxLag  prometheus.Gauge
	sizes, workers           *prometheus.GaugeVec
}

func newMetrics(registerer prometheus.Registerer) (*metrics, error) {
	const prefix = "holdfast_heartbeat_"
	counter := func(name, help string) prometheus.Counter {
		return prometheus.NewCounter(prometheus.CounterOpts{Name: prefix + name, Help: help})
	}
	gauge := func(name, help string) prometheus.GaugeOpts {
		return prometheus.GaugeOpts{Name: prefix + name, Help: help}
	}
	m := &metrics{
		released:      counter("released_total", "Batches released for another attempt."),
		split:         counter("split_total", "Batches split after failing repeatedly."),
		givenUp:       counter("given_up_total", "Messages that went to failed as processing_give_up."),
		pruned:        prometheus.NewCounterVec(prometheus.CounterOpts{Name: prefix + "pruned_total", Help: "Entries deleted by retention."}, []string{"collection"}),
		lastRetention: prometheus.NewGauge(gauge("retention_timestamp_seconds", "When retention last ran to its end.")),
		inboxLag:      prometheus.NewGauge(gauge("inbox_lag_seconds", "Age of the oldest message in the inbox.")),
		sizes:         prometheus.NewGaugeVec(gauge("messages", "Messages in inbox, messages and failed."), []string{"collection"}),
		workers:       prometheus.NewGaugeVec(gauge("workers_alive", "Workers that have reported lately."), []string{"role"}),
	}
	if registerer == nil {
		return m, nil
	}
	for _, c := range []prometheus.Collector{m.released, m.split, m.givenUp, m.pruned, m.lastRetention, m.inboxLag, m.sizes, m.workers} {
		if err := registerer.Register(c); err != nil {
			return nil, fmt.Errorf("register heartbeat's metrics: %w", err)
		}
	}
	return m, nil
}

// measure sets the gauges that describe the whole store. During an outage they keep their values.
func (w *Worker) measure(ctx context.Context) {
	stats, err := w.store.Stats(ctx)
	if err != nil {
		return
	}
	var lag time.Duration
	if stats.Inbox.Batches > 0 {
		lag = max(0, time.Since(stats.Inbox.Oldest))
	}
	w.metrics.inboxLag.Set(lag.Seconds())
	for collection, size := range map[string]int64{"inbox": stats.Inbox.Messages, "messages": stats.Messages, "failed": stats.Failed} {
		w.metrics.sizes.WithLabelValues(collection).Set(float64(size))
	}
	alive := map[string]int{"ingest": 0, "dedupe": 0, "heartbeat": 0}
	for _, worker := range stats.Workers {
		if worker.Alive {
			alive[worker.Role]++
		}
	}
	for role, count := range alive {
		w.metrics.workers.WithLabelValues(role).Set(float64(count))
	}
}
