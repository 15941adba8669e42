package bench

import (
	"os"
	"slices"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/holdfast-mqtt/holdfast/internal/testkit/target"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

// databaseSeconds is the processor time that mongod has used.
func databaseSeconds(b *testing.B, s *site.Site) float64 {
	var status struct {
		Process struct {
			User   int64 `bson:"user_time_us"`
			System int64 `bson:"system_time_us"`
		} `bson:"extra_info"`
	}
	must(b, s.Database.RunCommand(b.Context(), bson.D{{Key: "serverStatus", Value: 1}}).Decode(&status))
	if status.Process.User == 0 {
		b.Fatal("mongod does not report its processor time; this benchmark needs Linux")
	}
	return float64(status.Process.User+status.Process.System) / 1e6
}

// noteSizes says what a message takes in messages, and on the disk.
func noteSizes(b *testing.B, s *site.Site, messages int) {
	var stats struct{ Size, TotalSize, TotalIndexSize float64 }
	must(b, s.Database.Client().Database("admin").RunCommand(b.Context(), bson.D{{Key: "fsync", Value: 1}}).Err())
	must(b, s.Database.RunCommand(b.Context(), bson.D{{Key: "collStats", Value: "messages"}}).Decode(&stats))
	target.Note("A document", "%.0f bytes", stats.Size/float64(messages))
	target.Note("The same on the disk, with its indexes", "%.0f bytes", stats.TotalSize/float64(messages))
	target.Note("Its indexes alone", "%.0f bytes", stats.TotalIndexSize/float64(messages))
}

// BenchmarkCost runs the workload with a process for each role, to say where the time goes.
func BenchmarkCost(b *testing.B) {
	messages := workload().Messages
	s := site.New(b, "")
	brokers := s.Start(site.Broker, "a", "b")
	nodes := slices.Concat(brokers, s.StartWorkers("1"))
	spent := func() map[string]float64 {
		seconds := map[string]float64{"mongodb": databaseSeconds(b, s), "the load generator": usageOf(b, os.Getpid()).seconds}
		for _, n := range nodes {
			seconds[string(n.Role)] += n.Metric("process_cpu_seconds_total")
		}
		return seconds
	}
	conns := connect(dialerOf(b, s, brokers...), workload())
	before := spent()
	started := send(b, conns, workload())
	took := awaitStored(b, s, messages).Sub(started)
	after := spent()
	target.Note("Stored, with a process for each role", "%.0f/s", float64(messages)/took.Seconds())
	for _, role := range []string{"the load generator", "broker", "ingest", "dedupe", "mongodb"} {
		target.Note("Processor time for a message in "+role, "%.1f µs", (after[role]-before[role])*1e6/float64(messages))
	}
	wantCount(b, s, messages)
	noteSizes(b, s, messages)
}
