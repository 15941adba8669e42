package hub

import (
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/disk"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/tenants"
	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model"
)

// retention removes channels' oldest records: when their time has come, or early when the disk is full.
type retention struct {
	env       *env
	accounts  *tenants.Accounts
	disk      *disk.Budget
	consumers *consumerTable
	channels  *channelTable

	// backupMarks say where the latest backup has left off.
	backupMarks []model.Mark
	// holdUntil is how long every record of the routed channels stays, whatever retention and the disk ask for.
	holdUntil time.Time
	// evictedAt spares a full broker a search for room with each publish that it refuses.
	evictedAt int64
}

func (t *retention) noteBackup(marks []model.Mark) { t.backupMarks = marks }

// hold never shortens an earlier hold.
func (t *retention) hold(span time.Duration) {
	if until := t.env.now.Add(span); until.After(t.holdUntil) {
		t.holdUntil = until
	}
}

// apply trims a channel, but never past a required consumer.
func (t *retention) apply(c *channelLog) {
	floor, err := c.RetentionFloor(t.env.now)
	if !t.env.check(err) {
		return
	}
	if c.hasType(config.ChannelQueue) {
		floor = c.End // a record that is done has no other reader
	}
	for _, reader := range c.required {
		floor = min(floor, reader.cursor.Position())
	}
	t.trim(c, min(floor, t.firstForRestore(c)))
	if c.retired && c.Len() == 0 {
		t.channels.removeIfRead(c)
	}
}

func (t *retention) trim(c *channelLog, floor uint64) {
	if floor <= c.Floor {
		return
	}
	oldFloor, before := c.Floor, c.Bytes()
	t.env.check(c.Release(t.env.batch, floor, t.accounts.Refund))
	t.disk.Release(before - c.Bytes())
	c.unsaved = true
	t.consumers.drops.beginSweep()
	defer t.consumers.drops.endSweep()
	for reader := range c.consumers {
		if missed := reader.cursor.Waiting(oldFloor, floor); missed > 0 {
			t.consumers.dropMany(reader, missed, lostToRetention)
		}
		if !reader.cursor.Passed() {
			continue
		}
		if reader.damage != (journal.Range{}) {
			reader.leaveDamage() // it has been told of the damage only
		}
		if !reader.toldOfFloor {
			t.consumers.wake(reader)
		}
	}
}

// makeRoom tries to free enough for size more bytes, once in a round at most.
func (t *retention) makeRoom(size int64) {
	if t.evictedAt != t.env.nanos() {
		t.evict(t.disk.TargetFor(size))
	}
}

// evictEarly makes room before a publish needs it.
func (t *retention) evictEarly() {
	if target, isDue := t.disk.EarlyTarget(); isDue {
		t.evict(target)
	}
}

// evict brings the journal down to target bytes, if it can. It takes the oldest records that are
// in the database and that no durable consumer still needs.
func (t *retention) evict(target int64) {
	t.evictedAt = t.env.nanos()
	for _, c := range t.channels.all {
		excess := t.disk.Used() - target
		if excess <= 0 || len(c.routes) == 0 {
			continue
		}
		floor, err := c.Search(func(r *journal.Record) bool { return r.Before-c.FloorBytes >= excess })
		if t.env.check(err) {
			t.trim(c, min(floor, firstNeeded(c), t.firstForRestore(c)))
		}
	}
}

func firstNeeded(c *channelLog) uint64 {
	first := uint64(journal.NoEnd)
	for reader := range c.consumers {
		if reader.owner.common().durable && !reader.cursor.Passed() {
			first = min(first, reader.cursor.Position())
		}
	}
	return first
}

// firstForRestore returns the first offset of a channel that a restore of the store may need.
//
// While a route stands still, the store may have been lost. The journal then has the only copy of all
// that came since the backup, stored or not. A broker that has no room for that refuses publishes instead.
func (t *retention) firstForRestore(c *channelLog) uint64 {
	if len(c.routes) == 0 || c.holdsPresence() {
		return journal.NoEnd
	}
	if t.env.now.Before(t.holdUntil) {
		return c.Floor
	}
	standsStill := func(r *route) bool { return r.standsStill(t.env.nanos()) }
	for _, mark := range t.backupMarks {
		reachesBack := mark.Offset >= c.Floor && mark.Channel == c.Channel.Name && c.knows(mark.Log)
		if reachesBack && slices.ContainsFunc(c.routes, standsStill) {
			return mark.Offset
		}
	}
	return journal.NoEnd
}

// usedFrom says what part of a channel's retention the records from offset on take up.
func (t *retention) usedFrom(c *channelLog, offset uint64) (used float64) {
	if offset < c.Floor {
		return 1 + float64(c.Floor-offset)/float64(max(c.Len(), 1))
	} else if offset >= c.End {
		return 0
	}
	first, err := c.Nearest(offset)
	if !t.env.check(err) {
		return 0
	}
	for _, bound := range []struct{ taken, allowed int64 }{
		{int64(t.env.now.Sub(time.Unix(0, first.Arrived))), int64(c.Channel.MaxAge)},
		{c.EndBytes - first.Before, c.Channel.MaxBytes},
		{int64(c.End - offset), c.Channel.MaxRecords},
	} {
		if bound.allowed > 0 {
			used = max(used, float64(bound.taken)/float64(bound.allowed))
		}
	}
	return used
}
