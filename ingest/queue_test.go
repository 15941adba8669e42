package ingest

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

func TestOnlyASlowSmallWriteLetsTheNextBatchGrow(t *testing.T) {
	for name, c := range map[string]struct {
		written, waiting int
		took, want       time.Duration
		payloadBytes     int
		closed           bool
	}{
		"quick":              {written: 1, waiting: 1, took: slowWrite},
		"slow":               {written: 1, waiting: 1, took: 50 * time.Millisecond, want: 60 * time.Millisecond},
		"after an outage":    {written: 1, waiting: 1, took: time.Minute, want: maxGather},
		"slow and large":     {written: smallBatch, waiting: 1, took: time.Second},
		"few but full":       {written: 1, waiting: 1, payloadBytes: batchBytes, took: time.Second},
		"a full batch waits": {written: 1, waiting: store.MaxBatchMessages + 1, took: time.Second},
		"stopping":           {written: 1, waiting: 1, took: time.Second, closed: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			q := newQueue(prometheus.NewGauge(prometheus.GaugeOpts{Name: "held"}))
			q.limit = defaultTuning().heldBytes
			put := func(count int) {
				for range count {
					q.put(t.Context(), nil, &delivery{Raw: store.Raw{Payload: make([]byte, c.payloadBytes)}})
				}
			}
			put(c.written)
			first := q.take(t.Context())
			put(c.waiting)
			time.Sleep(c.took)
			q.release(first)
			if c.closed {
				q.close()
			}
			released := time.Now()
			if next := q.take(t.Context()); next == nil || time.Since(released) != c.want {
				t.Errorf("%s: the next batch came after %s, not %s", name, time.Since(released), c.want)
			}
		})
	}
}

func TestASteadyFlowLetsTheNextBatchGrow(t *testing.T) {
	for name, c := range map[string]struct {
		written, later int
		// apart is the time between the last two batches.
		apart, want time.Duration
	}{
		"heavy":                   {written: 500, apart: 50 * time.Millisecond, later: 100, want: 50 * time.Millisecond},
		"half as heavy":           {written: 125, apart: 50 * time.Millisecond, later: 100, want: 25 * time.Millisecond},
		"light":                   {written: steadyBatch, apart: 10 * time.Millisecond, later: 100, want: 20 * time.Millisecond},
		"after a lone message":    {written: 1, later: 100},
		"waiting for its answers": {written: 500, apart: 50 * time.Millisecond, want: 10 * time.Millisecond},
	} {
		synctest.Test(t, func(t *testing.T) {
			q := newQueue(prometheus.NewGauge(prometheus.GaugeOpts{Name: "held"}))
			q.limit = defaultTuning().heldBytes
			put := func(count int, pause time.Duration) {
				for range count {
					time.Sleep(pause)
					q.put(t.Context(), nil, &delivery{})
				}
			}
			put(1, 0)
			q.release(q.take(t.Context()))
			time.Sleep(c.apart)
			put(c.written, 0)
			q.release(q.take(t.Context()))
			put(1, 0)
			var flowing sync.WaitGroup
			defer flowing.Wait()
			flowing.Go(func() { put(c.later, time.Millisecond) })
			released := time.Now()
			if next := q.take(t.Context()); next == nil || time.Since(released) != c.want {
				t.Errorf("%s: the next batch came after %s, not %s", name, time.Since(released), c.want)
			}
		})
	}
}
