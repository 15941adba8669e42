package heartbeat

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	// pruneStep keeps each deletion short, so that storing goes on between them.
	pruneStep = 1000
	// sweepInterval is how often retention starts again from the oldest document, for the sake of
	// those that a restore or a wrong clock has put behind it.
	sweepInterval = 24 * time.Hour
	// lateWrites covers the time from a document's stamp to its commit.
	lateWrites = 5 * time.Minute
)

// applyRetention deletes all that is due. One place that fails does not keep it from the others.
func (w *Worker) applyRetention(ctx context.Context, now time.Time) error {
	if w.reached == nil || now.Sub(w.swept).Abs() > sweepInterval {
		w.reached, w.swept = map[string]time.Time{}, now
	}
	err := w.store.ForgetWorkers(ctx, forgetAfter)
	if err == nil {
		err = w.apply(ctx, w.options.failureRules(store.Place{}), now, "failed")
	}
	if err == nil {
		err = w.apply(ctx, w.options.failureRules(store.Dismissed()), now, "dismissed")
	}
	if w.options.DeletesMessages() {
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
	places, err := w.store.Places(ctx)
	if err != nil {
		return err
	}
	rules, unknown := w.options.messageRules(places)
	return errors.Join(w.apply(ctx, rules, oldest, "messages"), unknown)
}

func (w *Worker) apply(ctx context.Context, rules []rule, from time.Time, label string) (err error) {
	for _, rule := range rules {
		err = errors.Join(err, w.prune(ctx, rule, from, label))
	}
	return err
}

func (w *Worker) prune(ctx context.Context, rule rule, from time.Time, label string) error {
	// A rule for some tenants remembers how far it has come, so that it does not scan the others' documents again.
	selective := len(rule.only)+len(rule.except) > 0
	name := fmt.Sprint(rule)
	expiry := store.Expiry{Place: rule.place, Only: rule.only, Except: rule.except, Since: w.reached[name], Before: from.Add(-rule.keep)}
	for {
		pruned, err := w.store.Prune(ctx, expiry, pruneStep)
		w.metrics.pruned.WithLabelValues(label).Add(float64(pruned.Deleted))
		if err != nil {
			return err
		}
		expiry.Since = pruned.Reached
		if pruned.Reached.IsZero() {
			expiry.Since = expiry.Before
		}
		if selective && from.Sub(expiry.Since) >= lateWrites {
			w.reached[name] = expiry.Since
		}
		// A short step is not the last one if another heartbeat took the rest of it.
		if pruned.Deleted == 0 {
			return nil
		}
	}
}
