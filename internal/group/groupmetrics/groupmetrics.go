// Package groupmetrics has the metrics of one instance of a group, for users' programs and for "holdfast process".
package groupmetrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/holdfast-mqtt/holdfast/internal/group"
)

// New returns a collector that reads the status at each scrape.
func New(status func() group.Status) prometheus.Collector {
	return prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		put := func(kind prometheus.ValueType, name string, value float64, help string) {
			out <- prometheus.MustNewConstMetric(prometheus.NewDesc("holdfast_processor_"+name, help, nil, nil), kind, value)
		}
		const counter, gauge = prometheus.CounterValue, prometheus.GaugeValue
		s := status()
		var degraded float64
		if s.Err != nil {
			degraded = 1
		}
		put(counter, "handled_total", float64(s.TotalHandled), "Messages that have taken effect.")
		put(counter, "skipped_total", float64(s.TotalSkipped), "Messages that had taken effect already, or were purged.")
		put(counter, "failures_total", float64(s.TotalFailures), "Batches on which the handler failed.")
		put(counter, "set_aside_total", float64(s.TotalSetAside), "Messages that were set aside.")
		put(gauge, "partitions", float64(s.Partitions), "How many of the group's 64 partitions this instance works on.")
		put(gauge, "lag_seconds", s.Lag.Seconds(), "How long this instance's next message has waited.")
		put(gauge, "degraded", degraded, "1 while Status has an error.")
	})
}
