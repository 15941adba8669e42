package dedupe

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/base/logging"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// placesInterval is short enough that no batch has to read the record of places itself.
const placesInterval = 500 * time.Millisecond

// adoptPlaces records the configured read rules and places. It runs before the first batch, or a new tenant's first
// message would go to the shared place.
func (w *Worker) adoptPlaces(ctx context.Context) error {
	for running := true; running; running = store.Sleep(ctx, store.RetryInterval) {
		// The rules come first, while a store with no message can still be told from one whose messages had no rule.
		_, err := w.routes.announce(ctx)
		if err == nil {
			err = w.store.AdoptPlaces(ctx, w.configured)
		}
		if err == nil || store.IsPermanent(err) {
			return err
		}
		w.contact.Note(ctx, err)
	}
	return nil
}

// maintainPlaces ends switches, compares the record with the configuration, saves the routes, and empties the queues.
func (w *Worker) maintainPlaces(ctx, work context.Context) {
	var drains sync.WaitGroup
	defer drains.Wait()
	for running := true; running; running = store.Sleep(ctx, placesInterval) {
		if places, err := w.store.SettlePlaces(ctx); err == nil { // the runners report an absent database
			w.noteDisagreement(places.Disagreement(w.configured))
			if err := w.routes.save(ctx); err != nil && ctx.Err() == nil {
				w.logger.Warn("cannot save the routes in the store; still trying", "error", err)
			}
			w.startDrains(ctx, work, &drains)
		}
	}
}

func (w *Worker) noteDisagreement(now error) {
	var before error
	if last := w.disagreement.Swap(&now); last != nil {
		before = *last
	}
	switch {
	case now == nil && before != nil:
		w.logger.Info("the configuration and the store agree on the tenants' places")
	case now != nil && (before == nil || before.Error() != now.Error()):
		w.logger.Warn("the configuration and the store disagree on a tenant's place, and the store's record counts", slog.Any("error", now), logging.Always())
	}
}

// problem is what the status shows. Unlike Health, it has what holds up only some tenants or routes.
func (w *Worker) problem() error {
	if err := w.Health(); err != nil {
		return err
	}
	faults := []error{w.routes.fault(), w.queues.fault()}
	if disagreement := w.disagreement.Load(); disagreement != nil {
		faults = append(faults, *disagreement)
	}
	var all error
	for _, fault := range faults {
		if all == nil {
			all = fault
		} else if fault != nil {
			all = fmt.Errorf("%w; also, %w", all, fault)
		}
	}
	return all
}
