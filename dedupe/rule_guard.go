package dedupe

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
	"github.com/holdfast-mqtt/holdfast/internal/rules"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// errRulesChanged means that the messages have to be decided again, by the routes as they are now.
var errRulesChanged = errors.New("the read rules are changing")

// leastTurn is for how long new rules stay in force after their pause, before a writer with other rules
// replaces them. Writers that disagree then take turns, and all of them get on.
const leastTurn = time.Second

// lateCheckTimeout keeps a database that is away from holding up a worker that is stopping.
const lateCheckTimeout = store.RulesPause + 10*time.Second

// ruleGuard lets a workset be written only while its read rules are those in force in the store. A message has
// another key under each rule, so no unique key would stop two writers with different rules.
type ruleGuard struct {
	store messageStore
	// reader is a copy of the workset's, which has read no message.
	reader   rules.Reader
	revision string
	changed  atomic.Bool
}

// guardRules returns errRulesChanged if it has had to wait, or to put the reader's rules in force. Otherwise it
// gives the reader the history.
func guardRules(ctx context.Context, s messageStore, reader *rules.Reader, set *workset) (*ruleGuard, error) {
	view, err := s.RecentRules(ctx)
	if err != nil {
		return nil, err
	}
	if reader.Reading != nil || !view.History.IsOnly(reader.Routes) {
		reader.History = view.History.Explicit()
		// A repair puts a document back under the key that it had, which needs no rule in force.
		if reader.Reading == nil {
			err = awaitRules(ctx, s, reader, set)
		}
	}
	return &ruleGuard{store: s, reader: *reader, revision: view.Revision}, err
}

func awaitRules(ctx context.Context, s messageStore, reader *rules.Reader, set *workset) error {
	var until time.Time
	var absent []config.Route
	for i := range set.items {
		item := &set.items[i]
		route, _ := reader.RouteOf(&item.Arrival)
		if item.outcome == canary {
			continue
		}
		inForce, quietAt := standingOf(reader.History, route, item.Topic)
		// A message outside its route is read by whichever rule is in force.
		inForce = inForce || !filter.Match(route.Filter, item.Topic)
		if !inForce {
			quietAt = quietAt.Add(leastTurn)
		}
		if quietAt.After(until) {
			until = quietAt
		}
		if !inForce && !slices.ContainsFunc(absent, route.Equal) {
			absent = append(absent, route)
		}
	}
	var err error
	switch wait := time.Until(until); {
	case wait > 0:
		store.Sleep(ctx, wait)
		err = ctx.Err()
	case len(absent) > 0:
		err = s.PutRulesInForce(ctx, absent...)
	default:
		return nil
	}
	if err != nil {
		return err
	}
	return errRulesChanged
}

// standingOf reports whether a route's rule for a topic is in force, and when the last write under the rule
// before must have ended.
func standingOf(history store.RuleHistory, route config.Route, topic string) (inForce bool, quietAt time.Time) {
	reading := route.Read.For(topic).Reading()
	for era := range history.Eras(topic) {
		if !era.Until.IsZero() {
			return inForce, era.QuietAt
		}
		inForce = era.Reading == reading
	}
	return inForce, time.Time{}
}

// insert is the store's Insert, unless the history has changed since the messages were read.
func (g *ruleGuard) insert(ctx context.Context, set *workset) ([]store.Outcome, error) {
	view, err := g.store.RecentRules(ctx)
	if err != nil {
		return nil, err
	}
	if view.Revision != g.revision {
		g.changed.Store(true)
		return nil, errRulesChanged
	}
	outcomes, err := g.store.Insert(ctx, set.messages)
	switch {
	case time.Since(view.Asked) < store.RulesPause:
	case err == nil:
		// The messages are stored, and an error here would only have them stored again. An audit names a double.
		_ = g.checkLateWrite(ctx, set, outcomes)
	default:
		// A write that failed may have landed all the same.
		_ = g.checkLateWrite(ctx, set, make([]store.Outcome, len(set.messages)))
	}
	return outcomes, err
}

// checkLateWrite handles a write that outlasted a change of the rules, as in a process that was frozen. Another
// writer may have stored the same messages under the new rules. Of two such documents the one with the greater
// key goes, so two late writers never delete both.
func (g *ruleGuard) checkLateWrite(ctx context.Context, set *workset, outcomes []store.Outcome) error {
	// The write's own context may be what has ended it, and no later attempt would notice a second document.
	asking, cancel := context.WithTimeout(context.WithoutCancel(ctx), store.RulesFresh)
	defer cancel()
	view, err := g.store.CurrentRules(asking)
	if err != nil && ctx.Err() == nil {
		view, err = g.store.CurrentRules(ctx) // the database is slow, and this caller can wait
	}
	if err != nil || view.Revision == g.revision {
		return err
	}
	ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), lateCheckTimeout)
	defer cancel()
	// A writer that has just missed these messages in its look-up ends its own write meanwhile.
	if !store.Sleep(ctx, store.RulesPause) {
		return ctx.Err()
	}
	reader := g.reader
	reader.History, reader.EncodeBody = view.History.Explicit(), nil
	var sought aliasIndex
	for i, owner := range set.owners {
		if outcomes[i] != (store.Outcome{}) {
			continue
		}
		entry := owner.Failure
		reader.Read(&entry)
		own := rules.Alias{Document: set.messages[i], CoversCopies: true}
		sought.add(i, append(reader.Aliases(&entry.Arrival, &own.Document), own))
	}
	found := map[int][]store.Key{}
	err = sought.lookUp(ctx, g.store, func(message int, key store.Key) {
		if !slices.Contains(found[message], key) {
			found[message] = append(found[message], key)
		}
	})
	if err != nil {
		return err
	}
	var doubles []store.Key
	for _, keys := range found {
		slices.Sort(keys)
		doubles = append(doubles, keys[1:]...)
	}
	return g.remove(ctx, doubles)
}

func (g *ruleGuard) remove(ctx context.Context, keys []store.Key) error {
	places, err := g.store.Places(ctx)
	if err != nil || len(keys) == 0 {
		return err
	}
	for place, keys := range places.Spread(keys) {
		if _, err := g.store.Remove(ctx, place, keys); err != nil {
			return store.At(place, err)
		}
	}
	return nil
}
