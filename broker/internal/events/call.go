package events

import (
	"context"
	"errors"

	"github.com/holdfast-mqtt/holdfast/broker/internal/hub"
	"github.com/holdfast-mqtt/holdfast/broker/internal/turns"
	"github.com/holdfast-mqtt/holdfast/internal/config"
)

// maxCalls bounds the calls that wait for a stalled loop.
const maxCalls = 512

var callOwner = turns.Owner{Tenant: config.SystemTenant}

// ErrStopped is the answer to a call that the loop will never take.
var ErrStopped = errors.New("the broker has stopped")

// Call runs a function on the hub, and returns once its changes are durable. After an error the
// function may still run, so its results must not be read.
func (q *Queue) Call(ctx context.Context, run func(*hub.Hub)) error {
	committed := make(chan struct{})
	return q.call(ctx, Event{From: q.caller, Run: run, Committed: committed}, committed)
}

// call queues the event once there is room, and waits until done is closed.
func (q *Queue) call(ctx context.Context, e Event, done <-chan struct{}) error {
	for calls := q.calls; ; {
		select {
		case calls <- struct{}{}:
			calls = nil
			q.caller.post(e)
		case <-done:
			return nil
		case <-q.stopped.Done():
			return ErrStopped
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Ask is Call for a function with results.
func Ask[A any](ctx context.Context, q *Queue, run func(*hub.Hub) (A, error)) (none A, _ error) {
	var result A
	var refusal error
	if err := q.Call(ctx, func(h *hub.Hub) { result, refusal = run(h) }); err != nil {
		return none, err
	}
	return result, refusal
}

// Consult is Ask for a function whose results do not depend on the journal. It returns as soon as the function
// has run, and makes the round no reason to sync.
func Consult[A any](ctx context.Context, q *Queue, run func(*hub.Hub) (A, error)) (none A, _ error) {
	var result A
	var refusal error
	ran := make(chan struct{})
	e := Event{From: q.caller, Run: func(h *hub.Hub) {
		result, refusal = run(h)
		close(ran)
	}}
	if err := q.call(ctx, e, ran); err != nil {
		return none, err
	}
	return result, refusal
}
