package node

import "testing"

func TestMemoryIsReturnedOnceAfterEachBurst(t *testing.T) {
	const mib = 1 << 20
	var bursts burstWatch
	var allocated uint64
	for i, poll := range []struct {
		more, live uint64
		want       bool
	}{
		{mib, 10 * mib, false},
		{100 * mib, 50 * mib, false}, // still busy
		{mib, 50 * mib, true},
		{mib, 50 * mib, false},
		{100 * mib, 1000 * mib, false},
		{0, 1000 * mib, false}, // too little to be worth a collection of so large a heap
		{200 * mib, 1000 * mib, false},
		{0, 1000 * mib, true},
	} {
		allocated += poll.more
		if got := bursts.hasEnded(allocated, poll.live); got != poll.want {
			t.Errorf("poll %d: got %t", i, got)
		}
	}
	for range 1000 {
		allocated += mib
		if bursts.hasEnded(allocated, 50*mib) {
			t.Fatal("a trickle counts as a burst")
		}
	}
}
