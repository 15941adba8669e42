package bench

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/testkit/target"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

const kilobyte, megabyte = 1e3, 1e6

func BenchmarkBacklog(b *testing.B) {
	const limit = 300
	messages := scaled(1_000_000)
	s := site.New(b, "")
	broker := s.Start(site.Broker, "a", "b")[0]
	s.AwaitReady()

	publish(b, s, messages, broker)
	target.Under(b, "Broker's peak memory, while a backlog builds up", "%.0f MB", peakMemory(b, broker)/megabyte, limit)

	broker.Kill()
	broker.Start()
	s.AwaitReady()
	if backlog := broker.Route().Backlog; backlog != uint64(messages) {
		b.Fatalf("the backlog is %d, want %d", backlog, messages)
	}
	target.Under(b, "Broker's peak memory, after a restart", "%.0f MB", peakMemory(b, broker)/megabyte, limit)

	s.StartWorkers("1")
	awaitStored(b, s, messages)
	wantCount(b, s, messages)
	target.Under(b, "Broker's peak memory, while ingest catches up", "%.0f MB", peakMemory(b, broker)/megabyte, limit)
}

func BenchmarkIdleConnections(b *testing.B) {
	connections := scaled(10_000)
	s := site.NewWithoutDatabase(b, "")
	broker := s.Start(site.Broker, "a")[0]
	s.AwaitReady()
	before := memory(b, broker, "VmRSS")

	for i := range connections {
		conn := dial(b, s, broker, deviceName(i), "device")
		b.Cleanup(conn.Close)
		must(b, conn.Subscribe(b.Context(), tenant+"/"+deviceName(i)+"/commands/#", 1))
		must(b, conn.Publish(b.Context(), streamOf(deviceName(i), 1)))
	}
	time.Sleep(idleTime)
	if connected := broker.Status().Connections; connected != connections {
		b.Fatalf("%d are connected, want %d", connected, connections)
	}
	target.Under(b, "Broker's memory for an idle connection", "%.1f KB", (memory(b, broker, "VmRSS")-before)/float64(connections)/kilobyte, 20)
}

func BenchmarkCatchUp(b *testing.B) {
	records := scaled(1_000_000)
	s := site.NewWithoutDatabase(b, "")
	broker := s.Start(site.Broker, "a")[0]
	s.AwaitReady()
	subscribeAndLeave(b, s, broker, "reader")
	began := publish(b, s, records, broker)
	publishing := time.Since(began)
	// A new process has no peak from the publishing.
	broker.Stop()
	broker.Start()
	s.AwaitReady()

	reader := dial(b, s, broker, "reader", "application")
	defer reader.Close()
	started := time.Now()
	must(b, reader.Consume(b.Context(), records/4))
	early := peakMemory(b, broker)
	must(b, reader.Consume(b.Context(), records-records/4))
	target.AtLeast(b, "A consumer catches up, against the rate of publishing", "%.2f times", publishing.Seconds()/time.Since(started).Seconds(), 0.5)
	target.Note("A consumer catches up at", "%.0f/s", float64(records)/time.Since(started).Seconds())
	target.Note("Broker's peak memory, while a consumer catches up", "%.0f MB", peakMemory(b, broker)/megabyte)
	target.Under(b, "That peak against the first quarter's", "%.2f times", peakMemory(b, broker)/early, 1.25)
}

// peakMemory is the most that has been resident since the process started, in bytes.
func peakMemory(b *testing.B, n interface{ PID() int }) float64 { return memory(b, n, "VmHWM") }

func memory(b *testing.B, n interface{ PID() int }, field string) float64 {
	b.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.PID()))
	if err != nil {
		b.Fatalf("the memory figures need Linux's /proc: %v", err)
	}
	_, value, _ := strings.Cut(string(status), field+":")
	var kibibytes float64
	_, err = fmt.Sscan(value, &kibibytes)
	must(b, err)
	return kibibytes * 1024
}
