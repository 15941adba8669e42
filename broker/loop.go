package broker

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/session"
	"github.com/holdfast-mqtt/holdfast/broker/internal/wire"
)

const (
	// queuedEvents bounds what connections read ahead while the loop waits for the disk.
	queuedEvents = 512
	// queuedBatches is one connection's share of that, and so how long it can make the others wait.
	queuedBatches = 8
	// roundBytes, roundEvents and roundTime bound how long the first publish of a round waits for the last.
	roundBytes  = 1 << 20
	roundEvents = 4096
	roundTime   = 50 * time.Millisecond
	// maxReserve is enough for the journal's log to go on while a large backlog is delivered.
	maxReserve = 32 << 20
)

var errStopped = errors.New("the broker has stopped")

// event is something for the hub: packets from conn, or else a function to run.
type event struct {
	conn    *session.Conn
	packets *packetBatch
	// queued holds a token for each of the connection's batches.
	queued chan struct{}

	run func(*session.Hub)
	// committed, if set, is closed once what run changed is durable.
	committed chan struct{}
}

type packetBatch struct {
	packets []wire.Packet
	bytes   int
	// overRate, if set, is why its publishes are refused.
	overRate string
}

var packetBatches = sync.Pool{New: func() any { return new(packetBatch) }}

func copyBatch(packets []wire.Packet) *packetBatch {
	batch := packetBatches.Get().(*packetBatch)
	batch.packets = append(batch.packets, packets...)
	for i := range packets {
		batch.bytes += packets[i].Weight
	}
	return batch
}

func (p *packetBatch) recycle() {
	clear(p.packets)
	*p = packetBatch{packets: p.packets[:0]}
	packetBatches.Put(p)
}

// loop is the group commit: it gathers whatever has arrived into one round, with one sync. An idle
// broker commits at once, and a busy one shares each sync among all that came during the last.
func (b *Broker) loop(ctx context.Context) error {
	ticker := time.NewTicker(session.TickInterval)
	defer ticker.Stop()
	atOnce := make(chan struct{})
	close(atOnce)
	for {
		var busy <-chan struct{}
		if b.hub.Busy() {
			busy = atOnce
		}
		var first event
		ticked := false
		select {
		case <-ctx.Done():
			b.closePorts()
			return b.hub.Shutdown()
		case first = <-b.events:
		case <-ticker.C:
			ticked = true
		case <-busy:
		}
		if err := b.round(first, ticked); err != nil {
			return err
		}
	}
}

func (b *Broker) round(next event, ticked bool) error {
	now := time.Now()
	b.hub.Begin(now)
	if ticked {
		free, err := b.journal.FreeBytes()
		if err != nil {
			return err
		}
		b.journal.Reserve(min(int64(b.current().Limits.Disk.KeepFree)/4, maxReserve), free)
		b.hub.Tick(free)
		b.noteHealth(now)
	}
	var waiting []chan struct{}
	for events, bytes := 1, 0; ; events++ {
		size, err := b.apply(next)
		if err != nil {
			return err
		}
		if bytes += size; next.committed != nil {
			waiting = append(waiting, next.committed)
		}
		if len(b.events) == 0 || events == roundEvents || bytes >= roundBytes || b.hub.Full() || time.Since(now) >= roundTime {
			break
		}
		next = <-b.events
	}
	if err := b.hub.Commit(ticked || len(waiting) > 0); err != nil {
		return err
	}
	b.metrics.rounds.Observe(time.Since(now).Seconds())
	for _, committed := range waiting {
		close(committed)
	}
	return nil
}

func (b *Broker) apply(e event) (bytes int, err error) {
	if e.run != nil {
		e.run(b.hub)
	}
	if e.packets == nil {
		return 0, nil
	}
	defer e.packets.recycle()
	<-e.queued
	for i := range e.packets.packets {
		// A few publishes with many subscribers each are a round of their own.
		if i > 0 && b.hub.Full() {
			if err := b.hub.Commit(false); err != nil {
				return 0, err
			}
		}
		if cause := e.packets.overRate; cause != "" {
			b.hub.Shed(e.conn, &e.packets.packets[i], cause)
		} else {
			b.hub.Handle(e.conn, &e.packets.packets[i])
		}
	}
	return e.packets.bytes, nil
}

// post waits for room among the events, which is how a slow disk slows the publishers.
func (b *Broker) post(e event) (ok bool) {
	select {
	case b.events <- e:
		return true
	case <-b.stopped.Done():
		return false
	}
}

// call runs a function on the hub, and returns once its changes are durable. After an error the
// function may still run, so its results must not be read.
func (b *Broker) call(ctx context.Context, run func(*session.Hub)) error {
	committed := make(chan struct{})
	for events := b.events; ; {
		select {
		case events <- event{run: run, committed: committed}:
			events = nil
		case <-committed:
			return nil
		case <-b.stopped.Done():
			return errStopped
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
