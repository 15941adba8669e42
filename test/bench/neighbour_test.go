package bench

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/ops/load"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/target"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

// The noisy tenant.
const (
	noisyLimit   = 1000 // messages a second
	noisyDevices = 10
)

func BenchmarkNoisyNeighbour(b *testing.B) {
	messages := scaled(1_000_000)
	s := site.NewWithoutDatabase(b, fmt.Sprintf(`{brokers: {b: null}, tenants: {"2": {quota: {rate: {messages: %d}}}}}`, noisyLimit))
	broker := s.Start(site.Broker, "a")[0]
	s.AwaitReady()
	rate := func() float64 { return float64(messages) / time.Since(publish(b, s, messages, broker)).Seconds() }
	rate() // the broker's memory settles
	var alone, beside []float64
	for range *rounds {
		alone = append(alone, rate())
		stop := makeNoise(b, s, broker)
		time.Sleep(2 * time.Second) // its first burst is within the limit
		beside = append(beside, rate())
		stop()
	}
	target.Note("A tenant's acknowledged messages, alone", "%.0f/s", median(alone))
	target.Under(b, "Lost beside a tenant at ten times its limit", "%.0f%%", 100*(1-median(beside)/median(alone)), 20)

	defer makeNoise(b, s, broker)()
	var resident []float64
	for range 60 {
		time.Sleep(time.Second)
		resident = append(resident, memory(b, broker, "VmRSS"))
	}
	target.Note("Broker's memory under that noise", "%.0f MB", median(resident[40:])/megabyte)
	target.Under(b, "Its last 20 s against its first", "%.2f times", median(resident[40:])/median(resident[:20]), 1.25)
	if broker.Metric("holdfast_broker_throttled_seconds_total") == 0 || broker.Status().Dropped == 0 {
		b.Error("the noisy tenant was never slowed, or never refused")
	}
}

// makeNoise has tenant 2 offer ten times its limit, at its own subscriber, which never reads.
func makeNoise(b *testing.B, s *site.Site, broker *site.Node) (stop func()) {
	ctx, cancel := context.WithCancel(b.Context())
	connect := func(name string) *load.Conn {
		conn, err := load.Dial(ctx, load.Client{
			Address: strings.TrimPrefix(broker.URL, "mqtts://"), TLS: s.Certificate(pki.Identity{Tenant: "2", Name: name, Role: "application"}),
			ID: fmt.Sprint(name, time.Now().UnixNano()),
		})
		must(b, err)
		return conn
	}
	deaf := connect("deaf")
	must(b, deaf.Subscribe(ctx, "2/noise/#", 1))
	var flooding sync.WaitGroup
	for i := range noisyDevices {
		conn := connect(deviceName(i))
		topic := []string{"2/noise/", "2/noise/telemetry/"}[i%2] + deviceName(i)
		flooding.Go(func() {
			stream := load.Stream{Topic: topic, Tenant: "2", PayloadBytes: payloadBytes, QoS: byte(i / 2 % 2)}
			if err := conn.Flood(ctx, stream, 10*noisyLimit/noisyDevices); ctx.Err() == nil {
				b.Error(err)
			}
		})
	}
	return func() {
		cancel()
		flooding.Wait()
		deaf.Close()
	}
}
