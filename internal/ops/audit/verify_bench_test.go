package audit

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/target"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

// BenchmarkVerify has a broker, a store and the verification share the machine. The payloads have 200 bytes.
func BenchmarkVerify(b *testing.B) {
	const messages = 50_000
	defer target.Print()
	for _, kind := range storetest.Kinds() {
		b.Run(kind, func(b *testing.B) {
			p := newPlant(b, measuredStore(b, kind))
			small, smallHeap := p.timeVerify(messages, messages)
			large, largeHeap := p.timeVerify(9*messages, 10*messages)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(messages/small.Seconds(), "1x-records/s")
			b.ReportMetric(10*messages/large.Seconds(), "10x-records/s")
			b.ReportMetric(smallHeap, "1x-heap-MiB")
			b.ReportMetric(largeHeap, "10x-heap-MiB")
			measure := "Verify on " + kind
			target.AtLeast(b, measure+" reads", "%.0f/s", 10*messages/large.Seconds(), 100_000)
			target.Under(b, measure+" with ten times the data takes", "%.1f times as long", large.Seconds()/small.Seconds(), 12)
			target.Under(b, measure+" with ten times the data needs", "%.0f MiB more", largeHeap-smallHeap, 16)
		})
	}
}

// measuredStore has a MongoDB of its own, with more than the tests' small cache.
func measuredStore(b *testing.B, kind string) *storetest.Database {
	if kind == "mongo" {
		return storetest.Open(b, testenv.StartMongod(b).URL())
	}
	return storetest.New(b, kind)
}

// timeVerify adds messages, and returns the mean time of three runs and by how many MiB the live heap grew.
func (p *plant) timeVerify(added, all int) (mean time.Duration, grown float64) {
	const runs = 3
	p.fill(p.a, added, 200)
	p.drain()
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	runtime.GC()
	runtime.GC() // the workers' pools take two
	metrics.Read(live)
	idle, started := float64(live[0].Value.Uint64()), time.Now()
	for range runs {
		report, err := Verify(p.t.Context(), p.Sources, Options{OnProgress: func(_, _ uint64) {
			metrics.Read(live)
			grown = max(grown, (float64(live[0].Value.Uint64())-idle)/(1<<20))
		}})
		storetest.Must(p.t, err)
		want(p.t, "the sums", report.Total, Sums{Records: uint64(all), Stored: uint64(all)})
	}
	return time.Since(started) / runs, grown
}
