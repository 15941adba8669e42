package heartbeat

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/rules"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	// A batch is split from its second failure on. Two splits take a full one down to single
	// messages, so each is tried alone before any is given up on.
	splitAttempts = 2
	splitParts    = 32

	giveUpAttempts = 5
	// A lease that just runs out is more often the fault of a machine than of a message.
	giveUpSilentAttempts = 10

	firstDelay = 250 * time.Millisecond
	maxDelay   = 30 * time.Second

	silentCause = "each worker that took it stopped or lost the database, and their logs may say why"
)

// releaseExpiredLeases deals with every lease that has run out or was abandoned.
func (w *Worker) releaseExpiredLeases(ctx context.Context) error {
	for {
		lease, err := w.store.ClaimExpired(ctx, w.options.Name, store.LeaseTerm)
		if err != nil || lease == nil {
			return err
		}
		// After an error the lease runs out again, and other batches go first.
		if err := w.resolve(ctx, lease); err != nil && !errors.Is(err, store.ErrLeaseLost) {
			return err
		}
	}
}

func (w *Worker) resolve(ctx context.Context, lease *store.Lease) error {
	if lease.Unreadable != nil {
		// It stays in the inbox, where the status shows it and a newer release may read it.
		w.logger.Error("cannot read a batch in the inbox", "batch", lease.ID, "route", lease.Route, "error", lease.Unreadable)
		return w.store.Release(ctx, lease, maxDelay)
	}
	lease.Attempts++
	limit := giveUpAttempts
	if lease.Cause == "" {
		limit = giveUpSilentAttempts
	}
	switch {
	case len(lease.Messages) > 1 && lease.Attempts >= splitAttempts:
		return w.split(ctx, lease)
	case lease.Attempts >= limit:
		return w.giveUp(ctx, lease)
	}
	if err := w.store.Release(ctx, lease, backOff(lease.Attempts)); err != nil {
		return err
	}
	w.metrics.released.Inc()
	w.logger.Info("a batch will be tried again", "batch", lease.ID, "route", lease.Route, "messages", len(lease.Messages),
		"attempts", lease.Attempts, "cause", cmp.Or(lease.Cause, "its lease ran out"))
	return nil
}

// backOff is the wait after so many failed attempts.
func backOff(attempts int) time.Duration {
	const enoughDoublings = 16
	return min(firstDelay<<min(max(attempts-1, 0), enoughDoublings), maxDelay)
}

// split deletes the batch only once all its parts are durable.
func (w *Worker) split(ctx context.Context, lease *store.Lease) error {
	size := (len(lease.Messages) + splitParts - 1) / splitParts
	for from := 0; from < len(lease.Messages); from += size {
		if err := w.store.Renew(ctx, lease, store.LeaseTerm); err != nil {
			return err
		}
		if err := w.store.Enqueue(ctx, lease.Part(from, min(from+size, len(lease.Messages)))); err != nil {
			return err
		}
	}
	w.metrics.split.Inc()
	return w.store.Complete(ctx, lease, 0)
}

func (w *Worker) giveUp(ctx context.Context, lease *store.Lease) error {
	detail := store.GiveUpDetail(cmp.Or(lease.Cause, silentCause))
	route, _, err := w.store.SavedRoute(ctx, lease.Route)
	if err != nil {
		return err
	}
	var failures []store.Failure
	for i := range lease.Messages {
		if !lease.IsCanary(i) {
			failure := store.Failure{Arrival: lease.Arrival(i), Reason: store.ReasonGiveUp, Detail: detail, Attempts: lease.Attempts}
			label(&failure, route)
			failures = append(failures, failure)
		}
	}
	if len(failures) == 0 {
		return w.store.Complete(ctx, lease, 0)
	}
	if err := w.store.AddFailures(ctx, failures); err != nil {
		return err
	}
	w.metrics.givenUp.Add(float64(len(failures)))
	w.logger.Warn(`gave up on a message; "holdfast failed" lists it`, "route", lease.Route, "attempts", lease.Attempts, "cause", detail)
	return w.store.Complete(ctx, lease, 0)
}

// label reads the tenant and the ID from the properties alone: the payload may be what kills a worker.
func label(f *store.Failure, route config.Route) {
	var properties []envelope.Property
	for _, p := range f.Properties {
		properties = append(properties, envelope.Property(p))
	}
	read, _ := envelope.Read(properties, "", nil) // it reads what it can
	f.Tenant, f.ID = read.Tenant.String(), read.ID.String()
	if route.TenantLevel > 0 {
		// The sender chooses its properties, and its entry must not show among those of another tenant.
		f.Tenant = rules.TopicTenant(f.Topic, route.TenantLevel).String()
	}
}
