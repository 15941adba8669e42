package bench

import (
	"fmt"
	"os"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/testkit/target"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

func BenchmarkConsumersDisk(b *testing.B) {
	one, ten := journalBytes(b, 1), journalBytes(b, 10)
	target.Note("Journal with one consumer", "%.1f MB", one/megabyte)
	target.Under(b, "Journal with ten consumers against that", "%.3f times", ten/one, 1.05)
}

// journalBytes leaves each consumer at a position of its own, with at least half of the channel unread.
func journalBytes(b *testing.B, consumers int) float64 {
	records := scaled(200_000)
	s := site.NewWithoutDatabase(b, "routes: {telemetry: null}")
	broker := s.Start(site.Broker, "a")[0]
	s.AwaitReady()
	for i := range consumers {
		subscribeAndLeave(b, s, broker, fmt.Sprint("reader-", i))
	}
	publish(b, s, records, broker)
	for i := range consumers {
		reader := dial(b, s, broker, fmt.Sprint("reader-", i), "application")
		must(b, reader.Consume(b.Context(), records/2/(i+1)))
		reader.Close()
	}

	// A restart empties the write-ahead log, whose size depends on the moment.
	broker.Stop()
	broker.Start()
	s.AwaitReady()
	channels, err := broker.Admin.Channels(b.Context(), 0)
	must(b, err)
	if len(channels[0].Consumers) != consumers || channels[0].End-channels[0].Floor != uint64(records) {
		b.Fatalf("want %d records and %d consumers, and have %+v", records, consumers, channels[0])
	}
	broker.Stop()
	return folderBytes(b, s.Dir.Journal(broker.Name))
}

func folderBytes(b *testing.B, folder string) (bytes float64) {
	files, err := os.ReadDir(folder)
	must(b, err)
	for _, file := range files {
		if info, err := file.Info(); err == nil { // a running broker deletes some
			bytes += float64(info.Size())
		}
	}
	return bytes
}

func subscribeAndLeave(b *testing.B, s *site.Site, broker *site.Node, name string) {
	b.Helper()
	reader := dial(b, s, broker, name, "application")
	defer reader.Close()
	must(b, reader.Subscribe(b.Context(), tenant+"/+/telemetry/#", 1))
}
