package ingest

import (
	"context"
	"time"
)

// A small batch costs the database nearly as much as a full one, and dedupe takes four calls for it.
const (
	// When small ones are slow to write, more of them at once would only leave dedupe behind.
	smallBatch = 100
	slowWrite  = 20 * time.Millisecond
	maxGather  = 500 * time.Millisecond

	// After a batch of steadyBatch messages, the next may grow for steadyGather, as long as each gatherStep adds to it.
	steadyBatch  = 4
	steadyGather = 40 * time.Millisecond
	gatherStep   = 10 * time.Millisecond
	// Publishers that wait for ack: stored send nothing meanwhile. So each wait in vain doubles the
	// number of batches that go without one, up to maxUngathered.
	maxUngathered = 64
)

// gathering decides how long the next batch may grow. Only the writer uses it.
type gathering struct {
	// slowFor is waited in any case.
	slowFor time.Duration
	// steadyUntil is zero unless the last batch showed a steady flow.
	steadyUntil       time.Time
	ungathered, spare int
}

func (g *gathering) after(b *batch) {
	g.slowFor, g.steadyUntil = 0, time.Time{}
	if len(b.messages) < smallBatch {
		g.slowFor = min(2*(time.Since(b.takenAt)-slowWrite), maxGather)
	}
	if g.spare > 0 {
		g.spare--
	} else if len(b.messages) >= steadyBatch {
		g.steadyUntil = b.takenAt.Add(steadyGather)
	}
}

func (q *queue) gather(ctx context.Context) {
	// grow reports whether the batch is as large as it can be.
	grow := func(limit time.Duration) (complete bool) {
		growing, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		return q.await(growing, q.work, func() bool { return len(q.waiting) > 1 || q.closed }) || ctx.Err() != nil
	}
	g := &q.gathering
	if g.slowFor > 0 && grow(g.slowFor) {
		return
	}
	for left := time.Until(g.steadyUntil); left > 0; left = time.Until(g.steadyUntil) {
		before := q.heldBytes()
		if grow(min(left, gatherStep)) {
			break
		}
		if left >= gatherStep && q.heldBytes() == before {
			g.ungathered = min(max(2*g.ungathered, 1), maxUngathered)
			g.spare = g.ungathered
			return
		}
	}
	if !g.steadyUntil.IsZero() {
		g.ungathered = 0
	}
}

func (q *queue) heldBytes() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.held
}
