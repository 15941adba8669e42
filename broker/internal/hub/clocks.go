package hub

import "time"

// stamps dates things in their order, also if the clock steps back or several happen in one round.
type stamps struct{ last int64 }

// next returns the wanted time, or the first that is later than all before.
func (s *stamps) next(wanted int64) int64 {
	s.last = max(wanted, s.last+1)
	return s.last
}

// maxPromiseLead is how far ahead of the clock a State's Now may be, and still bind arrivals. Dispatch asks all the
// time, so without a bound one brief jump of the clock would date all commands ahead until the clock got there.
const maxPromiseLead = time.Minute

// arrivalClock dates commands in their order, and after what dispatch has been told.
type arrivalClock struct {
	taken    stamps
	promised int64
}

// earliest is the first time that the next command can have.
func (c *arrivalClock) earliest(now int64) int64 {
	if c.promised-now < int64(maxPromiseLead) {
		now = max(now, c.promised+1)
	}
	return max(now, c.taken.last+1)
}

// next dates a command.
func (c *arrivalClock) next(now int64) int64 { return c.taken.next(c.earliest(now)) }

// promise returns a State's Now.
func (c *arrivalClock) promise(now int64) int64 {
	c.promised = c.earliest(now)
	return c.promised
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
