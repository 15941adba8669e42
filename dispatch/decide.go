package dispatch

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/model/handover"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	// maxUnanswered ends a command that its device never survives.
	maxUnanswered = 5
	// recheck is how often a device is looked at while it waits for something that may come with no event.
	recheck = time.Second
	// lastChance is how long a connection has for its answer once the device has made a newer one. The old one is
	// usually dead then, and its broker would take commands.timeout to find that out.
	lastChance = 2 * time.Second
	// A device gets subscribeGrace to subscribe to a command that blocks others, or commands.timeout if that is less.
	// One that is never connected for so long gets subscribePause of a later connection.
	subscribeGrace = 10 * time.Second
	subscribePause = 500 * time.Millisecond

	notSubscribed = "the device is connected, and has not subscribed to its topic"
	expiredCause  = "its time to live ran out"
)

// situation is what is known of one device. Its methods do no I/O.
type situation struct {
	store.CommandQueue
	// targets are the device's listeners.
	targets []target
	// outcome is that of the head's attempt, if it has one.
	outcome outcome
	horizon int64
	now     time.Time
	// filter and timeout are those of commands, and offerLife is as in timing.
	filter             string
	timeout, offerLife time.Duration
}

// step is what to do about a device. The zero step waits for its next event.
type step struct {
	// saves says that the head's progress has changed, and offers that its new attempt follows once that is saved.
	saves, offers bool
	// again is after how long to look at the device again. Zero is at once if the step saves, and else never.
	again time.Duration
	// heldBack waits for the horizon.
	heldBack bool
	// mayBlock says that the head should be rejected if a command that the device has subscribed to waits behind it.
	mayBlock bool
}

// decide may change the head.
func (s *situation) decide() step {
	c := &s.Head
	switch {
	case c.Attempt != nil:
		return s.settle()
	case s.Overtaken:
		c.End(s.now, store.CommandLate, "it reached the store after a newer command had gone out to the device")
		return step{saves: true}
	case s.now.After(c.ExpiresAt):
		c.End(s.now, store.CommandExpired, expiredCause)
		return step{saves: true}
	}
	to, found := s.choose()
	switch {
	case !found && !s.isSubscribed(c.Topic):
		return s.awaitSubscription()
	case !found:
		return step{} // its connection is busy with an attempt that was given up, whose end is an event
	case c.Arrived >= s.horizon:
		return step{heldBack: true}
	}
	c.Attempt = &store.Attempt{Token: rand.Text(), Run: to.run, Connection: to.Connection, NotAfter: to.now + int64(s.offerLife)}
	c.Cause = ""
	c.Note(s.now, store.EventSent, "through broker "+to.run.Broker())
	return step{saves: true, offers: true, again: recheck}
}

func (t *target) wants(topic string) bool {
	return slices.ContainsFunc(t.Filters, func(text string) bool { return filter.Match(text, topic) })
}

func (s *situation) isSubscribed(topic string) bool {
	return slices.ContainsFunc(s.targets, func(t target) bool { return t.wants(topic) })
}

// choose takes the newest connection that can have the head, since an older one may be dead without its broker knowing.
func (s *situation) choose() (_ target, found bool) {
	able := slices.DeleteFunc(slices.Clone(s.targets), func(t target) bool { return t.Outcome == handover.InFlight || !t.wants(s.Head.Topic) })
	if len(able) == 0 {
		return target{}, false
	}
	return slices.MaxFunc(able, func(a, b target) int { return cmp.Compare(a.ConnectedAt, b.ConnectedAt) }), true
}

// awaitSubscription is for a head that none of the device's connections has subscribed to.
func (s *situation) awaitSubscription() step {
	c := &s.Head
	connected := time.Duration(-1)
	for _, t := range s.targets {
		if len(t.Filters) > 0 {
			connected = max(connected, time.Duration(t.now-t.ConnectedAt), 0)
		}
	}
	if connected < 0 {
		return step{} // no other command could go either
	}
	if c.Cause != notSubscribed {
		s.waitFor(notSubscribed)
		return step{saves: true}
	}
	grace := min(s.timeout, subscribeGrace)
	waited := s.now.Sub(c.History[len(c.History)-1].At)
	wait := max(subscribePause-connected, grace-max(connected, waited), subscribePause-s.now.Sub(c.ArrivedAt()))
	if wait > 0 {
		return step{again: wait}
	}
	return step{mayBlock: true}
}

func (s *situation) waitFor(cause string) {
	s.Head.Cause = cause
	s.Head.Note(s.now, store.EventWaiting, cause)
}

// settle records the outcome of the head's attempt, once there is one.
func (s *situation) settle() step {
	c, result := &s.Head, s.outcome
	if result.kind == handover.InFlight && s.hasMovedOn() {
		result = outcome{handover.Unanswered, "the device has connected again"}
	}
	if result.kind == handover.InFlight {
		return step{again: recheck}
	}
	ending := c.Ending
	c.Attempt, c.Ending = nil, nil
	next := step{saves: true}
	switch result.kind {
	case handover.Acknowledged:
		c.Finish(s.now, store.CommandDelivered, "")
	case handover.Written:
		c.Finish(s.now, store.CommandDelivered, "sent at QoS 0, which has no acknowledgement")
	case handover.Refused:
		c.End(s.now, store.CommandRejected, result.detail)
	case handover.Ignored:
		c.Unanswered++
		c.Finish(s.now, store.CommandUnknown, fmt.Sprintf("the device stayed connected, and did not acknowledge it within %s, which is commands.timeout", s.timeout))
	case handover.NotSent:
		// This waits for the broker's refusal, since a worker's own configuration may be out of date.
		if !filter.Match(s.filter, c.Topic) {
			c.End(s.now, store.CommandRejected, "commands.filter has become "+s.filter+", and does not select its topic")
			break
		}
		s.waitFor(cmp.Or(result.detail, "the broker did not send it"))
		if result.detail != "" {
			next.again = recheck
		}
	default:
		s.noteUnanswered(result.detail)
	}
	if ending != nil && c.State == store.CommandPending {
		c.End(s.now, ending.State, ending.Cause)
		next.again = 0
	}
	return next
}

// hasMovedOn reports whether the device has subscribed anew since the head was offered, and the old connection has had its time.
func (s *situation) hasMovedOn() bool {
	attempt := s.Head.Attempt
	offered := s.Head.History[len(s.Head.History)-1].At.UnixNano() // an open attempt is the last event
	return slices.ContainsFunc(s.targets, func(t target) bool {
		isOther := t.run != attempt.Run || t.Connection != attempt.Connection
		// After NotAfter the offer cannot leave any more, so it cannot follow a newer command.
		return isOther && t.wants(s.Head.Topic) && t.ConnectedAt > offered && t.now > max(attempt.NotAfter, t.ConnectedAt+int64(lastChance))
	})
}

func (s *situation) noteUnanswered(detail string) {
	c := &s.Head
	c.Unanswered++
	c.Note(s.now, store.EventUnanswered, detail)
	switch {
	case c.Once:
		c.End(s.now, store.CommandUnknown, "it was to be sent once at most")
	case c.QoS == 0:
		c.End(s.now, store.CommandUnknown, "QoS 0 means once at most")
	case c.Unanswered >= maxUnanswered:
		c.End(s.now, store.CommandUnknown, fmt.Sprintf("that has happened %d times", maxUnanswered))
	default:
		c.Cause = "it was sent and not acknowledged, and will be sent again"
	}
}
