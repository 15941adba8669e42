package node

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// garbagePercent is half of Go's own. Most of a broker's heap is connections and caches, which stay for long, and
	// as much again for garbage would buy little.
	garbagePercent = 50

	heapPoll = time.Second
	// A process is quiet if it allocates less than quietBytes between two polls.
	quietBytes = 2 << 20
	// A collection takes time in proportion to the live heap. So one that Go has not asked for waits until
	// one part in garbageShare of that has been allocated, and at least leastGarbage.
	garbageShare = 4
	leastGarbage = 32 << 20
)

// tendHeap keeps a broker's memory near to what it needs, until ctx ends. An operator's GOGC turns that off.
//
// Go keeps the memory of a burst, such as a fleet's handshakes, for several minutes. So once the process is quiet, it is returned.
func tendHeap(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	defer debug.SetGCPercent(debug.SetGCPercent(garbagePercent))
	poll := time.NewTicker(heapPoll)
	defer poll.Stop()
	var bursts burstWatch
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	for {
		select {
		case <-poll.C:
		case <-ctx.Done():
			return
		}
		metrics.Read(samples)
		if bursts.hasEnded(samples[0].Value.Uint64(), samples[1].Value.Uint64()) {
			runtime.GC() // what is in a sync.Pool outlives one collection
			debug.FreeOSMemory()
		}
	}
}

// burstWatch has the bytes that had been allocated in all, at the last poll and at the end of the last burst.
type burstWatch struct{ atPoll, atEnd uint64 }

// hasEnded is for each poll. It reports the end of a burst once. A trickle that adds up to as much counts as one too.
func (w *burstWatch) hasEnded(allocated, live uint64) bool {
	isQuiet := allocated-w.atPoll < quietBytes
	w.atPoll = allocated
	if !isQuiet || allocated-w.atEnd < max(live/garbageShare, leastGarbage) {
		return false
	}
	w.atEnd = allocated
	return true
}
