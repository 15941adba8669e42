// Package prommetrics exports a device's client to Prometheus. It is apart from package client, so
// that a device which does not import it does not link Prometheus.
package prommetrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/holdfast-mqtt/holdfast/client"
)

// New returns a collector that reads the client's Status at each scrape. To register those of
// several clients, give each a label of its own with prometheus.WrapRegistererWith.
func New(c *client.Client) prometheus.Collector {
	return prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		put := func(kind prometheus.ValueType, name string, value float64, help string) {
			out <- prometheus.MustNewConstMetric(prometheus.NewDesc("holdfast_client_"+name, help, nil, nil), kind, value)
		}
		const counter, gauge = prometheus.CounterValue, prometheus.GaugeValue
		s := c.Status()
		put(counter, "acknowledged_total", float64(s.TotalAcknowledged), "Messages that a broker has acknowledged.")
		put(counter, "given_up_total", float64(s.TotalGivenUp), "Messages that expired or were refused for good.")
		put(gauge, "outbox_pending", float64(s.Pending), "Messages that wait for an acknowledgement.")
		put(gauge, "outbox_given_up", float64(s.GivenUp), "Messages that wait for Resend or Discard.")
		put(gauge, "outbox_bytes", float64(s.Bytes), "How much of Options.MaxBytes is in use.")
		put(gauge, "lag_seconds", s.Lag.Seconds(), "How long the oldest pending message has waited.")
		put(gauge, "connected", oneIf(s.Broker != ""), "1 while the broker that takes the messages is connected.")
		put(gauge, "degraded", oneIf(s.Err != nil), "1 while Status has an error.")
	})
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
