package broker

import (
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/commit"
	"github.com/holdfast-mqtt/holdfast/broker/internal/events"
	"github.com/holdfast-mqtt/holdfast/internal/base/gather"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

const (
	// roundBytes, roundEvents and roundWork bound how long the first publish of a round waits for the last.
	roundBytes  = 1 << 20
	roundEvents = 4096
	roundWork   = 15 * time.Millisecond
	// turnWork is how long one batch is handled before another identity's may come between its packets.
	turnWork = time.Millisecond

	// From steadyRate events a second on, commits are about gatherTime apart, as long as each gatherStep
	// brings more. A sync takes as much processor time as a dozen messages do.
	steadyRate = 2000
	rateSpan   = 20 * time.Millisecond
	gatherStep = 2 * time.Millisecond
	gatherTime = 8 * time.Millisecond

	// maxReserve is enough for the journal's log to go on while a large backlog is delivered.
	maxReserve = 32 << 20
)

// rounds is the loop's state.
type rounds struct {
	*Broker
	pipeline *commit.Pipeline
	pacer    gather.Pacer
	// steady is judged by the events counted since countedFrom, once in each rateSpan.
	steady      bool
	counted     int
	countedFrom time.Time
	// closed is when the last round took its last event.
	closed time.Time

	began         time.Time
	taken, weight int
	worked        time.Duration
	waiting       []chan struct{}
}

// run makes one round of the events that wait.
func (r *rounds) run(ticked bool) error {
	r.began = time.Now()
	r.taken, r.weight, r.worked, r.waiting = 0, 0, 0, nil
	r.hub.Begin(r.began)
	if ticked && !r.options.ReadOnly {
		if err := r.tick(); err != nil {
			return err
		}
	}
	workLeftOver := r.hub.Busy()
	r.takeQueued()
	// A consumer with a backlog gets one window a round, so it is never kept waiting.
	if r.steady && !r.full() && !workLeftOver && !r.hub.Resumes() {
		r.waitForMore()
	}
	// This round's sync cannot start before the last one has ended, so whatever comes until then may share it.
	if r.pipeline.IsBusy() && !r.full() && !workLeftOver {
		if err := r.pipeline.Wait(); err != nil {
			return err
		}
		r.hub.Begin(time.Now())
		r.takeQueued()
	}
	r.closed = time.Now()
	r.measureRate()
	return r.commit(ticked)
}

func (r *rounds) commit(ticked bool) error {
	began, waiting := r.began, r.waiting
	return r.pipeline.Commit(ticked || len(waiting) > 0, func() {
		r.metrics.rounds.Observe(time.Since(began).Seconds())
		for _, committed := range waiting {
			close(committed)
		}
	})
}

func (r *rounds) tick() error {
	free, err := r.journal.FreeBytes()
	if err != nil {
		return err
	}
	r.journal.Reserve(min(int64(r.current().Limits.Disk.KeepFree)/4, maxReserve), free)
	r.hub.Tick(free)
	r.noteHealth(r.began)
	return nil
}

// waitForMore keeps the round open for as long as events keep coming, so that more of them share its sync.
func (r *rounds) waitForMore() {
	r.pacer.Gather(r.closed, func(step time.Duration) gather.Outcome {
		before := r.taken
		time.Sleep(step)
		r.takeQueued()
		switch {
		case r.full() || r.hub.Resumes():
			return gather.Full
		case r.taken > before:
			return gather.Grown
		}
		return gather.Dry
	})
}

func (r *rounds) measureRate() {
	r.counted += r.taken
	if span := r.closed.Sub(r.countedFrom); span >= rateSpan {
		r.steady = float64(r.counted) >= steadyRate*span.Seconds()
		r.counted = 0
		r.countedFrom = r.closed
	}
}

func (r *rounds) full() bool {
	return r.taken >= roundEvents || r.weight >= roundBytes || r.hub.Full() || r.worked >= roundWork
}

// takeQueued gives events their turns until the round is full. Even a round that the tick has filled takes one.
func (r *rounds) takeQueued() {
	for r.taken == 0 || !r.full() {
		e, found := r.queue.Take()
		if !found {
			return
		}
		began := time.Now()
		// The round's own start may be before the event was sent, and so before what another broker has acknowledged since.
		r.hub.Begin(began)
		r.apply(e, began)
		spent := time.Since(began)
		r.queue.Finish(e, spent)
		r.hub.NoteWork(e.From.Tenant(), spent)
		r.taken++
		r.worked += spent
		if e.Committed != nil {
			r.waiting = append(r.waiting, e.Committed)
		}
	}
}

// apply runs an event's function, or handles as many of its packets as one turn allows.
func (r *rounds) apply(e events.Event, began time.Time) {
	batch := e.Packets
	if batch == nil {
		e.Run(r.hub)
		return
	}
	for batch.Handled < len(batch.Packets) {
		packet := &batch.Packets[batch.Handled]
		batch.Handled++
		r.weight += packet.Weight
		if batch.OverRate != "" {
			r.hub.Shed(e.From.Conn(), packet, batch.OverRate)
		} else {
			r.hub.Handle(e.From.Conn(), packet)
		}
		if r.hub.Full() || !isAcknowledgement(packet.Type) && time.Since(began) >= turnWork {
			return
		}
	}
}

// isAcknowledgement tells the packets that cost little more than a look at the clock would.
func isAcknowledgement(kind wire.Type) bool {
	return kind == wire.TypePuback || kind == wire.TypePubrec || kind == wire.TypePubrel || kind == wire.TypePubcomp
}
