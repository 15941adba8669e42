package ingest

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/holdfast-mqtt/holdfast/internal/mqtt/frame"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// messageOverhead is roughly the memory that a held message takes beyond its Size.
const messageOverhead = 256

// batchBytes is well below what the store allows. Each batch is copied several times on its way, here and in
// dedupe, and a larger one is stored no faster.
const batchBytes = store.MaxBatchBytes / 4

// A batch is one write to the inbox.
type batch struct {
	// link delivered the messages. Their packet IDs mean nothing on any other.
	link       *link
	receivedAt time.Time
	takenAt    time.Time
	messages   []store.Raw
	receipts   []receipt
	size       int
}

// A receipt is the acknowledgement that a message is owed.
type receipt struct {
	packetType byte
	id         uint16
}

func (b *batch) full() bool {
	return len(b.messages) >= store.MaxBatchMessages || b.size-len(b.messages)*messageOverhead >= batchBytes
}

func (b *batch) acknowledge() {
	for _, r := range b.receipts {
		b.link.answer(r.packetType, r.id)
	}
	b.link.flush()
}

// A queue holds what a subscriber has received and not yet stored. A batch grows until the writer
// takes it, so an idle writer stores one message at once, and a busy one stores many.
//
// It outlives a connection: if the broker has died, these may be the only copies.
type queue struct {
	// isUrgent has no batch wait to grow.
	isUrgent bool
	limit    int
	gauge    prometheus.Gauge
	// The writer waits on work, the reader on room, and the subscriber on empty.
	work, room, empty chan struct{}
	gathering         gathering

	mu      sync.Mutex
	waiting []*batch
	held    int // includes the batch being written
	closed  bool
	// lastCount is the length of the batch taken last, and a guess at the next.
	lastCount int
}

func newQueue(gauge prometheus.Gauge) *queue {
	return &queue{
		gauge: gauge, work: make(chan struct{}, 1), room: make(chan struct{}, 1), empty: make(chan struct{}, 1),
	}
}

// put waits for room and adds a message. If ctx has ended or the queue is closed, it
// ignores the message: with no acknowledgement, it stays the broker's.
func (q *queue) put(ctx context.Context, from *link, d *delivery) {
	if !q.await(ctx, q.room, func() bool { return q.held < q.limit || q.closed }) {
		return
	}
	size := d.Size() + messageOverhead
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return
	}
	if n := len(q.waiting); n == 0 || q.waiting[n-1].full() || q.waiting[n-1].link != from {
		q.waiting = append(q.waiting, &batch{
			link: from, receivedAt: time.Now().UTC(), messages: make([]store.Raw, 0, q.lastCount), receipts: make([]receipt, 0, q.lastCount),
		})
		signal(q.work)
	}
	b := q.waiting[len(q.waiting)-1]
	b.messages = append(b.messages, d.Raw)
	if d.qos > 0 {
		b.receipts = append(b.receipts, receipt{frame.AckType(d.qos), d.id})
	}
	b.size += size
	q.held += size
	q.gauge.Set(float64(q.held))
}

// take waits for the oldest batch. It returns nil once the queue is closed and empty, or ctx ends.
func (q *queue) take(ctx context.Context) *batch {
	if !q.isUrgent {
		q.gather(ctx)
	}
	if !q.await(ctx, q.work, func() bool { return len(q.waiting) > 0 || q.closed }) {
		return nil
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		return nil
	}
	b := q.waiting[0]
	q.waiting[0], q.waiting = nil, q.waiting[1:]
	b.takenAt = time.Now()
	q.lastCount = len(b.messages)
	return b
}

// release frees the room of a batch that is stored.
func (q *queue) release(b *batch) {
	q.gathering.after(b)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.held -= b.size
	q.gauge.Set(float64(q.held))
	signal(q.room)
	signal(q.empty)
}

func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	signal(q.work)
	signal(q.room)
}

func (q *queue) awaitEmpty(ctx context.Context) bool {
	return q.await(ctx, q.empty, func() bool { return q.held == 0 })
}

// await reports whether the condition, which it reads under the lock, held before ctx ended.
func (q *queue) await(ctx context.Context, changed <-chan struct{}, condition func() bool) bool {
	for ctx.Err() == nil {
		q.mu.Lock()
		ok := condition()
		q.mu.Unlock()
		if ok {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return false
}
