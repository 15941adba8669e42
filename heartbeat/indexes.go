package heartbeat

import (
	"context"
	"time"
)

// indexInterval is how soon a tenant's new place gets its indexes.
const indexInterval = time.Minute

// keepIndexes builds the indexes that searches need, and drops those that the configuration has given up.
func (w *Worker) keepIndexes(ctx context.Context) {
	changes, err := w.store.IndexChanges(ctx, w.options.DeviceIndexes)
	w.warnOfIndexes(ctx, err)
	for _, change := range changes {
		log := w.logger.With("index", change.Name, "place", change.Place.String())
		started, done := time.Now(), "dropped an index"
		if !change.Drop {
			log.Info("building an index")
			done = "built an index"
		}
		err := change.Apply(ctx)
		w.warnOfIndexes(ctx, err)
		if err == nil {
			log.Info(done, "took", time.Since(started).Round(time.Millisecond))
		}
	}
}

func (w *Worker) warnOfIndexes(ctx context.Context, err error) {
	// An outage is reported already.
	if err != nil && ctx.Err() == nil && w.Health() == nil {
		w.logger.Warn("cannot keep the indexes, so searches may be slow", "error", err)
	}
}
