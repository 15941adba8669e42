package audit

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/google/uuid"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
)

func (p *plant) trace(id string) Trail {
	p.t.Helper()
	return p.traceWith(Query{ID: id})
}

func (p *plant) traceWith(query Query) Trail {
	p.t.Helper()
	query.Tenant = "01"
	if query.Timeout == 0 {
		query.Timeout = time.Minute
	}
	query.grace = time.Minute
	trail, err := Trace(p.t.Context(), p.Sources, query)
	storetest.Must(p.t, err)
	return trail
}

// states gives each message's state, and then each copy's broker, offset and state.
func states(trail Trail) string {
	var messages []string
	for _, m := range trail.Messages {
		var copies []string
		for _, c := range m.Copies {
			copies = append(copies, strings.TrimSpace(fmt.Sprintf("%s%d %s %s", c.Broker, c.Offset, c.State, c.Reason)))
		}
		messages = append(messages, fmt.Sprintf("%s: %s", m.State, strings.Join(copies, ", ")))
	}
	return strings.Join(messages, "; ")
}

func TestTraceFollowsAMessage(t *testing.T) {
	onEachStore(t, func(t *testing.T, p *plant) {
		id := storetest.ID(0xab)
		spelled := "{" + strings.ToUpper(id) + "}"
		wantWords(t, p.trace(id).Err(), "no message "+id, "holdfast drops")
		before := time.Now()
		p.publish(p.a, on("2/pump/telemetry", good(0xab)))
		p.publish(p.a, good(1), message(`{"c":1790000000}`, "i="+strings.ReplaceAll(id, "-", "")))
		want(t, "in the broker", states(p.trace(spelled)), "waiting: a2 waiting")
		p.ingest()
		want(t, "in the inbox", states(p.trace(spelled)), "inbox: a2 inbox")
		p.dedupe()
		later := time.Now()
		p.publish(p.b, good(0xab), message(packed(`{"c":6,"i":"`+spelled+`"}`)))
		p.drain()

		const all = "stored: a2 stored, b0 duplicate, b1 failed id_conflict"
		trail := p.trace(spelled)
		want(t, "with copies", states(trail), all)
		want(t, "problems", trail.Problems, []string{})
		var printed strings.Builder
		storetest.Must(t, trail.Print(&printed))
		wantWords(t, printed.String(), "is stored, except for 1 of its 3 copies")
		m := trail.Messages[0]
		first := m.Copies[0]
		want(t, "the first copy", first, Copy{
			State: Stored, Tenant: "1", ID: id, Topic: topic, Client: "pump", ClientID: "pump-7", ArrivedAt: first.ArrivedAt,
			Broker: "a", Channel: "telemetry", Route: "telemetry", Log: p.a.Status().Channels[0].Log, Offset: 2,
		})
		if first.ArrivedAt.Before(before) || first.ArrivedAt.After(later) || m.StoredAt.IsZero() || m.CreatedAt.Unix() != 1790000000 {
			t.Errorf("wrong times in %+v", m)
		}
		want(t, "searched", trail.Searched[0], Search{"a", "telemetry", 0, 3, trail.Searched[0].Oldest, first.ArrivedAt})
		want(t, "until", states(p.traceWith(Query{ID: id, Until: later})), "stored: a2 stored")
		want(t, "since, which keeps the stored copy", states(p.traceWith(Query{ID: id, Since: later})), all)
		want(t, "since, too late", states(p.traceWith(Query{ID: id, Since: time.Now()})), "")

		p.deleteByHand("messages", storetest.ID(1))
		want(t, "deleted by hand", states(p.trace(storetest.ID(1))), "missing: a1 missing")

		p.publish(p.a, good(2))
		p.ingest()
		p.a.Stop()
		p.b.Stop()
		trail = p.trace(id)
		want(t, "without the brokers", states(trail), "stored: a2 stored, b1 failed id_conflict")
		wantWords(t, trail.Problems, "broker a was not searched", "broker b was not searched")
		want(t, "in the inbox, without the brokers", states(p.trace(storetest.ID(2))), "inbox: a3 inbox")
	})
}

func TestAnIntegerNamesSeveralMessages(t *testing.T) {
	p := onSQLite(t)
	p.publish(p.a, message(`{"i":-7,"c":1}`), message(`{"c":2}`, "i=-007"), message(`{"i":-7,"c":1}`), message(`{"i":-7}`),
		message(`{"i":-7,"c":3}`, "i=8"))
	p.drain()
	p.publish(p.a, message(`{"i":-7,"c":4}`))
	p.seek(p.a, "end")
	trail := p.trace("-7")
	want(t, "the messages", states(trail), "stored: a0 stored, a2 duplicate; stored: a1 stored; failed: a3 failed missing_created; discarded: a5 discarded")
}

func TestTraceWithoutTheStore(t *testing.T) {
	p := onSQLite(t)
	p.publish(p.a, good(1))
	p.drain()
	p.publish(p.b, good(1))
	p.Store = storetest.Open(t, "sqlite:"+t.TempDir()+"/no/such.db")
	trail := p.trace(storetest.ID(1))
	want(t, "the copies", states(trail), "waiting: a0 unknown, b0 waiting")
	wantWords(t, trail.Problems, "the store was not searched", "does not exist")
}

func TestAStalledBrokerLeavesAPartialTrail(t *testing.T) {
	p := onSQLite(t)
	p.publish(p.a, good(1))
	p.drain()
	p.b.Stop()
	stalled, err := net.Listen("tcp", p.Config.Brokers["b"].Admin)
	storetest.Must(t, err)
	defer func() { _ = stalled.Close() }()
	trail, err := Trace(t.Context(), p.Sources, Query{Tenant: "1", ID: storetest.ID(1), Timeout: 200 * time.Millisecond, grace: 100 * time.Millisecond})
	storetest.Must(t, err)
	want(t, "the copies", states(trail), "stored: a0 stored")
	wantWords(t, trail.Problems, "broker b was not searched to the end: it did not answer within 300ms")
}

func TestNotFoundSaysWhereAndWhen(t *testing.T) {
	p := onSQLite(t)
	since := time.Date(2020, 1, 2, 0, 0, 0, 0, time.UTC)
	for words, query := range map[string]Query{
		"at any time": {}, "since 2020-01-02": {Since: since}, "before 2020-01-02": {Until: since}, "until 2020-01-03": {Since: since, Until: since.AddDate(0, 0, 1)},
	} {
		query.ID = "7"
		wantWords(t, p.traceWith(query).Err(), words, "append channels and the store")
	}
}

func TestTraceOfAnotherMakersCopy(t *testing.T) {
	p := onSQLite(t)
	batch := storetest.Batch(storetest.Raw(1), storetest.Raw(2))
	batch.Broker, batch.External = "legacy", true
	p.db.Add(batch)
	want(t, "in the inbox", states(p.trace(storetest.ID(2))), "inbox: legacy0 inbox")
	p.dedupe()
	want(t, "stored", states(p.trace(storetest.ID(2))), "stored: legacy0 stored")
}

func TestAHurriedTraceLooksWhereTheIDPoints(t *testing.T) {
	p := onSQLite(t)
	// The ID's window of five minutes ends just after the message, and before more than one turn can search.
	id := uuid.Must(uuid.NewV7())
	p.publish(p.a, message(`{"c":1}`, "i=5"))
	p.publish(p.a, message(`{"c":1}`, "i="+id.String()))
	edge := time.Now()
	p.fill(p.a, 600, 60_000)
	s := search{journal: p.Fleet.Journals("a")[0], query: Query{Tenant: "1", ID: id.String()}}
	s.run(t.Context(), []time.Time{edge.Add(-5 * time.Minute)})
	want(t, "found with a hint", len(s.found), 1)

	tracer := newTracer(p.Sources, Query{Tenant: "1", ID: id.String(), Timeout: time.Minute})
	if hints := tracer.likelyTimes(t.Context()); len(hints) != 1 || hints[0].After(edge) || edge.Sub(hints[0]) > time.Hour {
		t.Errorf("the ID points to %v, and was made before %v", hints, edge)
	}

	trail := p.traceWith(Query{ID: "5", Timeout: time.Nanosecond})
	want(t, "found with no hint", states(trail), "")
	wantWords(t, trail.Problems, fmt.Sprintf("broker a has %d more records", trail.Searched[0].From), "--since")
	want(t, "the newest is searched", trail.Searched[0].Until, 602)
	want(t, "found by a period", states(p.traceWith(Query{ID: "5", Timeout: time.Nanosecond, Until: edge})), "waiting: a0 waiting")
	trail = p.trace("5")
	want(t, "found with time", states(trail), "waiting: a0 waiting")
	want(t, "the spans, joined", len(trail.Searched), 1)
}

func TestATrailIsBounded(t *testing.T) {
	p := onSQLite(t)
	p.publish(p.a, slices.Repeat([]*packets.Publish{good(1)}, maxCopies+5)...)
	trail := p.trace(storetest.ID(1))
	want(t, "copies", len(trail.Messages[0].Copies), maxCopies)
	want(t, "searched from", trail.Searched[0].From, 5)
	wantWords(t, trail.Problems, "ended at 200 copies")
}

func TestBadQueries(t *testing.T) {
	sources := Sources{Config: &config.Config{}, Store: storetest.New(t, "sqlite")}
	now := time.Now()
	for words, query := range map[string]Query{
		"the message ID": {Tenant: "1", ID: "x"}, "the tenant": {ID: "1"}, "since is not before": {Tenant: "1", ID: "1", Since: now, Until: now},
	} {
		_, err := Trace(t.Context(), sources, query)
		want(t, words, errors.As(err, new(QueryError)), true)
		wantWords(t, err, words)
	}
}

func TestStrangersTextStaysText(t *testing.T) {
	const hostile = "\x1b[2J\nx"
	var out strings.Builder
	trail := Trail{Problems: []string{hostile}, Messages: []Message{{State: Failed, Copies: []Copy{{Topic: hostile, Client: hostile, Reason: store.ReasonBadID, Detail: hostile}}}}}
	storetest.Must(t, trail.Print(&out))
	want(t, "escaped in "+out.String(), strings.Count(out.String(), `\x1b[2J\nx`), 4)
}
