package conn

import (
	"errors"
	"fmt"
	"os"

	"github.com/holdfast-mqtt/holdfast/broker/internal/events"
	"github.com/holdfast-mqtt/holdfast/broker/internal/poll"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// arrival is what one call of reader.next has returned.
type arrival struct {
	batch     *events.Batch
	violation *wire.Error
	err       error
}

func (a arrival) isNothing() bool { return errors.Is(a.err, poll.ErrNoInput) }

// authentication returns a copy of the batch's AUTH packet, if it has one. The reader ends a batch there.
func (a arrival) authentication() *wire.Packet {
	if last := &a.batch.Packets[len(a.batch.Packets)-1]; last.Type == wire.TypeAuth {
		return new(*last)
	}
	return nil
}

func (c *client) read() (next arrival) {
	next.batch, next.violation, next.err = c.in.next()
	return next
}

// park leaves the connection to its event loop, unless more has come. After true, the caller must not touch it.
func (c *client) park() bool {
	c.in.releaseBuffer()
	return c.polled.Park()
}

// OnInput runs on an event loop. It does what needs no wait, and leaves anything else to a goroutine.
func (c *client) OnInput() {
	next := c.read()
	for c.passAtOnce(next) {
		next = c.read()
	}
	if isIdle := next.isNothing() && c.park(); !isIdle {
		go c.relay(next)
	}
}

// passAtOnce passes ordinary packets to the hub, if no rate applies and the queue has room.
func (c *client) passAtOnce(next arrival) (passed bool) {
	if next.batch == nil || next.violation != nil || next.authentication() != nil || c.hasLimits() {
		return false
	}
	passed = c.sender.PostIfRoom(next.batch)
	if passed {
		c.heard()
	}
	return passed
}

// relay passes packets to the hub, and waits where it has to. It returns once the connection has ended, or is parked.
func (c *client) relay(next arrival) {
	for ; ; next = c.read() {
		switch {
		case next.isNothing():
			if c.park() {
				return
			}
		case next.batch == nil:
			c.end(c.causeOf(next))
			return
		default:
			if violation := c.passInTime(next); violation != nil {
				c.end(violation)
				return
			}
		}
	}
}

// passInTime returns what the client has done wrong, if anything.
func (c *client) passInTime(next arrival) *wire.Error {
	authentication := next.authentication()
	c.throttle().post(next.batch)
	violation := next.violation
	if authentication != nil && violation == nil {
		violation = c.login.reauthenticate(authentication)
	}
	c.heard()
	return violation
}

// causeOf is nil if the connection has just ended.
func (c *client) causeOf(last arrival) *wire.Error {
	if errors.Is(last.err, os.ErrDeadlineExceeded) {
		return &wire.Error{Reason: wire.KeepAliveTimeout, Detail: fmt.Sprintf("no packet came within 1.5 times the keep-alive of %s", c.keepAlive)}
	}
	return last.violation
}
