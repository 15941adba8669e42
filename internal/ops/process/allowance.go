package process

import "time"

const (
	// unexplainedBurst is enough to find one message in a batch and to set it aside, with no delay.
	unexplainedBurst = 10
	// unexplainedInterval is the time after which one more failure counts.
	unexplainedInterval = 30 * time.Second
)

// allowance limits how many unexplained failures in a row count against messages.
//
// An endpoint answers 500, or hangs, both when one message breaks it and when its database is away. If every
// such failure counted, an outage would set the whole backlog aside. If none did, one message could block its
// group for ever. The zero value is a full allowance.
type allowance struct {
	// fullAt is when all that has been taken is earned back.
	fullAt time.Time
}

// take reports whether a failure at this time counts.
func (a *allowance) take(now time.Time) bool {
	owed := max(0, a.fullAt.Sub(now)) + unexplainedInterval
	if owed > unexplainedBurst*unexplainedInterval {
		return false
	}
	a.fullAt = now.Add(owed)
	return true
}
