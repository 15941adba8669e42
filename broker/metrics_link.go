package broker

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/holdfast-mqtt/holdfast/internal/model"
)

// linkMetrics exports the link to each peer.
type linkMetrics struct {
	up, clock, filters          *prometheus.Desc
	forwarded, received, missed *prometheus.Desc
}

func newLinkMetrics(describe func(name, help string, labels ...string) *prometheus.Desc) linkMetrics {
	return linkMetrics{
		up:        describe("link_up", "1 while the link to a peer is up.", "peer"),
		clock:     describe("link_clock_ahead_seconds", "How far a peer's clock is ahead of this broker's.", "peer"),
		filters:   describe("link_filters", "Live subscriptions that a peer has announced.", "peer"),
		forwarded: describe("link_forwarded_total", "Messages sent to a peer as they were published.", "peer"),
		received:  describe("link_received_total", "Messages that a peer has sent as they were published.", "peer"),
		missed:    describe("link_missed_total", "Messages that a peer's live subscribers have missed, or may have.", "peer"),
	}
}

func (m linkMetrics) collect(peers []model.LinkPeer, out chan<- prometheus.Metric) {
	for _, p := range peers {
		out <- prometheus.MustNewConstMetric(m.up, prometheus.GaugeValue, oneIf(p.Up), p.Broker)
		out <- prometheus.MustNewConstMetric(m.clock, prometheus.GaugeValue, p.ClockAheadSeconds, p.Broker)
		out <- prometheus.MustNewConstMetric(m.filters, prometheus.GaugeValue, float64(p.Filters), p.Broker)
		out <- prometheus.MustNewConstMetric(m.forwarded, prometheus.CounterValue, float64(p.Forwarded), p.Broker)
		out <- prometheus.MustNewConstMetric(m.received, prometheus.CounterValue, float64(p.Received), p.Broker)
		out <- prometheus.MustNewConstMetric(m.missed, prometheus.CounterValue, float64(p.Missed), p.Broker)
	}
}
