package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/ops/devices"
	"github.com/holdfast-mqtt/holdfast/internal/ops/fleet"
	"github.com/holdfast-mqtt/holdfast/internal/rules"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	// maxCopies bounds what each broker, the inbox, failed and messages add to a trail.
	maxCopies = 200
	// maxHints stored messages, found within hintTimeout, tell the brokers where to look first.
	maxHints    = 2
	hintTimeout = 2 * time.Second
	// searchGrace lets a broker finish the page that it is searching when the time is up.
	searchGrace = 5 * time.Second
)

type tracer struct {
	*locator
	fleet   *fleet.Fleet
	store   traceStore
	query   Query
	trail   Trail
	entries []*entry
	// known has the entries that have a position, by their identity.
	known    map[store.Key]*entry
	storedAt map[store.Key]time.Time
	// commandEntries are the records of the channel of commands, which are no messages.
	commandEntries []*entry
	storeIsAway    bool
}

func newTracer(sources Sources, query Query) *tracer {
	return &tracer{
		trail: Trail{
			Tenant: query.Tenant, ID: query.ID, Since: query.Since.UTC(), Until: query.Until.UTC(),
			Messages: []Message{}, Searched: []Search{}, Problems: []string{}, Notes: []string{},
		},
		locator: newLocator(sources), fleet: sources.Fleet, store: sources.Store, query: query,
		known: map[store.Key]*entry{}, storedAt: map[store.Key]time.Time{},
	}
}

// Trace finds the copies of the messages and commands with one tenant and ID, and says where each is now. It answers
// with what it has when a broker or the store does not. An error is a QueryError, or the context's.
func Trace(ctx context.Context, sources Sources, query Query) (Trail, error) {
	query, err := query.checked()
	if err != nil {
		return Trail{}, QueryError(err.Error())
	}
	id, err := rules.SpellID(ctx, sources.Store, sources.Config.Routes, query.Tenant, query.ID)
	if err != nil && sources.Config.Commands.On() {
		return traceTextID(ctx, sources, query, err)
	}
	if err != nil {
		return Trail{}, QueryError(err.Error())
	}
	query.ID = id
	t := newTracer(sources, query)
	for _, name := range externalBrokers(sources) {
		t.trail.Notes = append(t.trail.Notes, fmt.Sprintf("broker %s is another maker's, so its copies show only once they reach the store", name))
	}
	t.searchBrokers(ctx)
	t.searchStore(ctx)
	t.gather()
	t.searchCommands(ctx)
	return t.trail, ctx.Err()
}

func (q Query) checked() (Query, error) {
	tenant, tenantErr := envelope.ParseTenant(q.Tenant)
	var idErr error
	if q.ID == "" {
		_, idErr = envelope.ParseID(q.ID)
	}
	q.Tenant, q.commandID = tenant.String(), devices.StoredID(q.ID)
	q.Timeout = cmp.Or(q.Timeout, DefaultTimeout)
	if !q.Until.IsZero() && !q.Since.Before(q.Until) {
		return q, errors.New("since is not before until, so nothing can match; a duration counts back from now")
	}
	return q, cmp.Or(idErr, tenantErr)
}

func (q Query) covers(arrival time.Time) bool {
	return !arrival.Before(q.Since) && (q.Until.IsZero() || arrival.Before(q.Until))
}

func (t *tracer) searchBrokers(ctx context.Context) {
	journals := t.fleet.Journals("")
	if len(journals) == 0 {
		return
	}
	likely := t.likelyTimes(ctx)
	idRules := t.idRules()
	limit := t.query.Timeout + cmp.Or(t.query.grace, searchGrace)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("it did not answer within %s; check it, or raise --timeout", limit))
	defer cancel()
	searches := make([]search, len(journals))
	var searching sync.WaitGroup
	for i, journal := range journals {
		searches[i] = search{journal: journal, query: t.query, rules: idRules, deadline: time.Now().Add(t.query.Timeout)}
		searching.Go(func() { searches[i].run(ctx, likely) })
	}
	searching.Wait()
	for _, s := range searches {
		t.trail.Searched = append(t.trail.Searched, s.searched...)
		t.trail.Problems = append(t.trail.Problems, s.problems...)
		for _, e := range s.found {
			if e.channel == config.CommandsRoute {
				t.commandEntries = append(t.commandEntries, e)
				continue
			}
			t.add(e)
			if e.cursor == nil {
				e.state, e.detail = Unrouted, "no route selects it, so it stays in its channel and is not stored"
			}
		}
	}
}

// likelyTimes are when the message is likely to have arrived.
func (t *tracer) likelyTimes(ctx context.Context) (times []time.Time) {
	ctx, cancel := context.WithTimeout(ctx, max(hintTimeout, t.query.Timeout/3))
	defer cancel()
	// A store that is away is reported by the later look.
	_ = t.loadRules(ctx)
	_ = t.store.Messages(ctx, store.Query{Tenant: t.query.Tenant, ID: t.query.ID, Limit: maxHints}, func(m store.Message) error {
		times = append(times, m.ReceivedAt)
		return nil
	})
	if id, err := uuid.Parse(t.query.ID); err == nil && id.Version() == 7 {
		times = append(times, time.Unix(id.Time().UnixTime()))
	}
	// A UUID can hold a time so far ahead that a query could not express it.
	return slices.DeleteFunc(times, func(at time.Time) bool { return time.Until(at) > time.Hour })
}

func (t *tracer) add(e *entry) {
	t.identifier.identify(e)
	if as := t.withQueriedID(e); as != nil {
		e.take(as)
	}
	e.tenant, e.id = t.query.Tenant, t.query.ID
	t.entries = append(t.entries, e)
	t.known[identity(e.Position, e.failedContent())] = e
}

// withQueriedID returns the entry's first document that has the ID, or nil.
func (t *tracer) withQueriedID(e *entry) *rules.Alias {
	for as := range e.documents {
		if as.Document.ID == t.query.ID {
			return as
		}
	}
	return nil
}

// idRules tell a broker where else than in i to look for the ID.
func (t *tracer) idRules() (all []model.IDRule) {
	known := rules.IDRules(t.config.Routes, t.identifier.History)
	if len(known) > model.MaxIDRules {
		t.trail.Notes = append(t.trail.Notes, fmt.Sprintf("the journals are searched by only %d of the %d read rules that give IDs", model.MaxIDRules, len(known)))
	}
	for _, rule := range known[:min(len(known), model.MaxIDRules)] {
		all = append(all, model.IDRule{Match: rule.Match, Rule: rule.Reading().Rule})
	}
	return all
}

// gather groups the copies by their keys.
func (t *tracer) gather() {
	furthestFirst := []State{Stored, Duplicate, InInbox, Waiting, Failed, Dismissed, Unknown, Missing, Discarded, Purged, PossiblyRemoved, Removed, Unrouted}
	slices.SortStableFunc(t.entries, func(a, b *entry) int {
		// The records of one round of a broker have one time.
		return cmp.Or(a.ReceivedAt.Compare(b.ReceivedAt), cmp.Compare(a.Source.Offset, b.Source.Offset))
	})
	places := map[store.Key]int{}
	for _, e := range t.entries {
		if _, known := places[e.group]; !known {
			places[e.group] = len(t.trail.Messages)
			t.trail.Messages = append(t.trail.Messages, Message{State: e.state, CreatedAt: e.createdAt, StoredAt: t.storedAt[e.group]})
		}
		m := &t.trail.Messages[places[e.group]]
		if slices.Index(furthestFirst, e.state) < slices.Index(furthestFirst, m.State) {
			m.State, m.CreatedAt = e.state, e.createdAt
		}
		m.Copies = append(m.Copies, e.describe())
		if m.State == Duplicate {
			m.State = Stored
		}
	}
}
