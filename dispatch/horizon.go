package dispatch

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/model/handover"
)

// horizon returns an arrival before which every command of the brokers is in the store. Commands reach the store
// by several ways at once, so without it a newer one would often go out first, and make an older one late.
//
// A broker that has been silent for a while is left out. If it comes back with commands, some may be late.
func (f *fleet) horizon(ctx context.Context, now time.Time) int64 {
	patience := f.worker.timing.orderPatience
	awaited := slices.DeleteFunc(slices.Clone(f.members), func(b *broker) bool { return b.silent().length >= patience })
	states := make([]handover.State, len(awaited))
	failures := make([]error, len(awaited))
	var asking sync.WaitGroup
	for i, b := range awaited {
		asking.Go(func() { states[i], failures[i] = b.askState(ctx) })
	}
	asking.Wait()
	if slices.ContainsFunc(failures, func(err error) bool { return err != nil }) {
		return 0
	}
	return horizonOf(states, now.UnixNano())
}

func horizonOf(states []handover.State, databaseNow int64) int64 {
	backlog, earliest, latest := int64(math.MaxInt64), int64(math.MaxInt64), databaseNow
	for _, state := range states {
		earliest, latest = min(earliest, state.Now), max(latest, state.Now)
		if state.Oldest != 0 {
			backlog = min(backlog, state.Oldest)
		}
	}
	// Waiting for a clock that is far behind would hold up every command.
	if latest-earliest > int64(maxSkew) {
		return min(backlog, latest)
	}
	return min(backlog, earliest)
}
