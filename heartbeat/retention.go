package heartbeat

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// pruneStep keeps each deletion short, so that storing goes on between them.
const pruneStep = 1000

// applyRetention deletes all that is due.
func (w *Worker) applyRetention(ctx context.Context, now time.Time) error {
	err := w.store.ForgetWorkers(ctx, forgetAfter)
	if err == nil && w.options.KeepFailed > 0 {
		err = prune(ctx, w.store.PruneFailures, now.Add(-w.options.KeepFailed), w.metrics.pruned.WithLabelValues("failed"))
	}
	if w.options.Keep > 0 {
		err = errors.Join(err, w.pruneMessages(ctx, now))
	}
	if err == nil {
		w.metrics.lastRetention.SetToCurrentTime()
	}
	return err
}

// pruneMessages counts back from the oldest message that is still on its way. That message may be a
// copy, and is known as one only while its original is stored.
func (w *Worker) pruneMessages(ctx context.Context, now time.Time) error {
	oldest := now
	// The brokers come first: a message that leaves one meanwhile is then in the inbox, or done.
	if w.options.BrokerLag != nil {
		lag, err := w.options.BrokerLag(ctx)
		if err != nil {
			return fmt.Errorf("a broker's backlog is not known, and may hold copies of old messages; start the broker, or remove it from the configuration: %w", err)
		}
		oldest = now.Add(-max(lag, 0))
	}
	inbox, err := w.store.Backlog(ctx)
	if err != nil {
		return err
	}
	if inbox.Batches > 0 && inbox.Oldest.Before(oldest) {
		oldest = inbox.Oldest
	}
	return prune(ctx, w.store.PruneMessages, oldest.Add(-w.options.Keep), w.metrics.pruned.WithLabelValues("messages"))
}

func prune(ctx context.Context, step func(context.Context, time.Time, int) (int, error), before time.Time, count prometheus.Counter) error {
	for {
		deleted, err := step(ctx, before, pruneStep)
		count.Add(float64(deleted))
		// A short step is not the last one if another heartbeat took the rest of it.
		if err != nil || deleted == 0 {
			return err
		}
	}
}
