package bench

import (
	"testing"

	"github.com/prometheus/procfs"
)

// usage is what a process has taken of the machine.
type usage struct {
	seconds float64
	// wakeUps counts how often one of its threads has gone to sleep, and so had to be woken.
	wakeUps float64
}

func usageOf(b *testing.B, pid int) (used usage) {
	process, err := procfs.NewProc(pid)
	must(b, err)
	stat, err := process.Stat()
	must(b, err)
	used.seconds = stat.CPUTime()
	threads, err := procfs.AllThreads(pid)
	must(b, err)
	for _, thread := range threads {
		if status, err := thread.NewStatus(); err == nil { // a thread may end meanwhile
			used.wakeUps += float64(status.VoluntaryCtxtSwitches)
		}
	}
	return used
}
