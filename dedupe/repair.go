package dedupe

import (
	"cmp"
	"context"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/rules"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// Inspector says what a worker makes of a message, and stores nothing.
type Inspector = rules.Inspector

// RepairStore is what Replay and ClearStored need of a store.
type RepairStore interface {
	messageStore
	failureLister
	failureStore
	DeleteFailures(ctx context.Context, positions []store.Position) error
}

// Replay puts messages into messages or failed as a worker would, without the inbox. It leaves out
// what is purged, and can be repeated and run beside workers.
func Replay(ctx context.Context, s RepairStore, routes map[string]config.Route, arrivals []store.Arrival) error {
	return replay(ctx, s, &deduplicator{store: s}, routes, arrivals)
}

// PutBack is Replay for messages that have been in messages under one reading. They get the keys that they had,
// whatever today's rules say.
func PutBack(ctx context.Context, s RepairStore, reading config.Reading, decode bool, arrivals []store.Arrival) error {
	routes := map[string]config.Route{}
	for i := range arrivals {
		routes[arrivals[i].Route] = config.Route{Policy: config.PolicyLenient, Decode: decode}
	}
	return replay(ctx, s, &deduplicator{store: s, reading: &reading}, routes, arrivals)
}

func replay(ctx context.Context, s RepairStore, d *deduplicator, routes map[string]config.Route, arrivals []store.Arrival) error {
	set := newWorkset(len(arrivals))
	defer set.recycle()
	for _, arrival := range arrivals {
		arrival.Raw = arrival.Fitted()
		set.add(arrival)
	}
	if err := d.decideToTheEnd(ctx, set, routes); err != nil {
		return err
	}
	var failures []store.Failure
	var delay error
	for _, item := range set.items {
		if item.outcome == unstorable {
			item.Detail = store.GiveUpDetail(item.Detail)
		}
		item.Attempts = 1
		if item.outcome == failed || item.outcome == unstorable {
			failures = append(failures, item.Failure)
		}
		delay = cmp.Or(delay, item.delay)
	}
	_, err := addFailures(ctx, s, failures)
	return cmp.Or(err, delay)
}

// ClearStored removes the entries of failed that are in messages or dismissed, and counts them. A
// backup has such entries if they were retried or dismissed after it had copied failed.
func ClearStored(ctx context.Context, s RepairStore, routes map[string]config.Route) (cleared int, _ error) {
	err := eachWorkset(ctx, s, store.FailedQuery{}, func(set *workset) error {
		done, err := findSettled(ctx, s, routes, set)
		if err != nil {
			return err
		}
		cleared += len(done)
		return s.DeleteFailures(ctx, done)
	})
	return cleared, err
}

func findSettled(ctx context.Context, s RepairStore, routes map[string]config.Route, set *workset) (done []store.Position, _ error) {
	view, err := s.RecentRules(ctx)
	if err != nil {
		return nil, err
	}
	inspector := Inspector{Routes: routes, History: view.History}
	var sought aliasIndex
	failures := make([]store.Failure, len(set.items))
	for i := range set.items {
		failures[i] = set.items[i].Failure
		if failures[i].OriginalSize == 0 {
			own, others := inspector.Documents(failures[i].Arrival)
			sought.add(i, append(others, own))
		}
	}
	isStored := map[int]bool{}
	if err := sought.lookUp(ctx, s, func(message int, _ store.Key) { isStored[message] = true }); err != nil {
		return nil, err
	}
	isDismissed, err := findDismissed(ctx, s, failures)
	for i, failure := range failures {
		if isStored[i] || isDismissed(failure) {
			done = append(done, failure.Position)
		}
	}
	return done, err
}
