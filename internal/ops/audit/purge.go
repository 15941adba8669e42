package audit

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/model/purge"
	"github.com/holdfast-mqtt/holdfast/internal/ops/fleet"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// Outcome is what a purge did.
type Outcome struct {
	purge.Purge
	Deleted Deleted `json:"deleted"`
	// Copies say when the journals let go of theirs.
	Copies []Expiry `json:"copies"`
	// Problems name the brokers whose journals have not recorded it.
	Problems []string `json:"problems"`
	// StoppedGroups are the known processor groups that do not run. Their state may have copies until they do.
	StoppedGroups []store.GroupID `json:"stoppedGroups"`
	// GroupsUnknown says why the groups could not be listed.
	GroupsUnknown string `json:"groupsUnknown,omitempty"`
}

// Expiry is when retention removes the last purged record from a channel. It is zero if no age says so.
type Expiry struct {
	Broker  string    `json:"broker"`
	Channel string    `json:"channel"`
	Queue   bool      `json:"queue,omitempty"`
	At      time.Time `json:"expiresAt,omitzero"`
}

// Purge removes what a scope has sent until now, or until before if that is earlier and not zero. It can
// be repeated. A broker that does not answer is a problem in the outcome.
func Purge(ctx context.Context, sources Sources, scope purge.Scope, before time.Time) (Outcome, error) {
	if err := scope.Check(); err != nil {
		return Outcome{}, QueryError(err.Error())
	}
	if err := sources.Store.Check(ctx); err != nil {
		return Outcome{}, fmt.Errorf("nothing is purged, for the store does not answer: %w", err)
	}
	now, err := brokersTime(sources.Fleet.Purges(ctx))
	if err != nil {
		return Outcome{}, err
	}
	p := purge.Purge{Scope: scope, At: now, Before: now}
	if !before.IsZero() && before.Before(now) {
		p.Before = before.UTC().Truncate(time.Millisecond)
	}
	if err := sources.Store.AddPurges(ctx, p); err != nil {
		return Outcome{}, err
	}
	outcome := Outcome{Purge: p, Copies: []Expiry{}, Problems: []string{}}
	all, answers, err := sharePurges(ctx, sources)
	for _, answer := range answers {
		if answer.Err != nil {
			outcome.Problems = append(outcome.Problems, fmt.Sprintf("broker %s has not recorded it: %v", answer.Broker, answer.Err))
		}
		for _, holder := range answer.Value.Holders {
			expiry := Expiry{Broker: answer.Broker, Channel: holder.Channel, Queue: holder.Queue}
			if holder.MaxAge > 0 && !holder.Queue {
				expiry.At = p.Before.Add(holder.MaxAge)
			}
			outcome.Copies = append(outcome.Copies, expiry)
		}
	}
	if err == nil {
		outcome.Deleted, err = sweepAll(ctx, sources, purge.Set{scope: all[scope]})
	}
	if err != nil {
		err = fmt.Errorf(`the purge is recorded but not finished; run "holdfast verify --repair": %w`, err)
	}
	groups, groupsErr := sources.Store.GroupReports(ctx)
	outcome.StoppedGroups = stoppedGroups(groups)
	if groupsErr != nil {
		outcome.GroupsUnknown = groupsErr.Error()
	}
	return outcome, err
}

// stoppedGroups names a group whatever it selects, since it may have set messages aside under an earlier selection.
func stoppedGroups(groups []store.GroupStatus) []store.GroupID {
	stopped := []store.GroupID{}
	for _, group := range groups {
		if len(group.Running()) == 0 {
			stopped = append(stopped, group.GroupID)
		}
	}
	return stopped
}

// brokersTime is the first whole millisecond after all that the brokers have acknowledged. Their clocks
// count, because they time the arrivals.
func brokersTime(answers []fleet.Answer[model.Purges]) (now time.Time, _ error) {
	for _, answer := range answers {
		if answer.Err != nil {
			continue
		}
		// A time in the future would remove messages that are yet to be sent.
		if skew := time.Until(answer.Value.Now); skew > purge.MaxLead/2 || skew < -purge.MaxLead/2 {
			return now, fmt.Errorf("nothing is purged: the clock of broker %s is %s from this host's; set the clocks right", answer.Broker, skew.Abs().Round(time.Second))
		}
		if answer.Value.Now.After(now) {
			now = answer.Value.Now
		}
	}
	if now.IsZero() {
		now = time.Now()
	}
	return now.UTC().Truncate(time.Millisecond).Add(time.Millisecond), nil
}

// ApplyPurges records every purge that the store or a broker knows in all of them, and deletes what
// the purges cover. It passes over a broker that does not answer.
func ApplyPurges(ctx context.Context, sources Sources) (Deleted, error) {
	all, _, err := sharePurges(ctx, sources)
	if err != nil {
		return Deleted{}, err
	}
	return sweepAll(ctx, sources, all)
}

// KnownPurges merges those of the store and of the brokers that answer.
func KnownPurges(ctx context.Context, sources Sources) (purge.Set, []fleet.Answer[model.Purges], error) {
	answers := sources.Fleet.Purges(ctx)
	all, err := sources.Store.Purges(ctx)
	for i := 0; i < len(answers) && err == nil; i++ {
		all, err = all.With(answers[i].Value.Purges...)
	}
	return all, answers, err
}

func sharePurges(ctx context.Context, sources Sources) (purge.Set, []fleet.Answer[model.Purges], error) {
	all, answers, err := KnownPurges(ctx, sources)
	if err != nil || len(all) == 0 {
		return all, answers, err
	}
	if err := sources.Store.AddPurges(ctx, all.List()...); err != nil {
		return all, answers, err
	}
	return all, sources.Fleet.SpreadPurges(ctx, all), nil
}

// loadPurges lets an audit go by purges that a restored store has forgotten.
func (a *auditor) loadPurges(ctx context.Context) error {
	all, answers, err := KnownPurges(ctx, a.Sources)
	a.knownPurges = all
	if err != nil || !a.comparesContents {
		return err
	}
	const cure = `"holdfast verify --repair" applies it`
	stored, err := a.Store.Purges(ctx)
	if lacking := stored.Lacks(all.List()...); len(lacking) > 0 {
		a.problem("the store has no record of the purge of %s; %s", lacking[0].Scope, cure)
	}
	for _, answer := range answers {
		own, _ := purge.Set{}.With(answer.Value.Purges...) // they have passed once
		if lacking := own.Lacks(all.List()...); answer.Err == nil && len(lacking) > 0 {
			a.problem("broker %s has no record of the purge of %s; %s", answer.Broker, lacking[0].Scope, cure)
		}
	}
	return err
}

// findPurged decides the entries that a purge covers. It reads the purges anew, because one that began
// during the search may have deleted an entry. A purge is always recorded before it deletes.
func (l *locator) findPurged(ctx context.Context, open *[]*entry) error {
	if len(*open) == 0 {
		return nil
	}
	stored, err := l.store.Purges(ctx)
	decideEach(open, func(e *entry) {
		for _, set := range []purge.Set{l.knownPurges, stored} {
			if p, found := set.Find(e.Subject(e.tenant)); found {
				e.state, e.detail = Purged, fmt.Sprintf("%s was purged at %s", p.Scope, table.Time(p.At))
			}
		}
	})
	return err
}

// isPurgedButStored reports whether the store has a copy that a purge covers.
func (l *locator) isPurgedButStored(e *entry) bool {
	return (e.state == Stored || e.state == Failed || e.state == Altered) && l.knownPurges.Covers(e.Subject(e.tenant))
}

// Err is nil if every journal has recorded the purge.
func (p Outcome) Err() error {
	if len(p.Problems) == 0 {
		return nil
	}
	return errors.New(strings.Join(p.Problems, "\n") + "\n" + `nothing purged is stored again, but that broker can still deliver it; once it runs, "holdfast verify --repair" tells it`)
}
