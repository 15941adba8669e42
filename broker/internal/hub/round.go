package hub

import (
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

const (
	// TickInterval is how often Tick should be called, and so how late a deadline may be met.
	TickInterval = 200 * time.Millisecond

	upkeepInterval = time.Second
)

// Round is what the events between Begin and End have produced.
type Round struct {
	// Batch has to be written to the journal before the hub is used again, since the hub reads from there.
	Batch *journal.Batch
	// Replies may be sent once Batch and all earlier ones are synced, and not before.
	Replies []AddressedReply
	// NeedsLedger says that what the round gave to OnDrop has to be synced by then too.
	NeedsLedger bool
}

// Begin starts a round, or goes on with one at a later time. The events that follow happen at now.
func (h *Hub) Begin(now time.Time) { h.env.now = now }

// Full reports whether the round should take no more events.
func (h *Hub) Full() bool { return h.env.isRoundFull() }

// Busy reports whether there is work for another round even if no event comes.
func (h *Hub) Busy() bool {
	return h.consumers.hasDue() || h.delivery.offers.Len() > 0 || h.output.resuming.Len() > 0 || h.lifecycle.hasDue()
}

// Resumes reports whether a connection that had to wait for room has some again, or soon will.
func (h *Hub) Resumes() bool { return h.output.resuming.Len() > 0 || h.output.expectsRefill }

// End delivers what is due, and returns what the round has produced. After an error the hub is dead.
func (h *Hub) End() (Round, error) {
	if h.env.err != nil {
		return Round{}, h.env.err
	}
	h.lifecycle.fireTimers()
	takeTurns(h.env, &h.output.resuming, h.resume)
	h.delivery.feedDue()
	h.acks.sendStored()
	h.peering.finishRound()
	h.listeners.wakeWatchers()
	h.save()
	h.env.appendedBytes = 0
	if h.env.err != nil {
		return Round{}, h.env.err
	}
	round := Round{Batch: h.env.batch, Replies: h.peering.peers.appendReplies(h.output.takeReplies()), NeedsLedger: h.drops.mustBeSaved}
	h.drops.mustBeSaved = false
	return round, nil
}

// resume goes on with everything that a connection may be waiting to receive.
func (h *Hub) resume(c *Conn) {
	c.resuming = false
	if !c.closed {
		h.flows.resend(c)
		h.scans.send(c)
		h.delivery.wakeSession(c.session)
	}
}

// Fail says that a round could not be written. The hub's memory is then ahead of the journal, so
// every later round fails too.
func (h *Hub) Fail(cause error) { h.env.err = cause }

// Recycle takes back the memory of replies that have been sent.
func (h *Hub) Recycle(replies []AddressedReply) { h.output.recycle(replies) }

// save adds the round's changes to the batch, each thing once however often it changed.
func (h *Hub) save() {
	batch := h.env.batch
	h.sessions.save(batch)
	h.consumers.save(batch)
	h.channels.save(batch)
	h.retained.Save(batch)
	h.merger.Save(batch)
	h.accounts.Save(batch)

	counters := journal.Counters{LastSerial: h.env.lastSerial}
	counters.Retained, counters.RetainedBytes = h.retained.Totals()
	// Serials that only memory knows may be used again, so a clean session costs no write.
	if counters != h.savedCounters && !batch.Empty() {
		h.savedCounters = counters
		batch.PutCounters(&h.savedCounters)
	}
}

// Shutdown follows the last round, and returns the replies that end every connection. The journal goes on
// showing the sessions as connected, so their wills and expiry count from the next start, as after a crash.
func (h *Hub) Shutdown() []AddressedReply {
	for _, s := range h.sessions.byKey {
		if s.conn != nil {
			h.lifecycle.hangUp(s.conn, &wire.Error{Reason: wire.ServerShuttingDown, Detail: "the broker is stopping"})
		}
	}
	h.peering.takeLeave()
	return h.peering.peers.appendReplies(h.output.takeReplies())
}

// Tick does what depends on time. freeBytes is the space left on the journal's file system.
func (h *Hub) Tick(freeBytes int64) {
	h.disk.SetFree(freeBytes)
	h.env.shares.Age(h.env.now)
	h.output.refillWindows()
	h.footprints.updateDraining()
	h.overdraft.tick()
	h.consumers.source.Shed(h.memory.IsShort())
	h.acks.abandonStuck()
	h.flows.timeOutWork()
	h.balancer.tick()
	h.commandFlows.timeOut()
	h.listeners.forgetGone()
	h.presence.tick()
	if h.env.now.Sub(h.lastUpkeep).Abs() >= upkeepInterval {
		h.lastUpkeep = h.env.now
		h.upkeep()
	}
}

func (h *Hub) upkeep() {
	for _, in := range slices.Clone(h.channels.all) {
		for _, queue := range in.workQueues {
			queue.tendUnclaimed(h.delivery)
		}
		h.retention.apply(in)
		h.delivery.retryDamage(in)
	}
	h.consumers.sweepQueues()
	h.retained.Sweep()
	h.merger.Sweep()
	h.peering.upkeep()
	h.retention.evictEarly()
	h.disk.LogChange(h.env.Logger)
	h.delivery.endHoldUps()
	h.accounts.ForgetIdle()
	h.scans.retryWaiting()
	h.endLoops()
}
