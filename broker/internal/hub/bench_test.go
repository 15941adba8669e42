package hub_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/holdfast-mqtt/holdfast/broker/internal/rights"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/target"
)

// BenchmarkMillion measures all that a subscription adds to the heap: its filter, its options, and
// its places in the tree and in its session.
func BenchmarkMillion(b *testing.B) {
	const devices, each = 100_000, 10
	defer target.Print()
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	for b.Loop() {
		r := newRig(b, loadConfig(b))
		must(b, r.open())
		peers := make([]*peer, devices)
		identity := func(i int) rights.Identity {
			return rights.Identity{Tenant: fmt.Sprint(i % 100), Name: fmt.Sprint("device-", i), Role: "device"}
		}
		for i := range peers {
			// Sessions that end with their connection keep the journal, which is in memory here, out of the figure.
			r.round(func() { peers[i] = r.dial(identity(i), wire.Connect{ClientID: "c"}) })
			peers[i].take()
		}
		before := heap()
		for i, p := range peers {
			id, request := identity(i), wire.Packet{Type: wire.TypeSubscribe, ID: 1}
			for n := range each {
				last := "set"
				if n == 0 {
					last = []string{"+", "#"}[i%2]
				}
				request.Subscriptions = append(request.Subscriptions, wire.Subscription{Filter: fmt.Sprintf("%s/%s/commands/valve-%d/%s", id.Tenant, id.Name, n, last), QoS: 1})
			}
			r.round(func() { p.send(request) })
			if granted := p.take()[0].codes; len(granted) != each || granted[0] != 1 {
				b.Fatalf("SUBACK %v", granted)
			}
		}
		bytes := (heap() - before) / (devices * each)
		runtime.KeepAlive(peers)
		b.ReportMetric(bytes, "B/subscription")
		target.Under(b, "Heap for one of a million subscriptions", "%.0f bytes", bytes, 300)
	}
}
