package group

import (
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

func ArrivalOf(m store.Message) Mark { return arrivalOf(&Stored{Message: m}) }

// Hurried returns the options with intervals that suit a test.
func (o Options) Hurried() Options {
	o.timing = timing{beat: 50 * time.Millisecond, lease: 3 * time.Second, firstPause: 10 * time.Millisecond, patience: time.Minute, cleanUp: 50 * time.Millisecond}
	return o
}

// WithPauses returns hurried options with another pause after a failure, and another patience.
func (o Options) WithPauses(first, patience time.Duration) Options {
	o = o.Hurried()
	o.timing.firstPause, o.timing.patience = first, patience
	return o
}

// WithoutCleaning returns hurried options with which discarded marks stay.
func (o Options) WithoutCleaning() Options {
	o = o.Hurried()
	o.timing.cleanUp = time.Hour
	return o
}

// IsHurried reports whether a test has chosen the intervals.
func (o Options) IsHurried() bool { return o.timing != timing{} }
