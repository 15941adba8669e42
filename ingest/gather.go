package ingest

import (
	"context"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/base/gather"
)

// The writer waits for batches to grow, because a small batch costs the database nearly as much as a
// full one, and dedupe takes four calls for it.
const (
	// After a small batch that was slow to write, it waits up to maxGather. More small batches would only leave dedupe behind.
	smallBatch = 100
	slowWrite  = 20 * time.Millisecond
	maxGather  = 500 * time.Millisecond

	// After a batch of at least steadyBatch messages, it waits for more. It stops at the first step in which nothing arrives.
	steadyBatch = 4
	gatherSteps = 5
	// That wait is shortestGather while the flow is light, since the database then has time for small batches. It grows with
	// the flow, and is longestGather from heavyFlow messages a second on.
	shortestGather, longestGather = 20 * time.Millisecond, 50 * time.Millisecond
	heavyFlow                     = 5000
	shortestStep                  = 5 * time.Millisecond
)

// gathering is what the last write says about the next batch. Only the writer uses it.
type gathering struct {
	pacer gather.Pacer
	// slowFor is the wait after a slow write. It runs on even if nothing arrives.
	slowFor time.Duration
	steady  bool
	takenAt time.Time
}

func (g *gathering) after(b *batch) {
	flow := float64(len(b.messages)) / max(b.takenAt.Sub(g.takenAt), time.Millisecond).Seconds()
	g.pacer.Longest = max(time.Duration(min(flow/heavyFlow, 1)*float64(longestGather)), shortestGather)
	g.pacer.Step = max(g.pacer.Longest/gatherSteps, shortestStep)
	g.takenAt = b.takenAt
	g.steady = len(b.messages) >= steadyBatch
	g.slowFor = 0
	if len(b.messages) < smallBatch && !b.full() {
		g.slowFor = min(2*(time.Since(b.takenAt)-slowWrite), maxGather)
	}
}

func (q *queue) gather(ctx context.Context) {
	wait := func(limit time.Duration) gather.Outcome {
		before := q.heldBytes()
		growing, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		switch {
		case q.await(growing, q.work, func() bool { return len(q.waiting) > 1 || q.closed }), ctx.Err() != nil:
			return gather.Full
		case q.heldBytes() > before:
			return gather.Grown
		}
		return gather.Dry
	}
	if g := &q.gathering; g.slowFor > 0 {
		wait(g.slowFor)
	} else if g.steady {
		g.pacer.Gather(g.takenAt, wait)
	}
}

func (q *queue) heldBytes() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.held
}
