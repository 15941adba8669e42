package dedupe

import (
	"fmt"
	"sync"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
)

// BenchmarkInboxToMessages has two writers fill the inbox while one worker empties it.
func BenchmarkInboxToMessages(b *testing.B) {
	for _, kind := range storetest.Kinds() {
		for _, c := range []struct{ size, percent int }{{1000, 0}, {1000, 1}, {1000, 50}, {10, 0}} {
			b.Run(fmt.Sprintf("%s/batch=%d/duplicates=%d%%", kind, c.size, c.percent), func(b *testing.B) {
				db := storetest.New(b, kind)
				storetest.Must(b, db.Check(b.Context()))
				batches, distinct := workload(b.N, c.size, c.percent)
				w, _ := newWorker(b, db, strict)
				storetest.Start(b, w.Run)
				b.ReportAllocs()
				b.ResetTimer()
				var writers sync.WaitGroup
				for range 2 {
					writers.Go(func() {
						for batch := range batches {
							if err := db.Enqueue(b.Context(), batch); err != nil {
								b.Error(err)
							}
						}
					})
				}
				writers.Wait()
				db.AwaitEmptyInbox()
				b.StopTimer()
				b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "messages/s")
				db.WantCounts(store.Counts{Messages: int64(distinct)})
			})
		}
	}
}

// workload makes a share of the messages copies of those a few batches earlier.
func workload(count, size, percent int) (_ <-chan store.Batch, distinct int) {
	batches := make(chan store.Batch, count/size+1)
	defer close(batches)
	for first := 0; first < count; first += size {
		var raws []store.Raw
		for n := first; n < min(first+size, count); n++ {
			if earlier := distinct - 5*size; earlier >= 0 && n*percent%100 < percent {
				raws = append(raws, storetest.Raw(earlier))
			} else {
				raws = append(raws, storetest.Raw(distinct))
				distinct++
			}
		}
		batches <- delivered(first, raws...)
	}
	return batches, distinct
}
