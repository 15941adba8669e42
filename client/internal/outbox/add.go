package outbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// request is a change whose caller waits for the sync. It happens whole or not at all.
type request struct {
	add []*Entry
	// replaces is the given-up entry behind each added one, when they are requeued.
	replaces []*Entry
	result   chan error
}

var errNotGivenUp = errors.New("the message is not waiting to be collected; pass receipts from this client's GivenUp, each once")

// Add returns when the messages are synced. The context bounds only the wait for room,
// so an error always means that none was added.
func (o *Outbox) Add(ctx context.Context, messages []Message) ([]*Entry, error) {
	var need usage
	entries := make([]*Entry, len(messages))
	for i, m := range messages {
		entries[i] = &Entry{Message: m, done: make(chan struct{})}
		need.add(entries[i])
	}
	o.mu.Lock()
	if err := o.awaitRoom(ctx, need); err != nil {
		o.mu.Unlock()
		return nil, err
	}
	for _, e := range entries {
		o.used.add(e)
	}
	result := o.submit(&request{add: entries})
	o.mu.Unlock()
	if err := <-result; err != nil {
		return nil, err
	}
	return entries, nil
}

func (o *Outbox) awaitRoom(ctx context.Context, need usage) error {
	limit := o.options
	fitsBeside := func(u usage) bool {
		return u.messages+need.messages <= limit.MaxMessages && u.bytes+need.bytes <= limit.MaxBytes
	}
	for {
		switch {
		case o.closed:
			return ErrClosed
		case !fitsBeside(usage{}):
			return fmt.Errorf("%w: %d messages of %d bytes in all can never fit in its %d messages and %d bytes; publish less at once, or raise MaxMessages or MaxBytes",
				ErrFull, need.messages, need.bytes, limit.MaxMessages, limit.MaxBytes)
		case !fitsBeside(o.stuck):
			return fmt.Errorf("%w: %d messages that were given up on take the room; get them from GivenUp, and Resend or Discard them", ErrFull, o.stuck.messages)
		case fitsBeside(o.used):
			return ctx.Err()
		}
		if err := o.awaitChange(ctx); err != nil {
			return fmt.Errorf("%w with %d messages of %d bytes, and no room came free: %w", ErrFull, o.used.messages, o.used.bytes, err)
		}
	}
}

// awaitChange lets go of the lock while it waits.
func (o *Outbox) awaitChange(ctx context.Context) error {
	if o.changed == nil {
		o.changed = make(chan struct{})
	}
	changed := o.changed
	o.mu.Unlock()
	defer o.mu.Lock()
	select {
	case <-changed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (o *Outbox) submit(r *request) <-chan error {
	now := o.clock()
	for _, e := range r.add {
		o.lastSeq++
		e.seq, e.added = o.lastSeq, now
	}
	r.result = make(chan error, 1)
	o.requests = append(o.requests, r)
	signal(o.wake)
	return r.result
}

// GivenUp lists the entries that wait to be collected, oldest first.
func (o *Outbox) GivenUp() []*Entry {
	o.mu.Lock()
	defer o.mu.Unlock()
	entries := make([]*Entry, 0, len(o.givenUp))
	for _, seq := range slices.Sorted(maps.Keys(o.givenUp)) {
		entries = append(entries, o.givenUp[seq])
	}
	return entries
}

// Requeue moves given-up messages to the back of the queue, with a new lifetime.
func (o *Outbox) Requeue(old []*Entry) ([]*Entry, error) {
	o.mu.Lock()
	if err := o.checkCollectable(old); err != nil {
		o.mu.Unlock()
		return nil, err
	}
	entries := make([]*Entry, len(old))
	for i, e := range old {
		e.requeuing = true
		entries[i] = &Entry{Message: e.Message, done: make(chan struct{})}
	}
	result := o.submit(&request{add: entries, replaces: old})
	o.mu.Unlock()
	if err := <-result; err != nil {
		return nil, err
	}
	return entries, nil
}

// Discard removes given-up entries. They go even if the write fails, since that is what frees a full disk.
func (o *Outbox) Discard(entries []*Entry) error {
	o.mu.Lock()
	if err := o.checkCollectable(entries); err != nil {
		o.mu.Unlock()
		return err
	}
	for _, e := range entries {
		o.collect(e)
		o.used.remove(e)
		o.notes = append(o.notes, record{Seq: e.seq})
	}
	o.announce()
	result := o.submit(&request{})
	o.mu.Unlock()
	return <-result
}

func (o *Outbox) checkCollectable(entries []*Entry) error {
	if o.closed {
		return ErrClosed
	}
	seen := make(map[*Entry]bool, len(entries))
	for _, e := range entries {
		if o.givenUp[e.seq] != e || e.requeuing || seen[e] {
			return fmt.Errorf("message %s: %w", e.ID, errNotGivenUp)
		}
		seen[e] = true
	}
	return nil
}

func (o *Outbox) collect(e *Entry) {
	delete(o.givenUp, e.seq)
	o.stuck.remove(e)
	o.causeBytes -= int64(len(e.cause.Detail))
}
