package dispatch

import (
	"context"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/command"
	"github.com/holdfast-mqtt/holdfast/internal/model/handover"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	upkeepInterval = time.Second
	// tidyInterval is for the work that no one waits for.
	tidyInterval = 10 * time.Second
	// searchInterval is for an attempt that a replaced worker saved after its successor had searched.
	searchInterval = time.Hour
	// stepsPerPass bounds a pass, so that it ends within storeTimeout.
	stepsPerPass = 10
	pruneStep    = 1000
)

// upkeep does what needs no device to be connected.
type upkeep struct {
	*Worker
	settings command.Settings
	leases   *leases
	agenda   *agenda
	queue    *command.Queue

	// terms are those that the worker had at the last search for attempts.
	terms                handover.Terms
	nextSearch, nextTidy time.Time
}

func (u *upkeep) pass(ctx context.Context) error {
	terms := u.leases.current()
	if terms != (handover.Terms{}) && (terms != u.terms || time.Now().After(u.nextSearch)) {
		if err := u.findAttempts(ctx, terms); err != nil {
			return err
		}
	}
	if !u.leases.leads() {
		return errNotDue
	}
	now, err := u.store.Now(ctx)
	if err != nil {
		return err
	}
	if err := u.expire(ctx, now); err != nil || time.Now().Before(u.nextTidy) {
		return err
	}
	u.nextTidy = time.Now().Add(tidyInterval)
	if err := command.SaveSettings(ctx, u.store, u.settings); err != nil {
		return err
	}
	return u.prune(ctx, now)
}

func (u *upkeep) expire(ctx context.Context, now time.Time) error {
	for range stepsPerPass {
		expired, err := u.store.ExpiredCommands(ctx, now, store.MaxDevicesPerCall)
		if err != nil || len(expired) == 0 {
			return err
		}
		ended, err := u.queue.End(ctx, expired, store.Ending{State: store.CommandExpired, Cause: expiredCause})
		if err != nil {
			return err
		}
		for i := range ended {
			u.metrics.noteSaved(&ended[i])
		}
	}
	return nil
}

// findAttempts is for those that a dead worker has left, and whose devices have gone since.
func (u *upkeep) findAttempts(ctx context.Context, terms handover.Terms) error {
	err := u.store.Commands(ctx, store.CommandQuery{InFlight: true}, func(c store.Command) error {
		u.agenda.add(c.Device)
		return nil
	})
	if err == nil {
		u.terms, u.nextSearch = terms, time.Now().Add(searchInterval)
	}
	return err
}

func (u *upkeep) prune(ctx context.Context, now time.Time) error {
	for range stepsPerPass {
		deleted, err := u.store.PruneCommands(ctx, now.Add(-u.settings.Keep), pruneStep)
		if err != nil || deleted < pruneStep {
			return err
		}
	}
	u.nextTidy = time.Time{}
	return nil
}
