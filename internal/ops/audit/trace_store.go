package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/rules"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// storeTimeout is longer than the store's own wait for a server, whose error says more.
const storeTimeout = 8 * time.Second

// traceStore is what a trace needs of a store. None of it writes.
type traceStore interface {
	locatorStore
	commandReader
	rules.IDStore
	Failed(ctx context.Context, query store.FailedQuery, visit func(store.Failure) error) error
}

var errEnough = fmt.Errorf("it has more than %d copies; narrow the search with --since and --until", maxCopies)

// searchStore decides the copies that the brokers have shown, and adds those that only the store knows.
func (t *tracer) searchStore(ctx context.Context) {
	t.storeIsAway = !t.look(ctx, "the store", t.decideCopies)
	if !t.storeIsAway {
		// Failed has no index for an ID, so it is the one that can take too long.
		t.look(ctx, "failed", t.addFailed)
		t.look(ctx, "messages", t.addStored)
	}
	for _, e := range t.entries {
		if !e.decided() {
			t.findOnItsWay(e)
		}
		if !e.decided() {
			e.state, e.detail = Unknown, "ingest took it, and the store did not answer"
		}
	}
}

func (t *tracer) look(ctx context.Context, where string, look func(context.Context) error) (answered bool) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout+t.query.Timeout)
	defer cancel()
	err := look(ctx)
	if err != nil {
		t.trail.Problems = append(t.trail.Problems, fmt.Sprintf("%s was not searched to the end: %v", where, err))
	}
	return err == nil
}

func (t *tracer) decideCopies(ctx context.Context) error {
	if err := t.loadRules(ctx); err != nil {
		return err
	}
	var added int
	t.inbox.timeout = t.query.Timeout
	t.inbox.visit = func(a store.Arrival) {
		if t.known[identity(a.Position, a.Content())] != nil || !t.query.covers(a.ReceivedAt) {
			return
		}
		if t.identifier.Tenant(a) == t.query.Tenant && t.hasQueriedID(a) {
			added++
			if added <= maxCopies {
				t.add(&entry{Arrival: detached(a)})
			}
		}
	}
	if err := t.inbox.scan(ctx); err != nil {
		return err
	}
	t.inbox.visit = nil
	err := t.decide(ctx, slices.DeleteFunc(slices.Clone(t.entries), (*entry).decided))
	if t.inbox.partial {
		t.trail.Problems = append(t.trail.Problems, fmt.Sprintf("the inbox has more than could be searched in %s; raise --timeout", t.query.Timeout))
	}
	if added > maxCopies {
		t.trail.Problems = append(t.trail.Problems, fmt.Sprint("the inbox was not searched to the end: ", errEnough))
	}
	if t.inbox.unreadable != nil {
		t.trail.Problems = append(t.trail.Problems, t.inbox.unreadable.Error())
	}
	return err
}

func (t *tracer) hasQueriedID(a store.Arrival) bool {
	e := entry{Arrival: a}
	t.identifier.identify(&e)
	return t.withQueriedID(&e) != nil
}

// detached copies a message, so that it does not keep its whole batch in memory.
func detached(a store.Arrival) store.Arrival {
	own := store.Arrival{Position: a.Position, Route: a.Route, Source: a.Source, Client: strings.Clone(a.Client), ReceivedAt: a.ReceivedAt}
	own.Source.Log, own.Topic, own.ContentType = strings.Clone(a.Source.Log), strings.Clone(a.Topic), strings.Clone(a.ContentType)
	own.Payload = slices.Clone(a.Payload)
	for _, p := range a.Properties {
		own.Properties = append(own.Properties, store.Property{Name: strings.Clone(p.Name), Value: strings.Clone(p.Value)})
	}
	return own
}

func (t *tracer) addFailed(ctx context.Context) error {
	var added int
	return t.store.Failed(ctx, store.FailedQuery{Query: store.Query{Tenant: t.query.Tenant, ID: t.query.ID}}, func(f store.Failure) error {
		if t.known[identity(f.Position, f.Content())] != nil || !t.query.covers(f.ReceivedAt) {
			return nil
		}
		added++
		if added > maxCopies {
			return errEnough
		}
		t.add(&entry{Arrival: f.Arrival, state: Failed, reason: f.Reason, detail: f.Detail})
		return nil
	})
}

// addStored also adds a stored copy from outside the period, if another copy of it lies within.
func (t *tracer) addStored(ctx context.Context) error {
	var added int
	keys := map[store.Key]bool{}
	for _, e := range t.entries {
		keys[e.group] = true
	}
	err := t.store.Messages(ctx, store.Query{Tenant: t.query.Tenant, ID: t.query.ID}, func(m store.Message) error {
		group := cmp.Or(m.Key.Pair(m.Content()).Second, m.Key)
		if !keys[group] {
			if !t.query.covers(m.ReceivedAt) {
				return nil
			}
			added++
			if added > maxCopies {
				return nil
			}
		}
		t.storedAt[group] = m.StoredAt.UTC()
		if e := t.known[identity(m.Source.Position(), m.Content())]; e != nil {
			e.state, e.reason, e.detail = Stored, "", "" // it may have got there since the last look
			return nil
		}
		t.entries = append(t.entries, &entry{
			Arrival: store.Arrival{Raw: store.Raw{Topic: m.Topic}, Source: m.Source, Client: m.Client, ReceivedAt: m.ReceivedAt},
			group:   group, tenant: m.Tenant, id: m.ID, createdAt: m.CreatedAt(), state: Stored,
		})
		return nil
	})
	if added > maxCopies {
		return errors.Join(err, errEnough)
	}
	return err
}
