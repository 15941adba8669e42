package bench

import (
	"flag"
	"fmt"
	"strconv"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/testkit/target"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

// The defaults gave Mosquitto and MongoDB their best rates. docs/performance.md lists what else was tried.
var (
	sinkQoS         = flag.Int("subscriber-qos", 1, "the QoS at which the baseline, and any broker alone, delivers")
	sinkBatch       = flag.Int("baseline-batch", 2000, "the messages that the baseline gathers for an insert")
	mosquittoWindow = flag.Int("mosquitto-window", 65535, "the Receive Maximum of Mosquitto's subscribers")
	ceilingWriters  = flag.Int("ceiling-writers", 3, "the inserts that the ceiling runs side by side")
	noDelay         = flag.Bool("mosquitto-nodelay", false, "Mosquitto's set_tcp_nodelay")
)

// BenchmarkSpeed runs every measure once in each round, each on new servers, and compares the medians.
func BenchmarkSpeed(b *testing.B) {
	got := series{}
	holdfast := func(overlay string, flags ...string) func(*testing.B) float64 {
		return func(b *testing.B) float64 { return throughUp(b, site.New(b, overlay), flags...).Stored.PerSecond }
	}
	withMemory := func(name string, flags ...string) func(*testing.B) float64 {
		return func(b *testing.B) float64 {
			m := throughUp(b, site.New(b, ""), flags...)
			got.add(b, name, "MB", m.peakBytes/megabyte)
			return m.Stored.PerSecond
		}
	}
	measures := []struct {
		name string
		run  func(*testing.B) float64
	}{
		{"baseline", baseline},
		{"workload", withMemory("memory")},
		{"read-rule", holdfast("routes: {telemetry: {read: [{id: /msgId, created: /ts}]}}", "--ids", "text")},
		{"ceiling", func(b *testing.B) float64 { return ceiling(b, workload()) }},
		{"few-duplicates", holdfast("", "--duplicates", "1%")},
		{"half-duplicates", holdfast("", "--duplicates", "50%")},
		{"many-publishers", holdfast("", "--publishers", strconv.Itoa(fleetSize()), "--in-flight", "1")},
		{"half-rate", func(b *testing.B) float64 {
			if got["workload"] == nil {
				b.Fatal("half-rate goes by the workload; run both")
			}
			m := throughUp(b, site.New(b, ""), "--rate", fmt.Sprintf("%.0f", median(got["workload"])/2))
			got.add(b, "latency", "ms", m.Stored.P99)
			return m.Stored.PerSecond
		}},
		{"low-rate", func(b *testing.B) float64 {
			m := throughUp(b, site.New(b, ""), "--rate", "1000", "--messages", strconv.Itoa(scaled(30_000)))
			got.add(b, "low-latency", "ms", m.Stored.P99)
			return m.Stored.PerSecond
		}},
		{"embedded", func(b *testing.B) float64 {
			m := throughUp(b, site.NewWithoutDatabase(b, ""))
			got.add(b, "embedded-memory", "MB", m.peakBytes/megabyte)
			return m.Stored.PerSecond
		}},
		{"long-run", withMemory("long-memory", "--messages", strconv.Itoa(scaled(2_000_000)))},
		{"ack-stored", holdfast("channels: {telemetry: {ack: stored}}")},
		{"uuid4", holdfast("", "--ids", "uuid4")},
		{"integer", holdfast("", "--ids", "integer")},
		{"large", withMemory("large-memory", largeFlags()...)},
		{"large-ceiling", func(b *testing.B) float64 { return ceiling(b, largePayloads()) }},
		{"relay-mosquitto", func(b *testing.B) float64 { return relay(b, startMosquitto(b)) }},
		{"relay-holdfast", func(b *testing.B) float64 { return relay(b, startBroker(b)) }},
		{"fan0-mosquitto", func(b *testing.B) float64 { return fanOut(b, startMosquitto(b), 0) }},
		{"fan0-holdfast", func(b *testing.B) float64 { return fanOut(b, startBroker(b), 0) }},
		{"fan1-mosquitto", func(b *testing.B) float64 { return fanOut(b, startMosquitto(b), 1) }},
		{"fan1-holdfast", func(b *testing.B) float64 { return fanOut(b, startBroker(b), 1) }},
	}
	for round := range *rounds {
		for _, m := range measures {
			b.Run(fmt.Sprintf("%s-round%d", m.name, round+1), func(b *testing.B) { got.add(b, m.name, "messages/s", m.run(b)) })
		}
	}
	for _, m := range measures {
		got.note(m.name, m.name, "%.0f/s")
	}
	got.judge(b)
	if *chartFile != "" {
		got.chart(b)
	}
}

// judge passes over what a pattern for -bench has left out.
func (s series) judge(b *testing.B) {
	for _, t := range []struct {
		measure, name, against string
		target                 float64
	}{
		{"The workload against the baseline", "workload", "baseline", 2.5},
		{"The workload against the ceiling", "workload", "ceiling", 0.65},
		{"The broker alone against Mosquitto alone", "relay-holdfast", "relay-mosquitto", 3},
		{"To 1,000 subscribers at QoS 0, against Mosquitto", "fan0-holdfast", "fan0-mosquitto", 1},
		{"To 1,000 subscribers at QoS 1, against Mosquitto", "fan1-holdfast", "fan1-mosquitto", 1},
		{"JSON under a read rule against the workload", "read-rule", "workload", 0.9},
		{"1% duplicates against the workload", "few-duplicates", "workload", 0.85},
		{"50% duplicates against the workload", "half-duplicates", "workload", 0.85},
		{"5,000 publishers against the workload", "many-publishers", "workload", 0.5},
		{"2,000,000 messages against the workload", "long-run", "workload", 0.8},
		{"The embedded store against the baseline", "embedded", "baseline", 1},
		{"ack: stored against the workload", "ack-stored", "workload", 0.6},
	} {
		if s[t.name] != nil && s[t.against] != nil {
			target.AtLeast(b, t.measure, "%.2f times", median(s[t.name])/median(s[t.against]), t.target)
		}
	}
	for _, t := range []struct {
		measure, name, format string
		limit                 float64
	}{
		{"Publish to stored at half the rate, p99", "latency", "%.0f ms", 250},
		{"Publish to stored at 1,000 a second, p99", "low-latency", "%.0f ms", 50},
		{"Peak memory of up, with payloads of 16 KB", "large-memory", "%.0f MB", 400},
		{"Peak memory of up", "memory", "%.0f MB", 400},
		{"Peak memory of up, with the embedded store", "embedded-memory", "%.0f MB", 400},
		{"Peak memory of up, over 2,000,000 messages", "long-memory", "%.0f MB", 400},
	} {
		if s[t.name] != nil {
			target.Under(b, t.measure, t.format, median(s[t.name]), t.limit)
		}
	}
	if s["long-memory"] != nil && s["memory"] != nil {
		target.Under(b, "Memory over 2,000,000 messages, against the workload's", "%.2f times", median(s["long-memory"])/median(s["memory"]), 1.25)
	}
	if s["large"] != nil && s["large-ceiling"] != nil {
		target.Note("Payloads of 16 KB against their ceiling", "%.2f times", median(s["large"])/median(s["large-ceiling"]))
	}
}
