package group

import (
	"sync"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/model/purge"
)

// lease is what an instance may do, as of its last renewal.
type lease struct {
	// record is the group's, and must not be changed.
	record     record
	partitions PartitionSet
	isReader   bool
	// session is the one that other instances know of, and can interrupt.
	session string
	purges  purge.Set
	// until is by this process's clock, and comes before the end that other instances go by.
	until time.Time
}

func (l *lease) isValid() bool { return time.Now().Before(l.until) }

// term names one reader's time on one queue.
type term struct {
	queue  Scope
	number int64
}

func (r *record) term() term { return term{r.Queue, r.Term} }

// progress is how far the reader of one term has come. The next renewal saves it.
type progress struct {
	term     term
	position Position
	// handledThrough is a time before which nothing waits in the queue either.
	handledThrough time.Time
	// deleted is a discarded scope of which nothing is left.
	deleted Scope
}

// leaseBoard passes the lease from the coordinator to the instance's other goroutines, and their progress back.
type leaseBoard struct {
	mutex   sync.Mutex
	current lease
	// changed is closed and replaced with each new lease.
	changed chan struct{}
	// inUse are the partitions of the batch under way, which no other instance may get yet.
	inUse PartitionSet
	// overdue is when the handler counts as hanging. It is zero between its calls.
	overdue time.Time
	// lastLapse is when a renewal last failed, or came too late.
	lastLapse time.Time
	// lastHang is when a renewal was last left out because the handler hung.
	lastHang time.Time
	progress progress
}

func newLeaseBoard() *leaseBoard { return &leaseBoard{changed: make(chan struct{})} }

// get returns the lease, and a channel that is closed when there is a newer one.
func (b *leaseBoard) get() (lease, <-chan struct{}) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.current, b.changed
}

func (b *leaseBoard) set(next lease) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if !b.current.isValid() {
		b.lastLapse = time.Now()
	}
	b.current = next
	close(b.changed)
	b.changed = make(chan struct{})
}

// narrow keeps later batches within some partitions, and returns those of the batch under way.
func (b *leaseBoard) narrow(to PartitionSet) (inUse PartitionSet) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.current.partitions &= to
	return b.inUse
}

// begin returns the lease for a batch, whose partitions stay this instance's until end.
func (b *leaseBoard) begin() lease {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.inUse = b.current.partitions
	return b.current
}

func (b *leaseBoard) end() {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.inUse = 0
}

func (b *leaseBoard) expectReturn(by time.Time) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.overdue = by
}

func (b *leaseBoard) isHanging() bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return !b.overdue.IsZero() && time.Now().After(b.overdue)
}

func (b *leaseBoard) noteLapse(isHandlers bool) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if isHandlers {
		b.lastHang = time.Now()
	} else {
		b.lastLapse = time.Now()
	}
}

// isSteadySince reports whether the database has answered, and this process has run, all the time. A lease that
// has run out says nothing against that if the handler is why.
func (b *leaseBoard) isSteadySince(start time.Time) bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return (b.current.isValid() || b.lastHang.After(start)) && !b.lastLapse.After(start)
}

// advance changes the progress of a term, unless a later term has begun.
func (b *leaseBoard) advance(of term, change func(*progress)) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.progress.term == of {
		change(&b.progress)
	}
}

func (b *leaseBoard) startTerm(first progress) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.progress = first
}

func (b *leaseBoard) latestProgress() progress {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.progress
}
