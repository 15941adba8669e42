package ingest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// write stores the queue's batches in order and acknowledges each, until the queue is closed and
// empty or ctx ends.
func (s *subscriber) write(ctx context.Context) {
	base := s.worker.tuning.patience
	patience := base
	for b := s.queue.take(ctx); b != nil; b = s.queue.take(ctx) {
		started := time.Now()
		// The limit is never below patience, because quick writes so far may all have been small.
		stall := time.AfterFunc(s.worker.database.pace.Allow(2, patience), func() { signal(s.stalled) })
		stored := s.enqueue(ctx, b)
		inTime := stall.Stop()
		if !stored {
			s.logger.Warn("stopping without the database; the broker keeps what was not acknowledged")
			return
		}
		b.acknowledge()
		s.queue.release(b)

		took := time.Since(started)
		s.meters.stored(s.countMessages(b), took)
		// A late write ends the connection to one of Holdfast's own brokers. The time allowed then grows,
		// or on a slow database nothing would ever be acknowledged.
		if !inTime {
			patience = min(2*patience, store.MaxWait)
		} else if took < base {
			patience = base
		}
	}
}

// countMessages leaves out the canaries.
func (s *subscriber) countMessages(b *batch) (count int) {
	record := store.Batch{External: s.broker.External, Messages: b.messages}
	for i := range b.messages {
		if !record.IsCanary(i) {
			count++
		}
	}
	return count
}

// enqueue reports whether the store took the batch before ctx ended. Not even a permanent error
// ends it: a person can cure that, and the broker keeps the backlog meanwhile.
func (s *subscriber) enqueue(ctx context.Context, b *batch) bool {
	db := s.worker.database
	record := store.Batch{
		ID:         store.NewBatchID(),
		Route:      s.route,
		Broker:     s.broker.Name,
		External:   s.broker.External,
		ReceivedAt: b.receivedAt,
		Messages:   b.messages,
	}
	timeout := db.pace.Allow(2, s.worker.tuning.attempt)
	attempt := func() error {
		call, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		started := time.Now()
		err := s.worker.save(call, &record)
		if err == nil {
			db.pace.Note(time.Since(started))
		} else if errors.Is(call.Err(), context.DeadlineExceeded) {
			err = fmt.Errorf("no answer to a write within %s: %w", timeout, err)
			timeout = min(2*timeout, store.MaxWait)
		}
		return err
	}

	err := attempt()
	if err != nil {
		db.stuck.Add(1)
		var pause backoff
		for ; err != nil && ctx.Err() == nil; err = attempt() {
			s.meters.writeErrors.Inc()
			db.note(ctx, err)
			store.Sleep(ctx, pause.next(maxStorePause))
		}
		db.stuck.Add(-1)
	}
	db.note(ctx, err)
	return err == nil
}
