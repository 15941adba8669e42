package heartbeat

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/retention"
)

const (
	// pruneStep keeps each deletion short, so that storing goes on between them.
	pruneStep = 1000
	// sweepInterval is how often retention starts again from the oldest document, for the sake of
	// those that a restore or a wrong clock has put behind it.
	sweepInterval = 24 * time.Hour
)

func (o *Options) policy() retention.Policy {
	return retention.Policy{Keep: o.Keep, KeepFailed: o.KeepFailed, Tenants: o.Tenants}
}

// DeletesMessages reports whether retention applies to any tenant's messages.
func (o *Options) DeletesMessages() bool { return o.policy().DeletesMessages() }

// applyRetention deletes all that is due. One place that fails does not keep it from the others.
func (w *Worker) applyRetention(ctx context.Context, now time.Time) error {
	if w.reached == nil || now.Sub(w.swept).Abs() > sweepInterval {
		w.reached, w.swept = map[string]time.Time{}, now
	}
	err := w.store.ForgetWorkers(ctx, forgetAfter)
	if err == nil {
		err = w.pruneFailures(ctx, store.Place{}, now, "failed")
	}
	if err == nil {
		err = w.pruneFailures(ctx, store.Dismissed(), now, "dismissed")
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
	rules, unknown := w.options.policy().MessageRules(places)
	return errors.Join(w.pruneRead(ctx, rules, oldest), unknown)
}

// pruneRead deletes the expired messages that no processor group still needs.
func (w *Worker) pruneRead(ctx context.Context, rules []retention.Rule, from time.Time) (err error) {
	groups, err := w.groupReports(ctx)
	if err != nil {
		return err
	}
	w.waits.note(retention.Holding(ctx, w.store, rules, groups, from), from)
	held := retention.HoldsOf(groups)
	for _, rule := range rules {
		for _, expiry := range held.Narrow(rule.Expiry(from)) {
			for held.Permits(expiry) {
				deleted, stepErr := w.step(ctx, &expiry, from, "messages")
				err = errors.Join(err, stepErr)
				if !deleted {
					break
				}
				// A pass can take hours, and a group may be new or reset meanwhile.
				groups, readErr := w.groupReports(ctx)
				if readErr != nil {
					return errors.Join(err, readErr)
				}
				held = retention.HoldsOf(groups)
			}
		}
	}
	return err
}

func (w *Worker) groupReports(ctx context.Context) ([]store.GroupStatus, error) {
	groups, err := w.store.GroupReports(ctx)
	if errors.Is(err, store.ErrReportsHidden) {
		w.waits.noteHidden(time.Now())
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("what the processor groups have read is not known: %w", err)
	}
	return groups, nil
}

// pruneFailures is for failed, or for the dismissals.
func (w *Worker) pruneFailures(ctx context.Context, place store.Place, now time.Time, label string) (err error) {
	for _, rule := range w.options.policy().FailureRules(place) {
		expiry := rule.Expiry(now)
		for more := true; more; {
			var stepErr error
			more, stepErr = w.step(ctx, &expiry, now, label)
			err = errors.Join(err, stepErr)
		}
	}
	return err
}

// step deletes some of what has expired, and moves expiry.Since on. It reports whether another step should
// follow: a short one is not the last if another heartbeat took the rest of it.
func (w *Worker) step(ctx context.Context, expiry *store.Expiry, from time.Time, label string) (more bool, _ error) {
	name := fmt.Sprintf("%s %q %q", expiry.Place, expiry.Only, expiry.Except)
	if expiry.Since.IsZero() {
		expiry.Since = w.reached[name]
	}
	pruned, err := w.store.Prune(ctx, *expiry, pruneStep)
	w.metrics.pruned.WithLabelValues(label).Add(float64(pruned.Deleted))
	if err != nil {
		return false, err
	}
	expiry.Since = pruned.Reached
	if pruned.Reached.IsZero() {
		expiry.Since = expiry.Before
	}
	// A rule for some tenants remembers how far it has come, so that it does not scan the others' documents again.
	selective := len(expiry.Only)+len(expiry.Except) > 0
	if selective && from.Sub(expiry.Since) >= store.LateWrites {
		w.reached[name] = expiry.Since
	}
	return pruned.Deleted > 0, nil
}
