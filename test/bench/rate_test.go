package bench

import (
	"fmt"
	"slices"
	"testing"

	"github.com/holdfast-mqtt/holdfast/test/site"
)

func BenchmarkRate(b *testing.B) {
	rates := map[string][]float64{}
	for round := range *rounds {
		for _, ack := range []string{"disk", "stored"} {
			b.Run(fmt.Sprintf("%s-round%d", ack, round+1), func(b *testing.B) { rates[ack] = append(rates[ack], measureRate(b, ack)) })
		}
	}
	// A pattern for -bench can leave either out.
	disk, stored := rates["disk"], rates["stored"]
	if disk != nil {
		atLeast(b, "Messages stored, ack: disk", "%.0f/s", median(disk), 15_000)
	}
	if stored != nil {
		note("Messages stored, ack: stored", "%.0f/s", median(stored))
	}
	if disk != nil && stored != nil {
		atLeast(b, "ack: stored against ack: disk", "%.0f%%", 100*median(stored)/median(disk), 60)
	}
}

func measureRate(b *testing.B, ack string) float64 {
	messages := scaled(200_000)
	s := site.New(b, "channels: {telemetry: {ack: "+ack+"}}")
	brokers := s.Start(site.Broker, "a", "b")
	nodes := slices.Concat(brokers, s.StartWorkers("1"))

	before := databaseSeconds(b, s)
	started := publish(b, s, messages, brokers...)
	rate := float64(messages) / awaitStored(b, s, messages).Sub(started).Seconds()

	b.ReportMetric(0, "ns/op")
	b.ReportMetric(rate, "messages/s")
	seconds := map[site.Role]float64{}
	for _, n := range nodes {
		seconds[n.Role] += n.Metric("process_cpu_seconds_total")
	}
	seconds["mongodb"] = databaseSeconds(b, s) - before
	for role, spent := range seconds {
		b.ReportMetric(spent*1e6/float64(messages), string(role)+"-µs/message")
	}
	reportSizes(b, s, messages)
	return rate
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
