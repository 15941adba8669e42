package group

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/base/logging"
)

// Status converts to processor.Status, which documents the fields.
type Status struct {
	Partitions                                               int
	Lag                                                      time.Duration
	TotalHandled, TotalSkipped, TotalFailures, TotalSetAside uint64
	Err                                                      error
}

// activity is one of the things that an instance does at once, each of which can have a problem.
type activity int

const (
	leasing activity = iota
	reading
	handling
	reporting
	activities
)

var problemMessages = [activities]string{
	leasing:   "cannot hold a share of the group's work; still trying",
	reading:   "cannot read the store; still trying",
	handling:  "cannot handle messages; still trying",
	reporting: "cannot report to operators; still trying",
}

var errNotRunning = errors.New("the instance has not joined its group")

// statusBoard collects what the goroutines of an instance have to tell.
type statusBoard struct {
	logger                               *slog.Logger
	handled, skipped, failures, setAside atomic.Uint64

	mutex    sync.Mutex
	problems [activities]error
	// oldest is since when the first message of the window has waited, or zero.
	oldest time.Time
}

// note records how an activity has just fared, unless the end of ctx cut it short.
func (b *statusBoard) note(ctx context.Context, what activity, err error) {
	if ctx.Err() != nil {
		return
	}
	b.mutex.Lock()
	before := b.problems[what]
	b.problems[what] = err
	b.mutex.Unlock()
	switch {
	case err != nil:
		b.logger.Warn(problemMessages[what], "error", err)
	case before != nil:
		b.logger.Info("the group goes on", logging.Ends(problemMessages[what]))
	}
}

func (b *statusBoard) forget(ended ...activity) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for _, what := range ended {
		b.problems[what] = nil
	}
}

// problemText is for a renewal, whose success shows that leasing has no problem.
func (b *statusBoard) problemText() string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if err := cmp.Or(b.problems[reading], b.problems[handling]); err != nil {
		return shorten(err.Error(), maxErrorRunes)
	}
	return ""
}

func (b *statusBoard) noteOldest(items []*item) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.oldest = time.Time{}
	if len(items) > 0 {
		b.oldest = items[0].since
	}
}

// Status may be called at any time, from any goroutine.
func (in *Instance) Status() Status {
	b := in.status
	s := Status{TotalHandled: b.handled.Load(), TotalSkipped: b.skipped.Load(), TotalFailures: b.failures.Load(), TotalSetAside: b.setAside.Load()}
	held, _ := in.leases.get()
	b.mutex.Lock()
	defer b.mutex.Unlock()
	s.Err = cmp.Or(b.problems[:]...)
	if held.isValid() {
		s.Partitions = held.partitions.count()
	} else {
		s.Err = cmp.Or(s.Err, errNotRunning)
	}
	if !b.oldest.IsZero() {
		s.Lag = max(0, time.Since(b.oldest))
	}
	return s
}
