package channel_test

import (
	"log/slog"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/holdfast-mqtt/holdfast/broker/internal/channel"
	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

func TestATailThatSlidesGrowsAndShrinksKeepsItsRecords(t *testing.T) {
	j, err := journal.Open("journal", vfs.NewMem(), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = j.Close() }()
	random, log := rand.New(rand.NewPCG(7, 8)), channel.NewLog(channel.NewSource(j), channel.Shared, journal.LogState{Serial: 1})
	for _, kept := range []uint64{20, 200, 3, 50} {
		for range 100 {
			for range random.IntN(20) {
				log.Append(&journal.Record{Publisher: &journal.Publisher{}, Message: wire.Message{Topic: strconv.FormatUint(log.End, 10)}})
			}
			if err := log.Trim(log.End - min(kept, log.Len())); err != nil {
				t.Fatal(err)
			}
			for offset := log.Floor; offset < log.End; offset++ {
				if r, err := log.At(offset); err != nil || r == nil || r.Topic != strconv.FormatUint(offset, 10) {
					t.Fatalf("offset %d has %+v: %v", offset, r, err)
				}
			}
		}
	}
}
