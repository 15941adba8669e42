package group

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	// The pause after a setback doubles from the first to the longest.
	firstConflictPause   = 2 * time.Millisecond
	longestConflictPause = 200 * time.Millisecond
	longestOutagePause   = 4 * time.Second
	// usualConflicts is how many in a row are no problem to report.
	usualConflicts = 100
)

// worker takes its partitions' messages from the queue, and gives them to the handler in batches.
type worker struct {
	*shared
	window    window
	committer committer
	pace      pollPace
	// lastRetries is when the entries were last looked at.
	lastRetries time.Time
	// setbacks counts the turns in a row that have ended in an error.
	setbacks int
}

func newWorker(s *shared, handler Handler) *worker {
	w := &worker{shared: s}
	w.committer = committer{shared: s, handler: handler, window: &w.window, size: min(firstBatchSize, s.MaxBatch)}
	return w
}

// run begins no turn once ctx has ended, and then returns nil. The turn under way goes on until lastCall ends.
func (w *worker) run(ctx, lastCall context.Context) error {
	for ctx.Err() == nil {
		_, changed := w.leases.get()
		hasMore, err := w.turn(lastCall)
		if store.IsPermanent(err) {
			return err
		}
		if err != nil {
			store.Sleep(ctx, w.setback(ctx, err))
			continue
		}
		w.recovered(ctx)
		if !hasMore {
			w.awaitWork(ctx, changed)
		}
	}
	return nil
}

// turn does one batch, if there is one, and says whether another is likely to be ready.
func (w *worker) turn(ctx context.Context) (hasMore bool, err error) {
	held := w.leases.begin()
	defer w.leases.end()
	w.window.follow(held.record.Queue, held.partitions)
	w.status.noteOldest(w.window.items)
	if held.partitions == 0 || !w.mayWork(&held) {
		return false, nil
	}
	if err := w.fill(ctx, &held); err != nil {
		return false, err
	}
	batch := w.window.next(w.committer.intake())
	if len(batch) > 0 {
		err = w.committer.settle(ctx, &held, batch)
	}
	if err == nil {
		err = w.removeFinished(ctx)
	}
	return len(batch) > 0 && (len(w.window.chunks) > 0 || w.window.hasRetries() || w.pace.isBehind), err
}

func (w *worker) removeFinished(ctx context.Context) (err error) {
	own := w.window.chunkIDs(func(c *heldChunk) bool { return isFinished(c) && !c.isShared })
	if len(own) > 0 {
		err = w.Backend.Delete(ctx, w.window.queue, own)
	}
	shared := w.window.chunkIDs(func(c *heldChunk) bool { return isFinished(c) && c.isShared })
	if err == nil && len(shared) > 0 {
		err = w.Backend.Shed(ctx, w.window.queue, shared, w.window.partitions)
	}
	if err == nil {
		w.window.forgetFinished()
	}
	return err
}

func (w *worker) fill(ctx context.Context, held *lease) error {
	if time.Since(w.lastRetries) >= w.timing.beat && !w.window.hasRetries() {
		entries, err := w.Backend.Due(ctx, held.record.Marks, held.partitions.List())
		for i := 0; i < len(entries) && err == nil; i++ {
			err = w.window.addEntry(entries[i])
		}
		if err != nil {
			return err
		}
		// More may be due at once, unless these are purged. Those stay until the reader deletes them.
		if !slices.ContainsFunc(w.window.items, func(i *item) bool { return i.entry != nil && !held.purges.Covers(i.subject()) }) {
			w.lastRetries = time.Now()
		}
	}
	if w.window.isFull() || !w.window.lacks(w.committer.intake()) {
		return nil
	}
	started := time.Now()
	chunks, err := w.Backend.Oldest(ctx, held.record.Queue, held.partitions, w.window.chunkIDs(func(*heldChunk) bool { return true }))
	w.pace.note(chunks, time.Since(started))
	for i := 0; i < len(chunks) && err == nil; i++ {
		err = w.window.addChunk(chunks[i])
	}
	return err
}

func (w *worker) awaitWork(ctx context.Context, leaseChanged <-chan struct{}) {
	pause := w.pace.pause()
	if held, _ := w.leases.get(); held.isReader {
		pause = idlePoll // it is told of each chunk
	}
	select {
	case <-time.After(pause):
	case <-w.appended:
	case <-leaseChanged:
	case <-ctx.Done():
	}
}

// setback returns the pause after an error that is no message's fault.
func (w *worker) setback(ctx context.Context, err error) time.Duration {
	const mostDoublings = 10
	doublings := min(w.setbacks, mostDoublings)
	w.setbacks++
	if errors.Is(err, ErrConflict) || errors.Is(err, ErrAborted) || errors.Is(err, ErrMarked) {
		if w.setbacks > usualConflicts {
			w.status.note(ctx, handling, err)
		}
		// Instances that conflict must not come back in step.
		return rand.N(min(firstConflictPause<<doublings, longestConflictPause))
	}
	w.window.excuseDelays()
	w.status.note(ctx, handling, err)
	return min(w.timing.firstPause/2<<doublings, longestOutagePause)
}

func (w *worker) recovered(ctx context.Context) {
	w.setbacks = 0
	w.status.note(ctx, handling, nil)
}

// mayWork also waits until the others know the session. They could not interrupt its transaction otherwise.
func (s *shared) mayWork(held *lease) bool {
	return held.isValid() && held.session == s.Backend.Session()
}
