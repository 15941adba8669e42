package bench

import (
	"encoding/json"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/ops/bench"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/target"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

// measured is one run of "holdfast bench" against "holdfast up".
type measured struct {
	bench.Result
	peakBytes float64
}

func runBench(b *testing.B, s *site.Site, flags ...string) (result bench.Result) {
	b.Helper()
	args := slices.Concat([]string{"bench", "--json", "--keep", "--messages", strconv.Itoa(workload().Messages)}, flags)
	must(b, json.Unmarshal(s.Run(args...), &result))
	b.ReportMetric(result.Acknowledged.PerSecond, "acknowledged/s")
	b.ReportMetric(result.Stored.P50, "p50-ms")
	b.ReportMetric(result.Stored.P99, "p99-ms")
	return result
}

func throughUp(b *testing.B, s *site.Site, flags ...string) measured {
	b.Helper()
	var profile []string
	if *profiles != "" {
		profile = []string{"--profiles", filepath.Join(*profiles, path.Base(b.Name()))}
	}
	up := s.Up(profile...)
	defer up.Stop()
	return measured{runBench(b, s, flags...), peakMemory(b, up)}
}

// BenchmarkTenMillion sends the workload to one up five times, 2,000,000 messages each.
func BenchmarkTenMillion(b *testing.B) {
	const parts = 5
	s := site.New(b, "")
	up := s.Up()
	defer up.Stop()
	var peaks []float64
	for range parts {
		// Later runs find the earlier ones' records in the journal, which they need not spare.
		runBench(b, s, "--force", "--messages", strconv.Itoa(scaled(2_000_000)))
		peaks = append(peaks, peakMemory(b, up)/megabyte)
	}
	target.Under(b, "Peak memory of up, over 10,000,000 messages", "%.0f MB", peaks[parts-1], 400)
	target.Under(b, "Memory over 10,000,000 messages, against 2,000,000", "%.2f times", peaks[parts-1]/peaks[0], 1.1)
}

// BenchmarkMixed sends large payloads and then a fleet's messages to one up, since one's memory may stay for the other.
func BenchmarkMixed(b *testing.B) {
	s := site.New(b, "")
	up := s.Up()
	defer up.Stop()
	runBench(b, s, largeFlags()...)
	runBench(b, s, "--publishers", strconv.Itoa(fleetSize()), "--in-flight", "1")
	target.Under(b, "Peak memory of up, with payloads of 16 KB and then a fleet", "%.0f MB", peakMemory(b, up)/megabyte, 400)
}
