package heartbeat

import (
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
)

const metricPrefix = "holdfast_heartbeat_"

type metrics struct {
	released, split, givenUp prometheus.Counter
	pruned, canaries         *prometheus.CounterVec
	lastRetention, inboxLag  prometheus.Gauge
	sizes, workers           *prometheus.GaugeVec
	degraded, roundTrip      *prometheus.GaugeVec
	database                 *databaseGauges
	groups                   *groupGauges
	devices                  *deviceGauges
}

func newMetrics(registerer prometheus.Registerer, health func() error, waits *groupWaits) (*metrics, error) {
	counter := func(name, help string) prometheus.Counter {
		return prometheus.NewCounter(prometheus.CounterOpts{Name: metricPrefix + name, Help: help})
	}
	gauge := func(name, help string) prometheus.GaugeOpts {
		return prometheus.GaugeOpts{Name: metricPrefix + name, Help: help}
	}
	m := &metrics{
		released:      counter("released_total", "Batches released for another attempt."),
		split:         counter("split_total", "Batches split after failing repeatedly."),
		givenUp:       counter("given_up_total", "Messages that went to failed as processing_give_up."),
		pruned:        prometheus.NewCounterVec(prometheus.CounterOpts{Name: metricPrefix + "pruned_total", Help: "Entries deleted by retention."}, []string{"collection"}),
		lastRetention: prometheus.NewGauge(gauge("retention_timestamp_seconds", "When retention last ran to its end.")),
		inboxLag:      prometheus.NewGauge(gauge("inbox_lag_seconds", "Age of the oldest message in the inbox.")),
		sizes:         prometheus.NewGaugeVec(gauge("messages", "Messages in inbox, messages and failed."), []string{"collection"}),
		workers:       prometheus.NewGaugeVec(gauge("workers_alive", "Workers that have reported lately."), []string{"role"}),
		degraded:      prometheus.NewGaugeVec(gauge("workers_degraded", "Live workers that report a problem."), []string{"role"}),
		roundTrip:     prometheus.NewGaugeVec(gauge("canary_seconds", "Round trip of the last canary, if it arrived."), []string{"broker", "route"}),
		canaries:      prometheus.NewCounterVec(prometheus.CounterOpts{Name: metricPrefix + "canaries_total", Help: "Canaries that arrived, were lost or stayed unsent."}, []string{"broker", "route", "result"}),
		database:      newDatabaseGauges(),
		groups:        newGroupGauges(waits),
		devices:       newDeviceGauges(),
	}
	m.pruned.WithLabelValues("messages")
	m.pruned.WithLabelValues("failed")
	up := prometheus.NewGaugeFunc(gauge("database_up", "1 while the database answers."), func() float64 { return oneIf(health() == nil) })
	if registerer == nil {
		return m, nil
	}
	for _, c := range []prometheus.Collector{
		m.released, m.split, m.givenUp, m.pruned, m.lastRetention, m.inboxLag, m.sizes, m.workers,
		m.degraded, m.roundTrip, m.canaries, m.database, m.groups, m.devices, up,
	} {
		if err := registerer.Register(c); err != nil {
			return nil, fmt.Errorf("register heartbeat's metrics: %w", err)
		}
	}
	return m, nil
}
