package restore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// maxConflicts bounds the rounds in a row in which another process has changed every command first.
const maxConflicts = 20

// pendingStore is what doubtPending needs of a store.
type pendingStore interface {
	store.CommandInserter
	SaveCommandRecord(ctx context.Context, name, oldRevision, text string) (saved bool, err error)
}

// catchUpWithCommands is catchUp for an installation that has commands and devices.
func (r *restoration) catchUpWithCommands(ctx context.Context) (problems error) {
	if slices.Contains(r.Only, partStore) {
		if err := r.settlePending(ctx); err != nil {
			return fmt.Errorf("the store's pending commands may be sent a second time; mend this, and repeat the restore before you start the workers: %w", err)
		}
	}
	problems = r.catchUp(ctx)
	for _, name := range r.in.OwnBrokerNames() {
		if slices.Contains(r.stopped, name) {
			continue
		}
		if err := settleDevices(ctx, r.sources.Store, r.sources.Fleet, name); err != nil {
			problems = errors.Join(problems, fmt.Errorf("devices that have left broker %s may show as online; mend this, and repeat it with --only replay: %w", name, err))
		}
	}
	return errors.Join(problems, r.sayUnknown(ctx))
}

// settlePending deals with the pending commands that the store had before. Nothing in it says whether it is healthy
// or has come back from the database's own snapshot, so they end only at the operator's word.
func (r *restoration) settlePending(ctx context.Context) error {
	if r.archive.Store != "" {
		stats, err := r.sources.Store.CommandStats(ctx)
		if stats.Pending > 0 {
			r.Reporter.Say(`commands: %d that the store already had stay pending, and will be sent; if it has come back from a snapshot, their devices may have run them: `+
				`before you start the workers, make them unknown by restoring any archive of "holdfast backup --no-store" with --only store`, stats.Pending)
		}
		return err
	}
	if r.PartsNamed || r.Overwrite {
		return doubtPending(ctx, r.sources.Store)
	}
	stats, err := r.sources.Store.CommandStats(ctx)
	if err == nil {
		r.Reporter.Say(`commands: left as they are, with %d pending, since nothing says that the store was lost; if it has come back from a snapshot, `+
			`repeat this with --only store before you start the workers, or devices may get commands a second time`, stats.Pending)
	}
	return err
}

// doubtPending does for a store that has come back from the database's own snapshot what Load does for an archive's.
// A command that is pending there may have been delivered since, so it must not be sent.
func doubtPending(ctx context.Context, s pendingStore) error {
	now, err := s.Now(ctx)
	if err != nil {
		return err
	}
	revision, _, err := s.CommandRecord(ctx, store.RecordRestored)
	if err != nil {
		return err
	}
	// Whoever gets in between has recorded a restore too.
	if _, err := s.SaveCommandRecord(ctx, store.RecordRestored, revision, now.UTC().Format(time.RFC3339Nano)); err != nil {
		return err
	}
	query := store.CommandQuery{State: store.CommandPending, Until: now, Limit: store.MaxDevicesPerCall}
	for conflicts := 0; conflicts < maxConflicts; {
		var doubted []store.Command
		err := s.Commands(ctx, query, func(c store.Command) error {
			c.Finish(now, store.CommandUnknown, store.RestoredCause)
			doubted = append(doubted, c)
			return nil
		})
		if err != nil || len(doubted) == 0 {
			return err
		}
		swapped, err := s.SwapCommands(ctx, doubted)
		if err != nil {
			return err
		}
		conflicts++
		if slices.Contains(swapped, true) {
			conflicts = 0
		}
	}
	return errors.New("another process keeps changing the pending commands; stop heartbeat and dispatch, and repeat this")
}

// sayUnknown tells the operator what is left to do about commands.
func (r *restoration) sayUnknown(ctx context.Context) error {
	var unknown int
	err := r.sources.Store.Commands(ctx, store.CommandQuery{State: store.CommandUnknown}, func(store.Command) error {
		unknown++
		return nil
	})
	if err != nil {
		return fmt.Errorf(`cannot count the commands that "holdfast commands --state unknown" lists: %w`, err)
	}
	if unknown > 0 {
		r.Reporter.Say(`commands: %d are unknown, and are not sent, since their devices may have run them; look at each with "holdfast commands --state unknown", and send again what is still needed`, unknown)
	}
	if slices.Contains(r.Only, partStore) {
		r.Reporter.Say("commands: no journal has those that came by send, the HTTP API or a processor, so the ones that the store has lost have no record")
	}
	return nil
}
