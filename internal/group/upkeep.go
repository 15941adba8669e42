package group

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// quietStream is how far behind the reader can seem with nothing to read. An idle shard tells its time every 10 s.
const quietStream = 30 * time.Second

// upkeep is what the reader does for the whole group beside reading, for one term.
type upkeep struct {
	*shared
	term term
}

func (u *upkeep) keepReporting(ctx context.Context) error {
	for ctx.Err() == nil {
		started := time.Now()
		err := u.sendReport(ctx)
		if errors.Is(err, ErrUnlisted) {
			u.unlisted.Do(func() { u.Logger.Warn("check the group's set-up", "problem", err) })
			err = nil
		}
		if store.IsPermanent(err) {
			return err
		}
		u.status.note(ctx, reporting, err)
		// Counting a great many entries is slow, and must not take most of the time.
		store.Sleep(ctx, min(max(u.timing.beat, 10*time.Since(started)), store.AliveWithin/3))
	}
	return nil
}

func (u *upkeep) sendReport(ctx context.Context) error {
	held, _ := u.leases.get()
	if !held.isValid() || held.record.term() != u.term {
		return nil
	}
	report, err := u.report(ctx, &held.record)
	if err != nil {
		return err
	}
	u.leases.advance(u.term, func(p *progress) { p.handledThrough = report.ReadThrough })
	return u.Backend.Report(ctx, report)
}

// report describes the group as of a saved record.
func (s *shared) report(ctx context.Context, r *record) (store.GroupReport, error) {
	report := store.GroupReport{
		GroupID: s.Backend.ID(), Selection: r.Selection, Since: r.Since, Instances: []store.GroupInstance{},
		ReadThrough: r.Position.Through, RequestsThrough: r.RequestsThrough,
	}
	for _, m := range r.Members {
		report.Instances = append(report.Instances, store.GroupInstance{Name: m.Name, StartedAt: m.StartedAt, Partitions: m.Partitions.count(), Problem: m.Problem})
	}
	queued, err := s.Backend.Measure(ctx, r.Queue)
	if err != nil {
		return report, err
	}
	switch {
	case queued.Weight > 0:
		report.WaitingSince = queued.Since
		// A reset drops the queue, so the store must keep those messages too.
		report.ReadThrough = earlier(report.ReadThrough, queued.Since)
	case time.Since(r.Position.Through) > quietStream:
		report.WaitingSince = r.Position.Through
	}
	report.SetAside, report.Latest, err = s.Backend.Summary(ctx, r.Marks)
	return report, err
}

func (u *upkeep) keepCleaning(ctx context.Context) error {
	// Marks go by the floor of the pass before, which every instance with a lease has heard of by now.
	var before record
	for more := true; more; more = store.Sleep(ctx, u.timing.cleanUp) {
		held, _ := u.leases.get()
		err := u.clean(ctx, &held, &before)
		if store.IsPermanent(err) {
			return err
		}
		if err != nil && ctx.Err() == nil {
			u.Logger.Warn("cannot delete what the group no longer needs; trying again later", "error", err)
		}
		before = held.record
	}
	return nil
}

func (u *upkeep) clean(ctx context.Context, held *lease, before *record) error {
	if len(held.purges) > 0 {
		if err := u.Backend.DeletePurged(ctx, held.record.Marks, held.purges); err != nil {
			return err
		}
	}
	if !before.Floor.IsZero() {
		// The margin is for a copy that was received some time after the one that is marked.
		if err := u.prune(ctx, before.Marks, FirstMark(before.Floor.Add(-u.KeepMarks/10))); err != nil {
			return err
		}
	}
	if len(before.Discarded) == 0 {
		return nil
	}
	scope := before.Discarded[0]
	err := u.prune(ctx, scope, Mark(strings.Repeat("\xff", markSize)))
	if err == nil {
		err = untilNone(func() (int, error) { return u.Backend.Discard(ctx, scope) })
	}
	if err == nil {
		u.leases.advance(u.term, func(p *progress) { p.deleted = scope })
	}
	return err
}

func (u *upkeep) prune(ctx context.Context, scope Scope, before Mark) error {
	if err := untilNone(func() (int, error) { return u.Backend.PruneClaims(ctx, scope, before) }); err != nil {
		return err
	}
	return untilNone(func() (int, error) { return u.Backend.PruneMarks(ctx, scope, before) })
}

func untilNone(deleteSome func() (int, error)) error {
	for {
		deleted, err := deleteSome()
		if err != nil || deleted == 0 {
			return err
		}
	}
}
