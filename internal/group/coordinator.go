package group

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

var errHanging = errors.New("the handler has not returned after its time-out, so other instances take over; make it end with its context")

// coordinator keeps the instance's lease in the group's record. It also carries out operators' requests,
// since any instance may be the only one.
type coordinator struct {
	*shared
	self member
	// last is the record as it was last saved. Its version is 0 until then.
	last record
}

func newCoordinator(s *shared) *coordinator {
	host, _ := os.Hostname() // only a hint for the operator
	return &coordinator{shared: s, self: member{ID: rand.Text(), Name: fmt.Sprintf("%s:%d", host, os.Getpid()), StartedAt: time.Now().UTC()}}
}

// run returns nil when ctx ends.
func (c *coordinator) run(ctx context.Context) error {
	for ctx.Err() == nil {
		pause := c.timing.beat
		err := errHanging
		if !c.leases.isHanging() {
			err = c.renew(ctx)
		}
		if store.IsPermanent(err) {
			return err
		}
		c.status.note(ctx, leasing, err)
		if err != nil {
			c.leases.noteLapse(errors.Is(err, errHanging))
			pause /= 4
		}
		store.Sleep(ctx, pause)
	}
	return nil
}

func (c *coordinator) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, c.timing.lease)
	defer cancel()
	requests, err := c.Backend.Requests(ctx)
	if err != nil {
		return err
	}
	var next lease
	next.purges, err = c.Backend.Purges(ctx)
	if err != nil {
		return err
	}
	err = c.change(ctx, func(r *record, now time.Time) (bool, error) {
		// The margin covers the time since the database's clock was read.
		next.until = time.Now().Add(c.timing.lease - 2*c.timing.beat)
		if err := c.removeExpired(ctx, r, now); err != nil {
			return false, err
		}
		if err := c.carryOut(ctx, r, requests, now); err != nil {
			return false, err
		}
		if !sameSelection(r.Selection, c.Selection) {
			return false, c.disagreement(r.Selection)
		}
		c.saveProgress(r, now)
		return c.takeShare(r, now, &next), nil
	})
	if err == nil {
		next.record = c.last
		c.leases.set(next)
	}
	return err
}

// change applies edit to the latest record until no other instance comes between. Edit says whether to save.
func (c *coordinator) change(ctx context.Context, edit func(r *record, now time.Time) (bool, error)) error {
	for {
		saved, now, err := c.Backend.LoadRecord(ctx)
		if err != nil {
			return err
		}
		r, err := c.recordOf(ctx, saved, now)
		if err != nil {
			return err
		}
		mustSave, err := edit(&r, now)
		isDone := !mustSave
		if mustSave {
			isDone, err = c.Backend.SaveRecord(ctx, saved.Revision, r.saved())
		}
		if err != nil {
			return err
		}
		if isDone {
			c.last = r
			return nil
		}
		if !store.Sleep(ctx, mathrand.N(c.timing.beat/10)) {
			return fmt.Errorf("other instances keep changing the group's record: %w", ctx.Err())
		}
	}
}

// recordOf starts a new group if there is no record.
func (c *coordinator) recordOf(ctx context.Context, saved SavedRecord, now time.Time) (record, error) {
	if saved.Revision != "" {
		return parseRecord(saved.Text)
	}
	if c.last.Version != 0 {
		c.Logger.Warn("the group's state has gone, with its marks, so the group starts again")
		return newRecord(c.Selection, c.last.Since, now), c.Backend.Prepare(ctx, c.Selection)
	}
	since := c.StartAt.UTC()
	if c.StartAtEnd {
		since = now
	}
	// State in the store's own database is lost with it. A start such as "now" would then skip what was still to be handled.
	if c.Backend.ID().State == "" {
		report, err := c.Backend.LastReport(ctx)
		if err != nil {
			return record{}, err
		}
		if !report.ReportedAt.IsZero() {
			since = report.Since
		}
	}
	start := "the oldest message"
	if !since.IsZero() {
		start = since.Format(time.RFC3339)
	}
	c.Logger.Info("the group is new", "start", start)
	return newRecord(c.Selection, since, now), nil
}

func (c *coordinator) removeExpired(ctx context.Context, r *record, now time.Time) error {
	for _, gone := range r.expire(now) {
		if gone.ID == c.self.ID {
			continue
		}
		c.Logger.Info("an instance has not renewed its lease, and its work is shared out", "instance", gone.Name)
		err := c.Backend.Interrupt(ctx, gone.Session)
		if store.IsPermanent(err) {
			c.Logger.Warn("cannot abort that instance's transaction, so it may hold the group up for a minute", "error", err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (c *coordinator) disagreement(recorded store.Selection) error {
	id := c.Backend.ID()
	command := "holdfast processors reset " + id.Name
	if id.State != "" {
		command += " --state " + id.State
	}
	return store.Permanent(fmt.Errorf("the group %s selects %s, but this instance selects %s; give every instance the same selection, or give this one a group of its own. "+
		"To change the group's, stop its instances, run \"%s --yes\", and start this one", id.Name, describe(recorded), describe(c.Selection), command))
}

func (c *coordinator) saveProgress(r *record, now time.Time) {
	made := c.leases.latestProgress()
	if r.Reader != c.self.ID || made.term != r.term() {
		return
	}
	r.Position = made.position
	r.Discarded = slices.DeleteFunc(r.Discarded, func(scope Scope) bool { return scope == made.deleted })
	r.raiseFloor(made.handledThrough, now, c.KeepMarks)
}

// takeShare fills in the lease. It returns false for an instance that stands by, which is not in the record.
func (c *coordinator) takeShare(r *record, now time.Time, next *lease) bool {
	next.partitions, next.isReader, next.session = 0, false, c.Backend.Session()
	index := r.join(c.self, now)
	if index < 0 {
		return false
	}
	next.partitions, next.isReader = r.fairShare(index), r.Reader == c.self.ID
	own := &r.Members[index]
	inUse := c.leases.narrow(next.partitions)
	own.Partitions = next.partitions | own.Partitions&inUse
	own.Until, own.Session, own.Problem = now.Add(c.timing.lease), next.session, c.status.problemText()
	return true
}

// leave frees the instance's share at once. Without it, the others wait for the lease to run out.
func (c *coordinator) leave(ctx context.Context) error {
	if c.last.Version == 0 {
		return nil
	}
	var wasReader bool
	err := c.change(ctx, func(r *record, now time.Time) (bool, error) {
		wasReader = r.Reader == c.self.ID
		c.saveProgress(r, now)
		r.remove(c.self.ID)
		return true, nil
	})
	if err != nil || !wasReader && len(c.last.Members) > 0 {
		return err
	}
	report, err := c.report(ctx, &c.last)
	if err != nil {
		return err
	}
	return c.Backend.Report(ctx, report)
}
