package ingest

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// A gate stands between one worker and a real store, and decides how writes fare.
type gate struct {
	store.Store

	mu       sync.Mutex
	fault    writeFault
	attempts int
	written  map[string]bool
}

// A writeFault stands in for one call of write.
type writeFault func(ctx context.Context, write func() error) error

var errAway = errors.New("the test has cut the database off")

func refuse(context.Context, func() error) error { return errAway }

// loseAnswer is a write that took effect, though its caller cannot know.
func loseAnswer(_ context.Context, write func() error) error { return errors.Join(write(), errAway) }

func hang(ctx context.Context, _ func() error) error {
	<-ctx.Done()
	return ctx.Err()
}

func delay(d time.Duration) writeFault {
	return func(ctx context.Context, write func() error) error {
		if !store.Sleep(ctx, d) {
			return ctx.Err()
		}
		return write()
	}
}

func (g *gate) Enqueue(ctx context.Context, batch store.Batch) error {
	g.mu.Lock()
	g.attempts++
	fault := g.fault
	g.mu.Unlock()
	if fault == nil {
		fault = delay(0)
	}
	if err := fault(ctx, func() error { return g.Store.Enqueue(ctx, batch) }); err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, m := range batch.Messages {
		g.written[string(m.Payload)] = true
	}
	return nil
}

func (g *gate) set(fault writeFault) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.fault = fault
}

func (g *gate) tries() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.attempts
}

func (g *gate) took(payload string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.written[payload]
}
