package audit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// inbox knows which records have been seen in the inbox. It takes one bit for each, so that the
// inbox is read once however large it is, and not again for each page of records.
type inbox struct {
	store store.Auditor
	// patience, if set, bounds a scan. visit, if set, sees each message.
	patience time.Duration
	visit    func(store.Arrival)

	seen  map[store.Position]uint64
	scans int
	// partial is set once a scan has run out of time.
	partial    bool
	unreadable error
}

// groupSize offsets share a word of seen, under the position of the first.
const groupSize = 64

var errOutOfTime = errors.New("out of time")

func bitOf(source store.Source) (group store.Position, bit uint64) {
	place := source.Offset % groupSize
	source.Offset -= place
	return source.Position(), 1 << place
}

// has takes a source without a log for seen once any has been: only the inbox shows such a message.
func (in *inbox) has(source store.Source) bool {
	group, bit := bitOf(source)
	return in.seen[group]&bit != 0
}

// scan adds to what has been seen.
func (in *inbox) scan(ctx context.Context) error {
	started := time.Now()
	if in.seen == nil {
		in.seen = map[store.Position]uint64{}
	}
	err := in.store.Batches(ctx, func(batch *store.Batch, unreadable error) error {
		if in.patience > 0 && time.Since(started) > in.patience {
			return errOutOfTime
		}
		if unreadable != nil {
			in.unreadable = fmt.Errorf("the inbox has a batch that cannot be read, and its records count as missing: %w", unreadable)
		}
		for i := range batch.Messages {
			arrival := batch.Arrival(i)
			if in.visit != nil {
				in.visit(arrival)
			}
			group, bit := bitOf(arrival.Source)
			in.seen[group] |= bit
		}
		return nil
	})
	if errors.Is(err, errOutOfTime) {
		in.partial, err = true, nil
	}
	if err == nil {
		in.scans++
	}
	return err
}
