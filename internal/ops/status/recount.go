package status

import (
	"context"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	// recountUpTo is how many documents are few enough to count for each report.
	recountUpTo = 20_000
	// recountTimeout ends a count whose estimate was far too low.
	recountTimeout = 500 * time.Millisecond
)

// recount replaces small estimates by exact counts. An estimate stays where its count fails.
func (f *facts) recount(ctx context.Context, database Database) {
	if f.storeErr != nil || !f.stats.Estimated {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, recountTimeout)
	defer cancel()
	switch {
	case f.stats.Messages+f.stats.Failed <= recountUpTo:
		if counts, err := database.Count(ctx); err == nil {
			f.stats.Messages, f.stats.Failed = counts.Messages, counts.Failed
			f.countedMessages, f.countedFailed = true, true
		}
	case f.stats.Failed <= recountUpTo:
		if count, err := database.CountFailed(ctx, store.FailedQuery{}); err == nil {
			f.stats.Failed, f.countedFailed = count, true
		}
	}
}
