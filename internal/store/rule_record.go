package store

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
)

// Two writers that went by different rules could store one message under two keys. So a write begins only by
// a view of the history that is at most RulesFresh old, and new rules wait for RulesPause before their first write.
const (
	RulesFresh = 500 * time.Millisecond
	RulesPause = 2 * time.Second
	// clockMargin is how far this host's clock may be ahead of that of the writer that changed the rules.
	clockMargin = time.Minute
)

// RuleRecorder keeps the history of the read rules.
type RuleRecorder interface {
	// RecentRules returns a view that is at most RulesFresh old, and CurrentRules one that is new.
	RecentRules(ctx context.Context) (RuleView, error)
	CurrentRules(ctx context.Context) (RuleView, error)
	// PutRulesInForce returns nil once the history durably has the routes' rules as its newest.
	PutRulesInForce(ctx context.Context, routes ...config.Route) error
}

// RuleView is the history as it was at some moment after Asked.
type RuleView struct {
	History  RuleHistory
	Revision string
	Asked    time.Time
}

// RuleBackend is what a RuleRecord needs of a database. Revisions are as those of a PurgeBackend.
type RuleBackend interface {
	// LoadRules leaves out the list, which is JSON, if the revision is the known one.
	LoadRules(ctx context.Context, known string) (revision, list string, err error)
	// SaveRules returns false if the revision is no longer the old one.
	SaveRules(ctx context.Context, old, revision, list string) (saved bool, err error)
	// HasMessages reports whether any place may hold a message.
	HasMessages(ctx context.Context) (bool, error)
}

// RuleRecord implements RuleRecorder. A Store embeds it.
type RuleRecord struct {
	backend RuleBackend
	latest  atomic.Pointer[RuleView]
	// keeping stops a slow read from replacing the view of a later one.
	keeping sync.Mutex
}

// NewRuleRecord returns a database's record.
func NewRuleRecord(backend RuleBackend) *RuleRecord {
	r := &RuleRecord{backend: backend}
	r.latest.Store(&RuleView{})
	return r
}

// RecentRules implements RuleRecorder.
func (r *RuleRecord) RecentRules(ctx context.Context) (RuleView, error) {
	if v := r.latest.Load(); time.Since(v.Asked) < RulesFresh {
		return *v, nil
	}
	return r.CurrentRules(ctx)
}

// CurrentRules implements RuleRecorder.
func (r *RuleRecord) CurrentRules(ctx context.Context) (RuleView, error) {
	v := *r.latest.Load()
	v.Asked = time.Now()
	revision, text, err := r.backend.LoadRules(ctx, v.Revision)
	if err != nil {
		return RuleView{}, err
	}
	if revision != v.Revision {
		known := v.History
		v.Revision = revision
		v.History, err = ParseRuleHistory(text)
		if err != nil {
			return RuleView{}, err
		}
		noteQuietTimes(v.History, known)
	}
	r.keeping.Lock()
	defer r.keeping.Unlock()
	if v.Asked.After(r.latest.Load().Asked) {
		r.latest.Store(&v)
	}
	return v, nil
}

// ParseRuleHistory reads the list that a backend holds. No text is the empty history.
func ParseRuleHistory(text string) (history RuleHistory, _ error) {
	if text == "" {
		return nil, nil
	}
	if err := json.Unmarshal([]byte(text), &history); err != nil {
		return nil, Permanent(fmt.Errorf("the store's history of read rules is not as Holdfast wrote it; restore it from a backup: %w", err))
	}
	return history, nil
}

// noteQuietTimes counts each pause from when this process first saw the change, since clocks differ.
func noteQuietTimes(history, known RuleHistory) {
	now := time.Now()
	for i := range history {
		set := &history[i]
		if n := slices.IndexFunc(known, func(old RuleSet) bool { return old.Since.Equal(set.Since) }); n >= 0 {
			set.quietAt = known[n].quietAt
		} else if now.Sub(set.Since) < clockMargin {
			set.quietAt = now.Add(RulesPause)
		}
	}
}

// PutRulesInForce implements RuleRecorder.
func (r *RuleRecord) PutRulesInForce(ctx context.Context, routes ...config.Route) error {
	hasRules := slices.ContainsFunc(routes, func(route config.Route) bool { return len(route.Read) > 0 })
	return r.change(ctx, func(history RuleHistory) (RuleHistory, error) {
		if len(history) == 0 && !hasRules {
			return history, nil
		}
		if len(history) == 0 {
			var err error
			history, err = r.firstHistory(ctx)
			if err != nil {
				return nil, err
			}
		}
		now := time.Now().UTC()
		for _, route := range routes {
			if !history.hasInForce(route) {
				history = history.withInForce(route, now)
			}
		}
		return history, nil
	})
}

// AddEarlierRules is for a restore, which adds the messages that were stored under another history.
func (r *RuleRecord) AddEarlierRules(ctx context.Context, earlier RuleHistory) error {
	return r.change(ctx, func(history RuleHistory) (RuleHistory, error) {
		if len(history) == 0 && len(earlier) > 0 {
			var err error
			history, err = r.firstHistory(ctx)
			if err != nil {
				return nil, err
			}
		}
		return history.withEarlier(earlier, time.Now().UTC()), nil
	})
}

// firstHistory accounts for the messages that were stored before any route had a rule.
func (r *RuleRecord) firstHistory(ctx context.Context) (RuleHistory, error) {
	if used, err := r.backend.HasMessages(ctx); err != nil || !used {
		return nil, err
	}
	return onlyBeforeRules, nil
}

func (r *RuleRecord) change(ctx context.Context, apply func(RuleHistory) (RuleHistory, error)) error {
	const attempts = 100
	for range attempts {
		v, err := r.CurrentRules(ctx)
		if err != nil {
			return err
		}
		next, err := apply(v.History)
		if err != nil || slices.EqualFunc(next, v.History, RuleSet.hasSameRules) {
			return err
		}
		list, err := json.Marshal(next)
		if err != nil {
			return Permanent(err)
		}
		// The next round reads what was saved, and finds nothing left to change.
		if _, err := r.backend.SaveRules(ctx, v.Revision, rand.Text(), string(list)); err != nil {
			return err
		}
	}
	return errors.New("other processes keep changing the read rules; give all of them the same configuration")
}
