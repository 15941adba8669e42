package ingest

import (
	"math/rand/v2"
	"time"
)

// backoff yields pauses that double up to a limit.
type backoff struct{ last time.Duration }

func (b *backoff) next(limit time.Duration) time.Duration {
	b.last = min(max(2*b.last, 50*time.Millisecond), limit)
	return jitter(b.last)
}

// jitter returns between half and all of d, so that workers that failed together retry apart.
func jitter(d time.Duration) time.Duration { return d - rand.N(d/2+1) }
