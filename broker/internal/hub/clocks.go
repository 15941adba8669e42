package hub

import "time"

// stamps dates things in their order, also if the clock steps back or several happen in one round.
type stamps struct{ last int64 }

// next returns the wanted time, or the first that is later than all before.
func (s *stamps) next(wanted int64) int64 {
	s.last = max(wanted, s.last+1)
	return s.last
}

// steadyClock never falls and never stands still. After the clock has stepped back, it runs at half speed until the two meet.
type steadyClock struct {
	nanos  int64
	readAt time.Time
}

func (c *steadyClock) read(now time.Time) int64 {
	if !c.readAt.IsZero() {
		c.nanos += int64(max(now.Sub(c.readAt), 0) / 2)
	}
	c.nanos = max(c.nanos, now.UnixNano())
	c.readAt = now
	return c.nanos
}
