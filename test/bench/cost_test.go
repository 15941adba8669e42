package bench

import (
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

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

// reportSizes says what a message takes in messages, and on the disk with its indexes.
func reportSizes(b *testing.B, s *site.Site, messages int) {
	var stats struct{ Size, TotalSize float64 }
	must(b, s.Database.Client().Database("admin").RunCommand(b.Context(), bson.D{{Key: "fsync", Value: 1}}).Err())
	must(b, s.Database.RunCommand(b.Context(), bson.D{{Key: "collStats", Value: "messages"}}).Decode(&stats))
	b.ReportMetric(stats.Size/float64(messages), "document-B/message")
	b.ReportMetric(stats.TotalSize/float64(messages), "disk-B/message")
}
