package console

import (
	"fmt"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/paho"

	"github.com/holdfast-mqtt/holdfast/internal/testkit/target"
)

// BenchmarkLedgerViews asks the API about 100,000 entries. Before each request a new drop arrives,
// so that no answer comes from an earlier merge.
func BenchmarkLedgerViews(b *testing.B) {
	const clients, topicsEach = 100, 1000
	defer target.Print()
	r := newRig(b, "", nil)
	var client *paho.Client
	var topic string
	for i := range clients {
		client = r.device([]string{"a", "b"}[i%2], "meter", fmt.Sprint("meter-", i))
		for j := range topicsEach {
			topic = fmt.Sprintf("2/Plant-%d/line-%d/telemetry", i, j)
			if _, err := client.Publish(b.Context(), &paho.Publish{Topic: topic}); err != nil {
				b.Fatal(err)
			}
		}
		r.publish(client, topic)
	}
	began := time.Now()
	r.admin.get("drops").has("matched", fmt.Sprint(clients*topicsEach))
	copying := time.Since(began)
	for _, view := range [][2]string{
		{"list", "drops"}, {"search", "drops?search=PLANT-7"}, {"summary", "drops/summary"},
		{"topics", "drops/top?by=topic&sort=value"}, {"clients", "drops/top?by=client"},
	} {
		b.Run(view[0], func(b *testing.B) {
			for b.Loop() {
				r.publish(client, topic)
				r.admin.get(view[1]).is(200)
			}
			target.Under(b, "The ledger's view "+view[0], "%.0f ms", b.Elapsed().Seconds()*1000/float64(b.N), 300)
			b.ReportMetric(float64(copying.Milliseconds()), "ms/first-copy")
		})
	}
}
