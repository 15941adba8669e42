package poll

import "time"

// Waking a loop costs more than a packet does. So while crowdSize different sockets are active in each
// crowdSpan, a loop looks for events every crowdPause, and is not woken for each. A few busy sockets are
// no crowd: their clients wait for each answer, and a pause would only slow them down.
const (
	crowdSize  = 64
	crowdSpan  = 20 * time.Millisecond
	crowdPause = time.Millisecond
)

// crowd counts the different sockets that have had an event in the current span of time.
type crowd struct {
	span       uint32
	began      time.Time
	sockets    int
	wasPresent bool
}

// note takes a socket's record of the last span in which it was counted.
func (c *crowd) note(lastSpan *uint32) {
	if *lastSpan != c.span {
		*lastSpan = c.span
		c.sockets++
	}
}

// isPresent goes by the last whole span.
func (c *crowd) isPresent(now time.Time) bool {
	if lasted := now.Sub(c.began); lasted >= crowdSpan {
		c.wasPresent = float64(c.sockets) >= crowdSize*lasted.Seconds()/crowdSpan.Seconds()
		c.span++
		c.began, c.sockets = now, 0
	}
	return c.wasPresent
}
