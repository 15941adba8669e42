package hub

import (
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/channel"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/purges"
	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/broker/internal/turns"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// The consumers that are due share recordsPerRound and stageTime, so that long replays and long searches
// for their records delay no one else. A required consumer may use a whole stage.
const (
	recordsPerRound = 8192
	recordsPerTurn  = 4096
	shortestTurn    = 16
)

// turn bounds what one consumer does before the next has its turn.
type turn struct {
	records int
	// until is a reading of the stopwatch. Zero is no limit.
	until time.Duration
}

// selective is a kind of consumer whose topic filters say which of a channel's records it may want.
type selective interface {
	appendPatterns([]channel.Pattern) []channel.Pattern
}

// delivery sends consumers' records to the connections that have room for them.
type delivery struct {
	env       *env
	purges    *purges.List
	output    *output
	sessions  *sessionTable
	consumers *consumerTable
	channels  *channelTable
	deadlines *workDeadlines

	// offers are those of queue channels' workers to take unclaimed records.
	offers    turns.Queue[offer]
	heldUp    map[*sharedReader]holdUp
	delivered uint64
	scratch   []byte
	// patterns are those of the consumer whose turn it is, once it has needed them.
	patterns []channel.Pattern
}

// feedDue gives turns to the consumers that are due.
func (d *delivery) feedDue() {
	takeTurns(d.env, &d.offers, d.takeOffer)
	takeTurns(d.env, &d.consumers.dueRequired, d.feedRequired)

	due := max(d.consumers.due.Len(), 1)
	records := min(max(recordsPerRound/due, shortestTurn), recordsPerTurn)
	length := max(stageTime/time.Duration(due), shortestTurnTime)
	takeTurns(d.env, &d.consumers.due, func(c *consumer) { d.feedInTurn(c, turn{records, d.env.Stopwatch() + length}) })
}

// feedRequired times only a queue, whose records cost more the more workers' subscriptions it has.
func (d *delivery) feedRequired(c *consumer) {
	limit := turn{records: recordsPerTurn}
	if c.asRoute() == nil {
		limit.until = d.env.Stopwatch() + stageTime
	}
	d.feedInTurn(c, limit)
}

func (d *delivery) feedInTurn(c *consumer, limit turn) {
	d.consumers.beginTurn(c)
	if !c.removed {
		d.feed(c, limit)
	}
}

// wakeSession wakes all that delivers to a session. It starts with another source each time, since
// the first may take all the room.
func (d *delivery) wakeSession(s *session) {
	n := len(s.consumers) + len(s.memberships)
	s.turn++
	for step := range n {
		i := (s.turn + step) % n
		if i < len(s.consumers) {
			d.consumers.wake(s.consumers[i])
			continue
		}
		member := s.memberships[i-len(s.consumers)]
		for _, c := range member.group.consumers {
			d.wakeFor(c, member)
		}
	}
}

// wakeFor wakes a group's consumer because a connected member may have room.
func (d *delivery) wakeFor(c *consumer, member *subscription) {
	c.kind.memberHasRoom(d, member)
	d.consumers.wake(c)
}

// feed delivers a consumer's records until it has to wait. If its turn runs out first, it stays due.
func (d *delivery) feed(c *consumer, limit turn) {
	if c.cursor.Passed() {
		d.announceFloor(c)
		return
	}
	if !c.owner.isConnected() {
		return
	}
	d.patterns = d.patterns[:0]
	for range limit.records {
		if isAtCandidate := d.skipOthers(c); isAtCandidate {
			offset := c.cursor.Next()
			if offset == c.cursor.Log.End || !d.feedRecord(c, offset) {
				return
			}
		}
		if limit.until != 0 && d.env.Stopwatch() >= limit.until {
			break
		}
	}
	d.consumers.wake(c)
}

// skipOthers moves a consumer over records that cannot be its own, without reading them. It reports
// whether it has got to one that may be, or to the end.
func (d *delivery) skipOthers(c *consumer) (isAtCandidate bool) {
	if !c.skips {
		return true
	}
	if len(d.patterns) == 0 {
		d.patterns = c.kind.(selective).appendPatterns(d.patterns)
	}
	before := c.cursor.Unread()
	isAtCandidate = c.cursor.Skip(d.patterns)
	if c.cursor.Unread() != before {
		d.consumers.changed(c)
	}
	return isAtCandidate
}

// feedRecord deals with a consumer's next record, and reports whether the one behind it can follow.
func (d *delivery) feedRecord(c *consumer, offset uint64) (goesOn bool) {
	r, err := c.cursor.Read(offset)
	if !d.env.check(err) {
		return journal.IsDamage(err) && d.meetDamage(c, offset, err)
	}
	if c.damage.To != 0 {
		c.leaveDamage() // the disk has recovered
	}
	if r.IsLost() {
		d.consumers.dropUnreadable(c, offset, lostInSalvage)
		return true
	}
	if d.purges.Covers(r) {
		d.consumers.finish(c, offset)
		return true
	}
	to, m, next := c.kind.choose(d, r)
	switch {
	case next == skip && c.isPrivate():
		d.consumers.dropRecord(c, r, lostRight) // nothing else makes an owner pass over its own queue
	case next == skip:
		d.consumers.finish(c, offset)
		_, c.skips = c.kind.(selective)
	case d.consumers.hasExpired(c, r):
		d.consumers.dropRecord(c, r, lostToExpiry)
	case next == wait:
		return false
	case next == setAside:
		c.kind.setAside(d, r)
	default:
		d.deliver(to, c, r, m)
	}
	return true
}

// sendIfRoom ends a kind's choice once it has found the connection.
func (d *delivery) sendIfRoom(to *Conn, m match) (*Conn, match, verdict) {
	if !d.output.hasRoom(to, m.qos) {
		return nil, m, wait
	}
	return to, m, send
}

// deliver sends a consumer's next record for the first time on this session.
func (d *delivery) deliver(to *Conn, c *consumer, r *journal.Record, m match) {
	var id uint16
	if m.qos > 0 {
		id = to.session.freeID(d.env.lastSessionID())
	}
	fits := d.transmit(to, r, m, c, id, false)
	if !fits {
		c.kind.tooLarge(d, to, r.Offset)
		return
	}
	if m.qos == 0 {
		d.consumers.finish(c, r.Offset)
		return
	}
	c.cursor.TakeRecord(r)
	d.consumers.changed(c)
	step := journal.AwaitPuback
	if m.qos == 2 {
		step = journal.AwaitPubrec
	}
	d.sessions.advanceFlow(to.session, journal.Flow{ID: id, Step: step, Cursor: c.serial, Offset: r.Offset})
	c.kind.sent(d, to, id)
}

// transmit writes a PUBLISH, unless it is too large for the client. The source is nil for a message that is in no log.
func (d *delivery) transmit(to *Conn, r *journal.Record, m match, source *consumer, id uint16, dup bool) (fits bool) {
	p := wire.Publish{Message: r.Message, ID: id, Dup: dup, Added: m.ids}
	p.QoS, p.Retain = m.qos, m.retain
	to.session.unmountMessage(&p.Message)
	if p.Expires { // [MQTT-3.3.2-6]
		waited := max(d.env.nanos()-r.Arrived, 0) / int64(time.Second)
		p.Expiry = uint32(max(int64(p.Expiry)-waited, 0))
	}
	if source != nil && source.addsSource(r) {
		d.scratch = appendSource(append(d.scratch[:0], m.ids...), r)
		if to.wantsFirstMarks && source.mayRepeatUnknowingly(r) {
			d.scratch = wire.AppendUserProperty(d.scratch, mqtt.PropertyFirst, "1")
		}
		if source.required && source.channel.holdsCommands() {
			d.scratch = appendCommandFacts(d.scratch, r, r.Offset < source.replaysUntil)
		}
		p.Added = d.scratch
	}
	out, fits := to.encode(d.output.buffer(to), &p)
	d.output.write(to, out)
	if fits && !strings.HasPrefix(r.Topic, mqtt.CanaryPrefix) && r.Topic != mqtt.PresenceTopic {
		d.delivered++
	}
	return fits
}

// takeBack makes a record that was delivered in vain due again.
func (d *delivery) takeBack(c *consumer, offset uint64) {
	// A delivery that the broker's own restart has cut off is no failed attempt.
	if !d.env.isOpening && c.kind.givesUp(d, offset) {
		return
	}
	if offset < c.cursor.Log.Floor && !c.cursor.Finished(offset) {
		d.consumers.dropMany(c, 1, lostToRetention) // it went while it was in flight
	}
	c.cursor.Return(offset)
	d.consumers.changed(c)
	d.consumers.wake(c)
}
