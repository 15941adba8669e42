package group

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	// maxQueueWeight bounds the queue. A backlog beyond it stays in the store.
	maxQueueWeight = 32 << 20
	// fullQueuePause is far shorter than handlers need for a full queue.
	fullQueuePause = 100 * time.Millisecond
)

// lead does the reader's work during each term that this instance has. It returns nil when ctx ends.
func (s *shared) lead(ctx context.Context) error {
	for ctx.Err() == nil {
		held, changed := s.leases.get()
		if held.isReader && held.isValid() {
			if err := s.serveTerm(ctx, held.record); err != nil {
				return err
			}
			continue
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return nil
}

// serveTerm need not stop on time. A reader that has been replaced only puts messages into the queue twice.
func (s *shared) serveTerm(ctx context.Context, first record) error {
	defer s.status.forget(reading, reporting)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s.leases.startTerm(progress{term: first.term(), position: first.Position})
	running, ctx := errgroup.WithContext(ctx)
	r := &reader{shared: s, term: first.term(), marks: first.Marks, position: first.Position, weight: maxQueueWeight, sequence: time.Now().UnixMicro()}
	running.Go(func() error { return r.run(ctx) })
	u := &upkeep{shared: s, term: first.term()}
	running.Go(func() error { return u.keepReporting(ctx) })
	running.Go(func() error { return u.keepCleaning(ctx) })
	for ctx.Err() == nil {
		held, changed := s.leases.get()
		if !held.isReader || !held.isValid() || held.record.term() != first.term() {
			break
		}
		select {
		case <-changed:
		case <-time.After(time.Until(held.until)):
		case <-ctx.Done():
		}
	}
	stop()
	return running.Wait()
}

// reader moves messages from the store into the queue, for one term.
type reader struct {
	*shared
	term     term
	marks    Scope
	position Position
	// sequence starts from the clock, since a term can be taken up again after a lapse of the lease.
	sequence int64
	// weight is not less than the queue's. It is measured only when it reaches the bound.
	weight int
}

func (r *reader) run(ctx context.Context) error {
	for more := true; more; more = store.Sleep(ctx, store.RetryInterval) {
		held, _ := r.leases.get()
		query := Query{Selection: r.Selection, Since: held.record.Since, Floor: held.record.Floor}
		err := r.Backend.Read(ctx, query, r.position, func(messages []Stored, next Position) error { return r.enqueue(ctx, messages, next) })
		if store.IsPermanent(err) {
			return err
		}
		r.status.note(ctx, reading, err)
	}
	return nil
}

// enqueue moves the position only when the messages before it are durable in the queue.
func (r *reader) enqueue(ctx context.Context, messages []Stored, next Position) error {
	if len(messages) > 0 {
		if err := r.awaitRoom(ctx); err != nil {
			return err
		}
		all, err := assignMarks(ctx, r.Backend, r.marks, messages)
		if err != nil {
			return err
		}
		held, _ := r.leases.get()
		chunks := joinSmall(pack(all, r.position.Through), held.record.Members)
		for i := range chunks {
			r.sequence++
			chunks[i].ID = chunkID(r.term.number, r.sequence)
			r.weight += chunks[i].Weight()
		}
		if err := r.Backend.Append(ctx, r.term.queue, chunks); err != nil {
			return err
		}
		select {
		case r.appended <- struct{}{}:
		default:
		}
	}
	if r.position.Next != 0 && r.position.ScanUntil.IsZero() && !next.ScanUntil.IsZero() {
		r.Logger.Warn("the oplog may lack messages after the group's position, so the group catches up by the time of storing", "from", next.Through)
	}
	r.position = next
	r.leases.advance(r.term, func(p *progress) { p.position = next })
	r.status.note(ctx, reading, nil)
	return nil
}

func (r *reader) awaitRoom(ctx context.Context) error {
	for pause := fullQueuePause; r.weight >= maxQueueWeight; pause = min(2*pause, r.timing.beat) {
		size, err := r.Backend.Measure(ctx, r.term.queue)
		if err != nil {
			return err
		}
		r.weight = size.Weight
		if r.weight >= maxQueueWeight && !store.Sleep(ctx, pause) {
			return ctx.Err()
		}
	}
	return nil
}
