package dispatch

import (
	"fmt"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/holdfast-mqtt/holdfast/internal/model/handover"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const metricPrefix = "holdfast_dispatch_"

type metrics struct {
	attempts       prometheus.Counter
	finished       *prometheus.CounterVec
	partitions     prometheus.Gauge
	brokerUp, skew *prometheus.GaugeVec
}

func newMetrics(registerer prometheus.Registerer) (*metrics, error) {
	counter := func(name, help string) prometheus.CounterOpts {
		return prometheus.CounterOpts{Name: metricPrefix + name, Help: help}
	}
	gauge := func(name, help string) prometheus.GaugeOpts {
		return prometheus.GaugeOpts{Name: metricPrefix + name, Help: help}
	}
	m := &metrics{
		attempts:   prometheus.NewCounter(counter("attempts_total", "Commands offered to a device's connection.")),
		finished:   prometheus.NewCounterVec(counter("finished_total", "Commands to which this worker gave a final state."), []string{"state"}),
		partitions: prometheus.NewGauge(gauge("partitions", "Parts of the devices that this worker serves, of 16.")),
		brokerUp:   prometheus.NewGaugeVec(gauge("broker_up", "1 while the broker answers this worker."), []string{"broker"}),
		skew:       prometheus.NewGaugeVec(gauge("clock_skew_seconds", "How far the broker's clock is ahead of the database's."), []string{"broker"}),
	}
	for _, state := range []store.CommandState{store.CommandDelivered, store.CommandRejected, store.CommandExpired, store.CommandLate, store.CommandUnknown} {
		m.finished.WithLabelValues(string(state))
	}
	if registerer == nil {
		return m, nil
	}
	for _, c := range []prometheus.Collector{m.attempts, m.finished, m.partitions, m.brokerUp, m.skew} {
		if err := registerer.Register(c); err != nil {
			return nil, fmt.Errorf("register dispatch's metrics: %w", err)
		}
	}
	return m, nil
}

// noteSaved counts a command whose progress this worker has changed.
func (m *metrics) noteSaved(c *store.Command) {
	if c.State != store.CommandPending {
		m.finished.WithLabelValues(string(c.State)).Inc()
	} else if c.Attempt != nil && c.Ending == nil {
		m.attempts.Inc()
	}
}

func (m *metrics) noteTerms(terms handover.Terms) {
	held := 0
	for _, term := range terms {
		if term != 0 {
			held++
		}
	}
	m.partitions.Set(float64(held))
}

func (m *metrics) noteAnswer(broker string, answered bool) {
	up := 0.0
	if answered {
		up = 1
	}
	m.brokerUp.WithLabelValues(broker).Set(up)
}

func (m *metrics) forget(broker string) {
	m.brokerUp.DeleteLabelValues(broker)
	m.skew.DeleteLabelValues(broker)
}
