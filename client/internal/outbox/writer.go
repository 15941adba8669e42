package outbox

import (
	"fmt"
	"slices"
	"time"
)

const (
	// noteDelay bounds how long an acknowledgement waits for a sync to share.
	noteDelay = time.Second
	// clockInterval bounds how much of a pending message's age a power cut forgets.
	clockInterval = time.Minute
	rewritePause  = 10 * time.Second
)

// writer is the state of the goroutine that owns the file.
type writer struct {
	log logFile
	// written is the clock in the last frame.
	written time.Duration
	// unsealed means that the last frame holds messages. Until another follows, damage to it looks like a torn tail.
	unsealed     bool
	rewriteAfter time.Time
}

func (o *Outbox) run() {
	defer close(o.stopped)
	ticker := time.NewTicker(noteDelay)
	defer ticker.Stop()
	o.writer.written = o.clockAtOpen
	o.writer.unsealed = o.Stats().Bytes > 0
	for {
		var ticked bool
		select {
		case <-o.wake:
		case <-ticker.C:
			ticked = true
		}
		o.mu.Lock()
		closed := o.closed
		o.mu.Unlock()
		o.commit(ticked && o.needsFrame())
		if closed {
			o.commit(o.writer.unsealed || o.Stats().Pending > 0)
		}
		o.compact()
		if closed {
			return
		}
	}
}

func (o *Outbox) needsFrame() bool {
	stats := o.Stats()
	stale := o.clock()-o.writer.written >= min(clockInterval, o.options.Lifetime/10)
	return o.writer.unsealed || stats.DiskErr != nil || stats.Pending > 0 && stale
}

// commit writes all that has gathered as one frame, with one sync.
func (o *Outbox) commit(evenIfEmpty bool) {
	o.mu.Lock()
	requests, notes := o.requests, o.notes
	o.requests, o.notes = nil, nil
	o.mu.Unlock()
	if len(requests) == 0 && len(notes) == 0 && !evenIfEmpty {
		return
	}
	records := slices.Clip(notes)
	for _, r := range requests {
		for _, e := range r.replaces {
			records = append(records, record{Seq: e.seq})
		}
		for _, e := range r.add {
			records = append(records, e.record())
		}
	}
	now := o.clock()
	err := o.writer.log.append(now, records)
	if err != nil && o.reclaim() {
		err = o.writer.log.append(now, records)
	}
	if err == nil {
		o.writer.written, o.writer.unsealed = now, len(records) > len(notes)
	} else {
		err = fmt.Errorf("cannot write the outbox: %w; free some space or check the storage, then try again", err)
	}
	o.finish(requests, notes, err)
}

func (o *Outbox) finish(requests []*request, notes []record, err error) {
	o.mu.Lock()
	before := o.diskErr
	o.diskErr = err
	if err != nil {
		o.notes = append(notes, o.notes...)
		o.announce()
	}
	for _, r := range requests {
		for _, e := range r.replaces {
			e.requeuing = false
			if err == nil {
				o.collect(e)
			}
		}
		for _, e := range r.add {
			if err == nil {
				o.enqueue(e)
			} else if r.replaces == nil {
				o.used.remove(e)
			}
		}
		r.result <- err
	}
	o.mu.Unlock()
	signal(o.available)
	if err != nil && before == nil {
		o.options.Logger.Error("the outbox takes no new messages", "error", err)
	} else if err == nil && before != nil {
		o.options.Logger.Info("the outbox can be written again")
	}
}

// liveBytes is at least the size of a rewritten file.
func (o *Outbox) liveBytes() int64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	return headerSize + frameHeadSize + o.used.bytes + o.causeBytes
}

// compact rewrites the file once more than half of it is waste, so that it never copies more than was appended.
func (o *Outbox) compact() {
	w := &o.writer
	if w.log.size <= 2*o.liveBytes()+o.options.Slack || time.Now().Before(w.rewriteAfter) {
		return
	}
	if err := w.log.rewrite(o.clock(), o.snapshot()); err != nil {
		if w.rewriteAfter.IsZero() {
			o.options.Logger.Warn("cannot shrink the outbox; free some space or check the storage", "error", err)
		}
		w.rewriteAfter = time.Now().Add(rewritePause)
		return
	}
	w.rewriteAfter = time.Time{}
}

// reclaim gives a full disk whatever the file wastes, and reports whether it did.
func (o *Outbox) reclaim() bool {
	log := &o.writer.log
	if stats := o.Stats(); stats.Pending+stats.GivenUp == 0 {
		return log.empty() == nil
	}
	return log.size > o.liveBytes() && log.rewrite(o.clock(), o.snapshot()) == nil
}

func (o *Outbox) snapshot() []record {
	o.mu.Lock()
	defer o.mu.Unlock()
	records := make([]record, 0, len(o.givenUp)+o.pending)
	for _, e := range o.givenUp {
		records = append(records, e.record())
	}
	for _, e := range o.queue {
		if !e.settled {
			records = append(records, e.record())
		}
	}
	return records
}
