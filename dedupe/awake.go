package dedupe

import (
	"sync"
	"time"
)

// maxGap is longer than any wait between two readings of a worker that runs.
const maxGap = time.Second

// awakeClock leaves out the time for which the process was frozen. Taken for a slow database, one
// freeze would lengthen the next minute's leases, and so the wait after a second one. Run reads it at each poll.
type awakeClock struct {
	mutex  sync.Mutex
	readAt time.Time
	total  time.Duration
}

func (c *awakeClock) read() time.Duration {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	now := time.Now()
	c.total, c.readAt = c.total+min(now.Sub(c.readAt), maxGap), now
	return c.total
}
