package broker

import (
	"context"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/holdfast-mqtt/holdfast/broker/internal/conn"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub"
	"github.com/holdfast-mqtt/holdfast/broker/internal/login"
	"github.com/holdfast-mqtt/holdfast/broker/internal/ratelimit"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
)

const (
	metricPrefix  = "holdfast_broker_"
	scrapeTimeout = 3 * time.Second
)

// metrics reads most figures from the hub when it is scraped, so they cost the loop nothing.
type metrics struct {
	broker   *Broker
	registry prometheus.Registerer
	rounds   prometheus.Histogram
	scrubbed prometheus.Gauge
	shares   shareMetrics
	link     linkMetrics

	drops, logins, turnedAway, throttled *prometheus.CounterVec
	counters                             []*prometheus.CounterVec

	received, delivered, connections, sessions *prometheus.Desc
	diskUsed, diskFree, refusing, channelBytes *prometheus.Desc
	backlog, lag, members                      *prometheus.Desc
	degraded, expiry, budget, damaged          *prometheus.Desc
	descriptions                               []*prometheus.Desc
}

func newMetrics(b *Broker) *metrics {
	own := prometheus.Labels{"broker": b.options.Name}
	m := &metrics{
		broker: b,
		rounds: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: metricPrefix + "commit_seconds", Help: "Time to handle one round of packets and sync it.",
			ConstLabels: own, Buckets: prometheus.ExponentialBuckets(0.00025, 4, 8),
		}),
		scrubbed: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: metricPrefix + "journal_scrub_timestamp_seconds", Help: "When the whole journal was last checked for damage, or 0.", ConstLabels: own,
		}),
	}
	count := func(name, help string, labels ...string) *prometheus.CounterVec {
		counter := prometheus.NewCounterVec(prometheus.CounterOpts{Name: metricPrefix + name, Help: help, ConstLabels: own}, labels)
		m.counters = append(m.counters, counter)
		return counter
	}
	m.drops = count("drops_total", "Messages refused, or given up for one subscriber.", "reason", "direction")
	m.logins = count("logins_total", "Attempts to sign in.", "method", "result")
	m.turnedAway = count("turned_away_total", "Connections closed before their handshake.", "reason")
	m.throttled = count("throttled_seconds_total", "Time for which rate limits have held connections back, summed over them.", "limit")
	m.startAtZero()
	describe := func(name, help string, labels ...string) *prometheus.Desc {
		description := prometheus.NewDesc(metricPrefix+name, help, labels, own)
		m.descriptions = append(m.descriptions, description)
		return description
	}
	m.received = describe("received_total", "Messages accepted from publishers.")
	m.delivered = describe("delivered_total", "Messages sent to subscribers.")
	m.connections = describe("connections", "Connected clients.")
	m.sessions = describe("sessions", "Sessions, connected or not.")
	m.diskUsed = describe("journal_bytes", "Size of the records held, as limits.disk.budget counts it.")
	m.diskFree = describe("disk_free_bytes", "Space left on the journal's file system.")
	m.refusing = describe("refusing", "1 while limits.disk makes the broker refuse publishes.")
	m.channelBytes = describe("channel_bytes", "Size of a channel's records.", "channel")
	m.backlog = describe("route_backlog", "Records from a route's position to its channel's end.", "route", "channel")
	m.lag = describe("route_lag_seconds", "Age of the oldest record that ingest has not stored.", "route", "channel")
	m.members = describe("route_members", "Ingest workers connected to a route.", "route", "channel")
	m.budget = describe("journal_budget_bytes", "limits.disk.budget, or 0 if there is none.")
	m.damaged = describe("journal_damaged_files", "Files of the journal in which a read or the scrub has found damage.")
	m.degraded = describe("degraded", "Causes for which the status calls this broker degraded.")
	m.expiry = describe("certificate_expiry_timestamp_seconds", "When the broker's certificate, a CA, a CRL or the first connected client's certificate ends.", "kind", "name")
	m.shares = newShareMetrics(describe)
	m.link = newLinkMetrics(describe)
	return m
}

// startAtZero lets an alert on a counter's increase see the first event too.
func (m *metrics) startAtZero() {
	for _, explanation := range ledger.Reasons {
		m.drops.WithLabelValues(string(explanation.Reason), string(ledger.Reception))
		m.drops.WithLabelValues(string(explanation.Reason), string(ledger.Delivery))
	}
	for _, method := range []config.AuthMethod{config.AuthX509, config.AuthBasic, config.AuthSCRAM, config.AuthJWT, config.AuthHTTP, config.AuthAnonymous, login.NoMethod} {
		m.logins.WithLabelValues(string(method), "accepted")
		m.logins.WithLabelValues(string(method), "refused")
	}
	for _, reason := range []conn.Rejection{conn.RejectedProxy, conn.RejectedAddress, conn.RejectedRate} {
		m.turnedAway.WithLabelValues(string(reason))
	}
	for _, scope := range []ratelimit.Scope{ratelimit.Client, ratelimit.Tenant, ratelimit.Broker} {
		m.throttled.WithLabelValues(string(scope))
	}
}

func (m *metrics) register(registry prometheus.Registerer) error {
	if registry == nil {
		return nil
	}
	err := registry.Register(m)
	if err == nil {
		m.registry = registry
	}
	return err
}

func (m *metrics) unregister() {
	if m.registry != nil {
		m.registry.Unregister(m)
	}
}

func (m *metrics) countDrop(drop *ledger.Entry) {
	m.drops.WithLabelValues(string(drop.Reason), string(drop.Direction)).Add(float64(drop.Drops))
}

func (m *metrics) CountTurnedAway(reason conn.Rejection) {
	m.turnedAway.WithLabelValues(string(reason)).Inc()
}

func (m *metrics) CountThrottled(scope ratelimit.Scope, wait time.Duration) {
	m.throttled.WithLabelValues(string(scope)).Add(wait.Seconds())
}

func (m *metrics) CountLogin(method config.AuthMethod, accepted bool) {
	result := "refused"
	if accepted {
		result = "accepted"
	}
	m.logins.WithLabelValues(string(method), result).Inc()
}

func (m *metrics) Describe(out chan<- *prometheus.Desc) {
	m.rounds.Describe(out)
	m.scrubbed.Describe(out)
	m.broker.backups.describe(out)
	for _, counter := range m.counters {
		counter.Describe(out)
	}
	for _, description := range m.descriptions {
		out <- description
	}
}

func (m *metrics) Collect(out chan<- prometheus.Metric) {
	m.rounds.Collect(out)
	m.scrubbed.Collect(out)
	for _, counter := range m.counters {
		counter.Collect(out)
	}
	gauge := func(description *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, value, labels...)
	}
	// These need no answer from the loop, so a broker that is stuck on its disk still gives them.
	gauge(m.degraded, float64(m.broker.countFaults()))
	gauge(m.damaged, float64(len(m.broker.journal.DamagedFiles())))
	for _, e := range m.broker.expiries() {
		gauge(m.expiry, float64(e.time.Unix()), e.kind, strings.ToValidUTF8(e.name, "?"))
	}
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	m.broker.backups.collect(ctx, out)
	var status model.Status
	if m.broker.queue.Call(ctx, func(h *hub.Hub) { status = h.Status() }) != nil {
		return
	}
	out <- prometheus.MustNewConstMetric(m.received, prometheus.CounterValue, float64(status.Received))
	out <- prometheus.MustNewConstMetric(m.delivered, prometheus.CounterValue, float64(status.Delivered))
	gauge(m.connections, float64(status.Connections))
	gauge(m.sessions, float64(status.Sessions))
	gauge(m.diskUsed, float64(status.Disk.UsedBytes))
	gauge(m.budget, float64(status.Disk.BudgetBytes))
	gauge(m.diskFree, float64(status.Disk.FreeBytes))
	gauge(m.refusing, oneIf(status.Disk.Refusing != ""))
	m.shares.collect(&status, gauge)
	m.broker.links.Describe(status.Link)
	m.link.collect(status.Link, out)
	// A retired channel may have the name of a configured one.
	bytes := map[string]int64{}
	for _, channel := range status.Channels {
		bytes[channel.Name] += channel.Bytes
	}
	for name, size := range bytes {
		gauge(m.channelBytes, float64(size), name)
	}
	for _, route := range status.Routes {
		gauge(m.backlog, float64(route.Backlog), route.Name, route.Channel)
		gauge(m.lag, route.LagSeconds, route.Name, route.Channel)
		gauge(m.members, float64(len(route.Members)), route.Name, route.Channel)
	}
}
