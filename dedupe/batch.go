package dedupe

import (
	"context"
	"errors"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	// retryDelay lets other batches go first after an error of the database.
	retryDelay = time.Second
	// unknownRouteDelay lets the other batches of a tenant's queue go first.
	unknownRouteDelay = 10 * time.Second
	// handBackTimeout bounds a stopping worker's last call. If that fails, the lease expires by itself.
	handBackTimeout = time.Second
)

// process works on a batch and then ends its lease. It returns why the batch is not done, if it is not.
//
// A batch that is done is deleted. One whose own content causes an error is left to heartbeat. After an
// error of the database, or while its route is unknown, the batch is released with no attempt counted,
// so that an outage never sends a message to failed.
func (w *Worker) process(ctx context.Context, lease *store.Lease, claimedAt time.Time) error {
	renewal := w.startRenewal(ctx, lease, claimedAt)
	counts, workErr := w.storeBatch(ctx, lease, renewal.confirm)
	lost := renewal.end()
	err := workErr
	switch {
	case lost:
		err = store.ErrLeaseLost
	case err == nil:
		err = w.endLease(ctx, func(ctx context.Context) error { return w.store.Complete(ctx, lease, counts[duplicate]) })
		w.metrics.batchSeconds.Observe(time.Since(claimedAt).Seconds())
	case errors.Is(err, store.ErrRefused) || isBatchError(err):
		w.metrics.abandoned.Inc()
		cause := err.Error()
		err = w.endLease(ctx, func(ctx context.Context) error { return w.store.Abandon(ctx, lease, cause) })
	case errors.Is(err, errRulesChanged):
		err = w.endLease(ctx, func(ctx context.Context) error { return w.store.Release(ctx, lease, 0) })
		workErr = err
	case errors.Is(err, errUnknownRoute):
		var delay time.Duration
		if _, ofRouteQueue := store.QueuedRoute(lease.WaitsFor); !ofRouteQueue {
			delay = unknownRouteDelay
			w.logger.Warn("a batch in a tenant's queue waits for its route; add the route to this worker's configuration", "route", lease.Route)
		}
		err = w.endLease(ctx, func(ctx context.Context) error { return w.store.Release(ctx, lease, delay) })
	default:
		var delay time.Duration
		if ctx.Err() == nil {
			delay = retryDelay
			w.metrics.storeErrors.Inc()
			if _, ofOnePlace := errors.AsType[*store.PlaceError](err); !ofOnePlace {
				w.lastError.set(time.Now())
				w.contact.Note(ctx, err)
			}
		}
		err = w.endLease(ctx, func(ctx context.Context) error { return w.store.Release(ctx, lease, delay) })
	}
	if errors.Is(err, store.ErrLeaseLost) {
		w.metrics.leasesLost.Inc()
	}
	return workErr
}

// storeBatch puts every message of the batch where it belongs, as far as it can.
func (w *Worker) storeBatch(ctx context.Context, lease *store.Lease, mayWrite func() error) (counts [outcomeCount]int, err error) {
	if lease.Unreadable != nil {
		return counts, batchError{lease.Unreadable}
	}
	route, err := w.routes.settingsFor(ctx, &lease.Batch)
	if errors.Is(err, errUnknownRoute) {
		return counts, w.awaitRoute(ctx, lease)
	} else if err != nil {
		return counts, err
	}
	set := newWorkset(len(lease.Messages))
	defer set.recycle()
	set.waitedForPlace = store.IsPlaceQueue(lease.WaitsFor)
	for i := range lease.Messages {
		set.add(lease.Arrival(i))
		if lease.IsCanary(i) {
			set.items[i].outcome = canary
		}
	}
	set.meter = w.startMeter(lease, set, route)
	defer func() { w.metrics.tenantSeconds.add(set.meter.times(), set.meter.inTurn) }()
	if lease.Attempts > 0 {
		w.deduplicator.expectDuplicates()
	}
	if err := w.deduplicator.decide(ctx, set, map[string]config.Route{lease.Route: route}, mayWrite); err != nil {
		return counts, err
	}
	var failures []store.Failure
	var batchErr error
	for i := range set.items {
		item := &set.items[i]
		counts[item.outcome]++
		if item.outcome == failed {
			item.Attempts = lease.Attempts + 1
			failures = append(failures, item.Failure)
		} else if item.outcome == unstorable && batchErr == nil {
			batchErr = batchError{errors.New(item.Detail)}
		}
	}
	w.metrics.count(lease.Route, counts)
	if len(failures) > 0 {
		if err := mayWrite(); err != nil {
			return counts, err
		}
		added, err := addFailures(ctx, w.store, failures)
		if err != nil {
			return counts, err
		}
		w.reportFailures(added)
	}
	if counts[canary] > 0 {
		w.recordCanaries(ctx, lease, set)
	}
	// A batch that stays in the inbox keeps its waiting messages.
	if counts[waiting] > 0 && batchErr == nil {
		return counts, w.setAside(ctx, lease, set)
	}
	return counts, batchErr
}

// recordCanaries only logs an error, because a probe must not hold up the messages in its batch. The
// probe's sender then reports it as lost.
func (w *Worker) recordCanaries(ctx context.Context, lease *store.Lease, set *workset) {
	for i := range set.items {
		if item := &set.items[i]; item.outcome == canary {
			err := w.store.CanaryArrived(ctx, lease.Broker, lease.Route, store.ValidText(string(item.Payload)))
			if err != nil && ctx.Err() == nil {
				w.logger.Warn("cannot record a canary", "error", err)
			}
		}
	}
}

func (w *Worker) reportFailures(failures []store.Failure) {
	for i := range failures {
		f := &failures[i]
		w.metrics.failed.WithLabelValues(f.Route, string(f.Reason)).Inc()
		w.logger.Warn(`messages are going to failed; "holdfast failed" lists them`,
			"route", f.Route, "topic", f.Topic, "reason", f.Reason, "cause", f.Detail)
	}
}

// endLease repeats a call that ends a lease until the database answers. Once ctx has ended, it makes
// one short attempt.
func (w *Worker) endLease(ctx context.Context, call func(context.Context) error) error {
	for running := ctx.Err() == nil; running; running = store.Sleep(ctx, store.RetryInterval) {
		err := call(ctx)
		if err == nil || errors.Is(err, store.ErrLeaseLost) {
			return err
		}
		w.lastError.set(time.Now())
		w.contact.Note(ctx, err)
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), handBackTimeout)
	defer cancel()
	return call(last)
}

// batchError is an error that a batch's content causes, while the database works.
type batchError struct{ error }

func isBatchError(err error) bool {
	_, ok := errors.AsType[batchError](err)
	return ok
}
