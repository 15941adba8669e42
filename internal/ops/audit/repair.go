package audit

import (
	"context"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/dedupe"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// repairStore is what a repair needs of a store.
type repairStore interface {
	dedupe.RepairStore
	sweepStore
	Check(ctx context.Context) error
	Configured(tenants store.Tenants) store.Places
	AdoptPlaces(ctx context.Context, configured store.Places) error
}

// prepareRepair does what a worker does before its first batch, since the database may be a new one.
func (a *auditor) prepareRepair(ctx context.Context) error {
	if err := a.Store.Check(ctx); err != nil {
		return needsStore(err)
	}
	if err := a.Store.AdoptPlaces(ctx, a.Store.Configured(a.Config.Tenants)); err != nil {
		return needsStore(err)
	}
	_, err := ApplyPurges(ctx, a.Sources)
	return err
}

// repair stores the missing and altered entries again, and then finds their new states.
func (a *auditor) repair(ctx context.Context, entries []*entry) error {
	var broken []*entry
	for _, e := range entries {
		switch {
		// The conflicting document may be an altered one, which a later record will repair.
		case e.state == Missing && e.conflicts && a.postponeConflicts:
			a.postponed, e.state = true, Unknown
		// Storing a removed message again does less harm than leaving a lost one out.
		case e.state == Missing || e.state == Altered || e.state == PossiblyRemoved:
			broken = append(broken, e)
		}
	}
	if len(broken) == 0 {
		return nil
	}
	if err := withRetries(ctx, func() error { return a.rewrite(ctx, broken) }); err != nil {
		return err
	}
	// A purge that began meanwhile may have swept before these were written.
	purges, err := a.Store.Purges(ctx)
	if err == nil && slices.ContainsFunc(broken, func(e *entry) bool { return purges.Covers(e.Subject(e.tenant)) }) {
		_, err = sweep(ctx, a.Store, purges)
	}
	if err != nil {
		return err
	}
	for _, e := range broken {
		e.was, e.state, e.detail, e.conflicts = e.state, "", "", false
	}
	return withRetries(ctx, func() error { return a.decide(ctx, broken) })
}

// rewrite stores the entries again. It deletes and inserts, because workers have no right to update
// messages, and readers follow only inserts. A crash in between leaves a message missing until the next
// repair.
func (a *auditor) rewrite(ctx context.Context, broken []*entry) error {
	if _, err := a.Store.SettlePlaces(ctx); err != nil { // no worker may be there to end a switch
		return err
	}
	// What was in messages goes back there as it was, whatever today's rules say.
	type treatment struct {
		accepted, decoded bool
		reading           config.Reading
	}
	arrivals, altered := map[treatment][]store.Arrival{}, map[store.Place][]store.Key{}
	for _, e := range broken {
		var how treatment
		if e.state == Altered {
			place := e.altered.place
			if place != (store.Place{}) {
				how = treatment{true, e.hadBody || a.Config.Routes[e.Route].Decodes(e.Topic), e.altered.reading}
			}
			altered[place] = append(altered[place], e.altered.stored.Key)
		}
		arrivals[how] = append(arrivals[how], e.Arrival)
	}
	if err := a.keepReplaced(ctx, broken); err != nil {
		return err
	}
	for place, keys := range altered {
		if _, err := a.Store.Remove(ctx, place, keys); err != nil {
			return err
		}
	}
	// The altered go first, or a missing duplicate would take the key.
	for how, own := range arrivals {
		if !how.accepted {
			continue
		}
		if err := dedupe.PutBack(ctx, a.Store, how.reading, how.decoded, own); err != nil {
			return err
		}
	}
	return dedupe.Replay(ctx, a.Store, a.Config.Routes, arrivals[treatment{}])
}

// keepReplaced copies to failed each altered document that may be another message than its record.
func (a *auditor) keepReplaced(ctx context.Context, broken []*entry) error {
	var replaced []store.Failure
	for _, e := range broken {
		if e.state != Altered || e.altered.stored.Content().Equal(e.Content()) {
			continue
		}
		old := &e.altered.stored
		failure := store.Failure{Arrival: old.Arrival(), Tenant: e.tenant, ID: e.id, Reason: store.ReasonReplaced, Attempts: 1}
		failure.Route = e.Route
		failure.Detail = "a repair put the broker's record in its place, because " + e.altered.detail +
			"; if this is a message of its own and no damaged copy, " + replacedCure(old)
		replaced = append(replaced, failure)
	}
	return a.Store.AddFailures(ctx, replaced)
}

// replacedCure says how to store a replaced document after all. A retry cannot store one with a UUID,
// because a UUID has only one key, which the broker's record now holds.
func replacedCure(old *store.Message) string {
	if first, last := store.KeyRange(old.Tenant, old.ID); first == last {
		return "publish it again with a new ID"
	}
	return `store it with "holdfast failed retry --entry"`
}

// clearStoredFailures only notes an error, since a needless entry in failed loses nothing.
func (a *auditor) clearStoredFailures(ctx context.Context) {
	cleared, err := dedupe.ClearStored(ctx, a.Store, a.Config.Routes)
	if cleared > 0 {
		a.note("removed %d entries from failed whose messages are stored or dismissed", cleared)
	}
	if err != nil {
		a.note(`failed may still have entries whose messages are stored; "holdfast failed retry" removes them: %v`, err)
	}
}

// withRetries repeats a call for long enough to outlast the database's failover.
func withRetries(ctx context.Context, try func() error) error {
	err := try()
	for since := time.Now(); err != nil; err = try() {
		if store.IsPermanent(err) || time.Since(since) > outageTimeout || !store.Sleep(ctx, store.RetryInterval) {
			return err
		}
	}
	return nil
}
