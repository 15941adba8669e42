package bench

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sync/errgroup"

	"github.com/holdfast-mqtt/holdfast/internal/ops/bench"
	"github.com/holdfast-mqtt/holdfast/internal/ops/load"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/target"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

// startBroker starts one of Holdfast's brokers with no workers. Its devices may hear the fan-out's topic.
func startBroker(b *testing.B) dialer {
	s := site.NewWithoutDatabase(b, `roles: {device: {subscribe: ["{tenant}/all/notices/#"]}}`)
	broker := s.Start(site.Broker, "a")[0]
	s.AwaitReady()
	return dialerOf(b, s, broker)
}

// relay sends the workload to one subscriber, and stops the clock at the last delivery.
func relay(b *testing.B, dial dialer) float64 {
	plan := workload()
	reader := dial("reader", "application")
	defer reader.Close()
	must(b, reader.Subscribe(b.Context(), everyDevice, byte(*sinkQoS)))
	received := make(chan error, 1)
	go func() { received <- reader.Consume(b.Context(), plan.Messages) }()
	started := publishPlan(b, dial, plan)
	must(b, <-received)
	return float64(plan.Messages) / time.Since(started).Seconds()
}

// fanOut counts the deliveries a second from one publisher to 1,000 subscribers, on a topic outside the channels.
func fanOut(b *testing.B, dial dialer, qos byte) float64 {
	const subscribers, topic = 1000, bench.Tenant + "/all/notices/reset"
	messages := scaled(1000)
	receiving, ctx := errgroup.WithContext(b.Context())
	readers := make([]*load.Conn, subscribers)
	for i := range readers {
		readers[i] = dial(fmt.Sprint("reader-", i), "device")
		defer readers[i].Close()
		must(b, readers[i].Subscribe(ctx, topic, qos))
	}
	sender := dial("sender", "application")
	defer sender.Close()
	started := time.Now()
	for _, reader := range readers {
		receiving.Go(func() error { return reader.Consume(ctx, messages) })
	}
	must(b, sender.Publish(ctx, load.Stream{Topic: topic, Tenant: bench.Tenant, Messages: messages, PayloadBytes: payloadBytes, QoS: qos, InFlight: inFlight}))
	must(b, receiving.Wait())
	return float64(messages*subscribers) / time.Since(started).Seconds()
}

// BenchmarkIdleAcknowledgement takes turns between a publish and a sync of a file beside the journal.
func BenchmarkIdleAcknowledgement(b *testing.B) {
	const turns, pause = 300, 5 * time.Millisecond
	conn := startBroker(b)(deviceName(0), "device")
	defer conn.Close()
	// It is written as the journal's log is.
	file, err := vfs.Default.Create(filepath.Join(b.TempDir(), "synced"), vfs.WriteCategoryUnspecified)
	must(b, err)
	must(b, file.Preallocate(0, 16<<20))
	defer func() { _ = file.Close() }()
	var acks, syncs []float64
	stream := streamOf(deviceName(0), 1)
	stream.Acknowledged = func(wait time.Duration) { acks = append(acks, wait.Seconds()*1000) }
	for range turns {
		time.Sleep(pause)
		must(b, conn.Publish(b.Context(), stream))
		time.Sleep(pause)
		started := time.Now()
		_, err := file.Write(make([]byte, 2*payloadBytes))
		must(b, err)
		must(b, file.SyncData())
		syncs = append(syncs, time.Since(started).Seconds()*1000)
	}
	target.Note("One sync", "%.2f ms", median(syncs))
	target.Under(b, "PUBREC on an idle broker", "%.2f ms", median(acks), median(syncs)+1)
}

// BenchmarkRestart kills a broker whose journal has 5 GB, nearly all of it a route's backlog.
func BenchmarkRestart(b *testing.B) {
	s := site.NewWithoutDatabase(b, "")
	broker := s.Start(site.Broker, "a")[0]
	s.AwaitReady()
	plan := workload()
	plan.Messages = scaled(1_000_000)
	sent := 0
	for ; folderBytes(b, s.Dir.Journal(broker.Name)) < 5e9**scale; sent += plan.Messages {
		publishPlan(b, dialerOf(b, s, broker), plan)
	}
	broker.Kill()
	started := time.Now()
	broker.Start()
	s.AwaitReady()
	conn := dialerOf(b, s, broker)(deviceName(0), "device")
	defer conn.Close()
	must(b, conn.Publish(b.Context(), streamOf(deviceName(0), 1)))
	target.Note("From kill -9 to the next PUBREC, with a journal of 5 GB", "%.2f s", time.Since(started).Seconds())
	target.Note("Records in that journal", "%.0f", float64(sent))
	if backlog := broker.Route().Backlog; backlog != uint64(sent+1) {
		b.Fatalf("the backlog is %d, want %d", backlog, sent+1)
	}
}
