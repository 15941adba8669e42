package bench

import (
	"flag"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/testkit/target"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

var window = flag.Duration("window", 5*time.Second, "how long each case of BenchmarkFairness keeps up a steady load")

const (
	quietTenant, noisyTenant, otherTenant = "1", "2", "3"

	// fairnessOverlay takes the route's decode, the keys of limits, and the applications' messages a second.
	// The channel history has no route, so that filling it leaves ingest no backlog.
	fairnessOverlay = `
brokers: {b: null}
channels:
  history: {type: append, filter: +/+/history/#}
  state: {type: latest, filter: +/+/state/#}
routes: {telemetry: {decode: %t}}
limits: {%s}
roles:
  device: {subscribe: ["{tenant}/{name}/commands/#", "{tenant}/{name}/history/#"]}
  application: {rate: {messages: %d}}
`
)

// limits is one way to configure the broker.
type limits struct {
	name, keys      string
	applicationRate int
}

var (
	// exampleQuotas are those of docs/limits.md.
	exampleQuotas = limits{name: "quotas", applicationRate: 1000, keys: `
  rate: {client: {messages: 100, bytes: 1MiB}, broker: {messages: 20000}},
  tenant: {connections: 10000, sessions: 20000, retained: 10000, journal: 2GiB, memory: 64MiB, rate: {messages: 2000}}`}
	noQuotas = limits{name: "none", keys: "memory: 400MB"}
)

// fairnessCase is one way to make a broker or its workers busy.
type fairnessCase struct {
	name   string
	limits []limits
	decode bool
	// fill, if set, runs on a broker without limits, which is then reloaded.
	fill func(*trial)
	// noise returns when its load is over. It fails the benchmark if that load did not happen.
	noise func(*trial)
}

func BenchmarkFairness(b *testing.B) {
	both, none := []limits{exampleQuotas, noQuotas}, []limits{noQuotas}
	for _, c := range []fairnessCase{
		{name: "Replay", limits: both, fill: fillHistory(noisyTenant, channelRecords), noise: replay},
		{name: "ReplayTenfold", limits: both, fill: fillHistory(noisyTenant, 10*channelRecords), noise: replayTenfold},
		{name: "ScanningGroups", limits: both, fill: fillHistory(otherTenant, channelRecords*160/62), noise: subscribeGroups},
		{name: "OfflineGroups", limits: both, noise: publishToOfflineGroups},
		{name: "Gzip", limits: both, noise: sendGzip(manyItems)},
		{name: "GzipDecoded", limits: both, decode: true, noise: sendGzip(manyItems, oneText)},
		{name: "LeftSessions", limits: both, noise: leaveSessions},
		{name: "LeftWills", limits: both, noise: leaveWills},
		{name: "SlowWorker", limits: both, noise: slowWorker(atFixedRate)},
		{name: "SlowWorkerFullSpeed", limits: both, noise: slowWorker(atFullSpeed)},
		{name: "Seeks", limits: none, fill: fillHistory(noisyTenant, channelRecords), noise: seekByTime},
		{name: "RetainedMatches", limits: none, fill: fillRetained, noise: subscribeToRetained(true)},
		{name: "RetainedMisses", limits: none, fill: fillRetained, noise: subscribeToRetained(false)},
		{name: "ExpiringSessions", limits: none, noise: expireSessions},
		{name: "ExpiringWills", limits: none, noise: expireWills},
		{name: "LatestKeys", limits: []limits{manyKeys}, noise: addLatestKeys},
		{name: "Reconnects", limits: none, noise: reconnect},
		{name: "NeverReading", limits: none, noise: neverRead},
	} {
		b.Run(c.name, func(b *testing.B) {
			for _, l := range c.limits {
				b.Run(l.name, func(b *testing.B) { c.run(b, l) })
			}
		})
	}
}

// trial is one case under one set of limits, on a site of its own.
type trial struct {
	*testing.B
	site   *site.Site
	broker *site.Node
	limits limits
	// The case's fill ran between these two times.
	fillingAt, filledAt time.Time
}

func (c fairnessCase) run(b *testing.B, l limits) {
	began := time.Now()
	t := c.start(b, l)
	syscall.Sync() // or the disk would still be busy with the set-up's writes
	quiet := startQuiet(t)
	c.noise(t)
	acknowledged, stored := quiet.stop()
	target.Under(b, t.label("the quiet tenant's p99 to the acknowledgement"), "%.0f ms", p99(acknowledged), 100)
	target.Under(b, t.label("the quiet tenant's p99 to the store"), "%.0f ms", p99(stored), 2000)
	wantRoomForNewcomer(t)
	target.Under(b, t.label("the broker's peak memory"), "%.0f MB", peakMemory(b, t.broker)/megabyte, 400)
	target.Note(t.label("with its set-up, took"), "%.0f s", time.Since(began).Seconds())
}

// start returns once the whole pipeline is ready.
func (c fairnessCase) start(b *testing.B, l limits) *trial {
	s := site.New(b, c.overlay(limits{}))
	t := &trial{B: b, site: s, limits: l}
	if c.fill == nil {
		s.Reconfigure(c.overlay(l))
		t.broker = s.Start(site.Broker, "a")[0]
	} else {
		t.broker = s.Start(site.Broker, "a")[0]
		s.AwaitReady()
		t.fillingAt = time.Now()
		c.fill(t)
		t.filledAt = time.Now()
		// The broker goes on running, since a restart would empty its memory of the filling.
		s.Reconfigure(c.overlay(l))
		s.Run("reload")
	}
	s.AwaitReady()
	s.StartWorkers("1")
	return t
}

func (c fairnessCase) overlay(l limits) string {
	return fmt.Sprintf(fairnessOverlay, c.decode, l.keys, l.applicationRate)
}

// label tells a trial's figures from the others' in the table.
func (t *trial) label(measure string) string {
	return strings.TrimPrefix(t.Name(), "BenchmarkFairness/") + ": " + measure
}
