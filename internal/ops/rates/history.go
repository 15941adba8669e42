// Package rates keeps the last hour of the pipeline's rates, which it gets from the counters of the brokers and the store.
package rates

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/ops/fleet"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	// Interval is the time between two samples, and Window is how long their rates are kept.
	Interval, Window = 5 * time.Second, time.Hour
	// startDelay lets the other roles of the same process start.
	startDelay    = time.Second
	sampleTimeout = Interval - time.Second
)

// Brokers is what a history needs of the brokers.
type Brokers interface {
	Status(ctx context.Context) []fleet.Answer[model.Status]
}

// Database is what a history needs of the store.
type Database interface {
	Stats(ctx context.Context) (store.Stats, error)
}

// History is empty until Record runs. Its zero value is ready for use.
type History struct {
	mutex  sync.Mutex
	last   sample
	points []Point
}

// Record takes samples until ctx ends. It reports no failure, since the status names a source that is away.
func (h *History) Record(ctx context.Context, brokers Brokers, database Database) {
	for pause := startDelay; store.Sleep(ctx, pause); {
		began := time.Now()
		h.add(takeSample(ctx, brokers, database))
		pause = Interval - time.Since(began)
	}
}

func takeSample(ctx context.Context, brokers Brokers, database Database) sample {
	ctx, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	s := sample{at: now()}
	var asking sync.WaitGroup
	asking.Go(func() { s.brokers = brokers.Status(ctx) })
	if stats, err := database.Stats(ctx); err == nil && !stats.LacksPlace {
		s.store = countersOf(stats, now())
	}
	asking.Wait()
	return s
}

// now goes by the wall clock, which unlike the monotonic one runs on while the computer sleeps.
func now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }

func (h *History) add(s sample) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	// Points lie ahead after the clock has been set back.
	h.points = slices.DeleteFunc(h.points, func(p Point) bool { return s.at.Sub(p.At) >= Window || !p.At.Before(s.at) })
	if !h.last.at.IsZero() {
		point := between(h.last, s)
		h.points = append(h.points, point)
		if point.Stored == nil && h.last.store != nil {
			// A count that has gone back may come forward again, as when retention's tally follows its deletes.
			s.store = nil
		}
	}
	h.last = s
}

// After returns the points that are later than a time, the oldest first.
func (h *History) After(at time.Time) []Point {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return slices.DeleteFunc(append([]Point{}, h.points...), func(p Point) bool { return !p.At.After(at) })
}
