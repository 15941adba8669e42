package dedupe

import (
	"sync"
	"time"
)

const (
	// The shared queue is behind once no claim has found it empty for behindAfter.
	behindAfter = 500 * time.Millisecond
	// sharedFor is for how long the queue counts as shared after it has had messages of two tenants.
	sharedFor = time.Hour
)

// sharedLoad says whether the shared queue keeps up. It compares no time of another host with this one's.
// The zero value is ready, and safe for concurrent use.
type sharedLoad struct {
	mu sync.Mutex
	// busy means that every claim since busySince has found a batch.
	busy      bool
	busySince time.Duration
	// tenant is the last one that was seen, if there was any.
	tenant      *string
	sharedUntil time.Duration
}

// noteClaim reports whether this claim and the one before have both found a batch.
func (l *sharedLoad) noteClaim(found bool, now time.Duration) (isInARow bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.busy {
		l.busySince = now
	}
	isInARow = l.busy && found
	l.busy = found
	return isInARow
}

func (l *sharedLoad) noteTenant(tenant string, now time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tenant != nil && *l.tenant != tenant {
		l.sharedUntil = now + sharedFor
	}
	l.tenant = &tenant
}

// isCrowded reports whether the queue is behind, and one tenant's messages may be holding up another's. For a
// lone tenant, setting messages aside would only add work.
func (l *sharedLoad) isCrowded(now time.Duration) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.busy && now-l.busySince >= behindAfter && now < l.sharedUntil
}
