package store

import "time"

// Expiry selects what retention deletes.
type Expiry struct {
	// Place has the messages. The zero Place means the entries of failed, and Dismissed the dismissals.
	Place Place
	// Only, unless it is empty, has the only tenants that are meant. Except has those that are not.
	Only, Except []string
	// Since is inclusive and Before exclusive. They go by storedAt, failedAt or dismissedAt.
	// Since saves passing over other tenants' documents again and again.
	Since, Before time.Time
}

// InFailed reports whether the entries of failed are meant.
func (e Expiry) InFailed() bool { return e.Place == Place{} }

// Pruned is what one step of retention did.
type Pruned struct {
	Deleted int
	// Reached is the time of the newest document that it chose, and zero if it found none.
	Reached time.Time
}
