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
	// bursts have allocated one part in garbageShare of that, and at least leastGarbage.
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

// burstWatch follows how much the process allocates.
type burstWatch struct {
	// allocated is the total at the last poll.
	allocated uint64
	// inBursts leaves out the quiet polls, so that a steady trickle never adds up to a burst.
	inBursts uint64
}

// hasEnded is for each poll. It reports the end of a burst once.
func (w *burstWatch) hasEnded(allocated, live uint64) bool {
	added := allocated - w.allocated
	w.allocated = allocated
	if added >= quietBytes {
		w.inBursts += added
		return false
	}
	if w.inBursts < max(live/garbageShare, leastGarbage) {
		return false
	}
	w.inBursts = 0
	return true
}
