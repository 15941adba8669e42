package dedupe

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
)

var (
	noRule     = config.Route{Filter: "#"}
	eachIsNew  = ruled(config.ReadRule{ID: "none", Created: "received"})
	byPointers = ruled(config.ReadRule{ID: "/msgId", Created: "/ts"})
	byContent  = ruled(config.ReadRule{ID: "content", Created: "/ts"})
)

func ruled(rule config.ReadRule) config.Route {
	rule.Match = "#"
	return config.Route{Filter: "#", Read: config.ReadRules{rule}}
}

// arriving returns a batch of tenant 1 as a broker's log delivers it, from an offset on, and as having arrived now.
func arriving(log string, offset int, topic string, payloads ...string) store.Batch {
	time.Sleep(2 * time.Millisecond) // an arrival is told from a change of the rules by its time
	defer time.Sleep(2 * time.Millisecond)
	var raws []store.Raw
	for i, payload := range payloads {
		raws = append(raws, message(topic, payload, "t", "1", "_j", strings.Repeat(log, 16), "_o", strconv.Itoa(offset+i), "_c", "plug", "_r", fmt.Sprint(time.Now().UnixNano())))
	}
	return storetest.Batch(raws...)
}

// unpaused is a store whose rules change without the pause, for tests that have one writer at a time.
type unpaused struct{ store.Store }

func (s unpaused) RecentRules(ctx context.Context) (store.RuleView, error) {
	view, err := s.CurrentRules(ctx)
	history := view.History
	view.History = nil
	for _, set := range history {
		view.History = append(view.History, store.RuleSet{Filter: set.Filter, Rules: set.Rules, Since: set.Since})
	}
	return view, err
}

// under puts a route's rules in force, and returns a function that has a worker with them take batches.
func under(t *testing.T, db *database, route config.Route) func(...store.Batch) {
	t.Helper()
	w, log := newWorker(t, unpaused{db}, route)
	storetest.Must(t, w.routes.save(t.Context()))
	return func(batches ...store.Batch) {
		t.Helper()
		for _, batch := range batches {
			batch.ID = store.NewBatchID()
			db.Add(batch)
			if !w.processNext(t.Context()) || w.Health() != nil || db.Status().Inbox.Batches > 0 {
				t.Fatalf("the batch was not processed: %s", log)
			}
		}
	}
}

func TestEveryStockPayloadGivesItsResult(t *testing.T) {
	type sample struct {
		Name     string
		Read     config.ReadRule
		Payloads []string
		Want     struct {
			Stored       int
			Failed       store.Reason
			CreatedNanos int64 `json:",string"`
			Body         map[string]any
		}
	}
	data, err := os.ReadFile("../envelope/testdata/stock-payloads.jsonl")
	storetest.Must(t, err)
	var samples []sample
	route := config.Route{Filter: "1/#"}
	for line := range bytes.Lines(data) {
		var s sample
		storetest.Must(t, json.Unmarshal(line, &s))
		s.Read.Match, s.Read.Decode = "1/"+s.Name, true
		samples, route.Read = append(samples, s), append(route.Read, s.Read)
	}
	storetest.Each(t, func(t *testing.T, db *database) {
		take := under(t, db, route)
		for i, s := range samples {
			batches := []store.Batch{arriving("a", 10*i, s.Read.Match, s.Payloads...), arriving("b", 10*i, s.Read.Match, s.Payloads...)}
			take(append(batches, batches...)...) // and a replay of each
			query := store.Query{Topic: s.Read.Match}
			messages, failures := db.Stored(query), db.Failures(store.FailedQuery{Query: query})
			want(t, s.Name+": stored", len(messages), s.Want.Stored)
			want(t, s.Name+": has failed", len(failures) > 0, s.Want.Failed != "")
			for _, f := range failures {
				want(t, s.Name+": reason", f.Reason, s.Want.Failed)
			}
			for _, m := range slices.DeleteFunc(messages, func(m store.Message) bool { return string(m.Payload) != s.Payloads[0] }) {
				if s.Want.CreatedNanos == 0 && m.ID == "" {
					want(t, s.Name+": dated by its arrival", m.CreatedAt(), m.ReceivedAt)
				} else if s.Want.CreatedNanos != 0 {
					want(t, s.Name+": created", m.CreatedNanos, s.Want.CreatedNanos)
				}
				for path, value := range s.Want.Body {
					want(t, s.Name+": "+path, valueAt(t, m.Body, path), value)
				}
			}
		}
	})
}

func valueAt(t *testing.T, body []byte, path string) (value any) {
	storetest.Must(t, json.Unmarshal(body, &value))
	for step := range strings.SplitSeq(path, ".") {
		if index, err := strconv.Atoi(step); err == nil {
			value = value.([]any)[index]
		} else {
			value = value.(map[string]any)[step]
		}
	}
	return value
}

func TestWhatMakesTwoMessagesOne(t *testing.T) {
	const uuid = `"7b1f0c52-3a52-4a0e-9d57-0f6f3c1d2e01"`
	timeless := ruled(config.ReadRule{ID: "/msgId", Created: "received"})
	for name, c := range map[string]struct {
		route             config.Route
		first, second     string
		onAnotherTopic    bool
		stored, conflicts int64
	}{
		"text keeps its case":        {byPointers, `{"msgId":"a","ts":1790000000}`, `{"msgId":"A","ts":1790000000}`, false, 2, 0},
		"text keeps its zeros":       {byPointers, `{"msgId":"07","ts":1790000000}`, `{"msgId":7,"ts":1790000000}`, false, 2, 0},
		"text on another topic":      {byPointers, `{"msgId":"a","ts":1790000000}`, `{"msgId":"a","ts":1790000000}`, true, 2, 0},
		"text with other content":    {byPointers, `{"msgId":"a","ts":1790000000}`, `{"msgId":"a","ts":1790000000,"v":1}`, false, 1, 1},
		"a UUID at another time":     {byPointers, `{"msgId":` + uuid + `,"ts":1790000000}`, `{"msgId":` + uuid + `,"ts":1790000001}`, false, 1, 1},
		"no time, the same bytes":    {timeless, `{"msgId":1,"v":1}`, packed(`{"msgId":1,"v":1}`, 1), false, 1, 0},
		"no time, other bytes":       {timeless, `{"msgId":1,"v":1}`, `{"msgId":1,"v":2}`, false, 2, 0},
		"no time, another topic":     {timeless, `{"msgId":1,"v":1}`, `{"msgId":1,"v":1}`, true, 2, 0},
		"no time, a UUID":            {timeless, `{"msgId":` + uuid + `}`, `{"msgId":` + uuid + `}`, false, 1, 0},
		"an unset clock, and an ID":  {byPointers, `{"msgId":1,"ts":9}`, `{"msgId":1,"ts":9}`, false, 1, 0},
		"an unset clock, two starts": {byPointers, `{"msgId":1,"ts":9,"v":1}`, `{"msgId":1,"ts":9,"v":2}`, false, 2, 0},
		"content through gzip":       {byContent, `{"ts":1790000000}`, packed(`{"ts":1790000000}`, 1), false, 1, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := storetest.New(t, "sqlite")
			topic := map[bool]string{false: "1/plug", true: "1/lamp"}
			under(t, db, c.route)(arriving("a", 0, topic[false], c.first), arriving("b", 0, topic[c.onAnotherTopic], c.second))
			db.WantCounts(store.Counts{Messages: c.stored, Failed: c.conflicts})
		})
	}
}

func TestTextIDsAreFoundByTheirKeys(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *database) {
		ids := []string{"a", "A", "007", "7", "-0", "$ne", "m-00017/b"}
		var payloads []string
		for _, id := range ids {
			payloads = append(payloads, fmt.Sprintf(`{"msgId":%q,"ts":1790000000}`, id))
		}
		under(t, db, byPointers)(arriving("a", 0, "1/plug", payloads...))
		for i, id := range ids {
			found := db.Stored(store.Query{Tenant: "1", ID: id})
			want(t, id, len(found) == 1 && string(found[0].Payload) == payloads[i], true)
		}
	})
}

func TestNoChangeOfRulesStoresAMessageAgain(t *testing.T) {
	choices := []config.Route{
		noRule, {Filter: "#", Policy: config.PolicyLenient}, eachIsNew, byPointers, byContent,
		ruled(config.ReadRule{ID: "/msgId", Created: "received"}), ruled(config.ReadRule{ID: "/msgId", Created: "/at", Zone: "Asia/Tokyo"}),
	}
	storetest.Each(t, func(t *testing.T, db *database) {
		random := rand.New(rand.NewPCG(14, 1))
		var journal []store.Batch
		for round := range 14 {
			take := under(t, db, choices[random.IntN(len(choices))])
			before := len(db.Stored(store.Query{}))
			take(journal...)
			want(t, fmt.Sprint("stored after the replay of round ", round), len(db.Stored(store.Query{})), before)

			reading := fmt.Sprintf(`{"i":%d,"c":1790000000,"msgId":"m%[1]d","ts":1790000001,"at":"2026-09-21T10:00:00"}`, round)
			journal = append(journal, arriving("a", 2*round, "1/plug", reading, reading))
			take(journal[round])
			if added := len(db.Stored(store.Query{})) - before; added == 0 {
				t.Fatalf("round %d stored nothing", round)
			}
		}
		want(t, "failed", reasons(db), map[store.Reason]int{})
	})
}

func TestAResendAfterAChangeOfRules(t *testing.T) {
	const reading = `{"msgId":"m1","ts":1790000000}`
	for name, c := range map[string]struct {
		then   config.Route
		stored int64
	}{
		"is a duplicate if the new rule knows copies": {byContent, 1},
		"is a reading of its own if it does not":      {eachIsNew, 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := storetest.New(t, "sqlite")
			under(t, db, byPointers)(arriving("a", 0, "1/plug", reading))
			take := under(t, db, c.then)
			take(arriving("b", 0, "1/plug", reading))
			db.WantCounts(store.Counts{Messages: c.stored})
		})
	}
}

func TestALateResendIsFoundByItsTimeUnderTheOldRule(t *testing.T) {
	t.Parallel()
	db := storetest.New(t, "sqlite")
	const reading = `{"msgId":"m1","ts":1790000000}`
	under(t, db, byPointers)(arriving("a", 0, "1/plug", reading))
	take := under(t, db, ruled(config.ReadRule{ID: "/msgId", Created: "received"}))
	late := arriving("b", 0, "1/plug", reading)
	late.Messages[0].Properties[4].Value = fmt.Sprint(time.Now().Add(48 * time.Hour).UnixNano())
	take(late)
	db.WantCounts(store.Counts{Messages: 1})
}

func TestTheBacklogOfARenamedRouteGetsTheNewRule(t *testing.T) {
	t.Parallel()
	db := storetest.New(t, "sqlite")
	under(t, db, eachIsNew)
	w, _ := newWorker(t, unpaused{db}, noRule)
	w.SetRoutes(map[string]config.Route{"renamed": byPointers})
	storetest.Must(t, w.routes.save(t.Context()))
	db.Add(arriving("a", 0, "1/plug", `{"msgId":"m1","ts":1790000000}`))
	w.processNext(t.Context())
	want(t, "stored under the new rule", len(db.Stored(store.Query{ID: "m1"})), 1)
}

func TestAMessageWhoseRouteHasMovedOnKeepsItsRule(t *testing.T) {
	t.Parallel()
	db := storetest.New(t, "sqlite")
	under(t, db, byPointers)
	under(t, db, config.Route{Filter: "2/#"})(arriving("a", 0, "1/plug", `{"msgId":"m1","ts":1790000000}`))
	want(t, "ID", db.Stored(store.Query{})[0].ID, "m1")
}

// heldInserts is a store whose first insert waits for a signal, as in a process that freezes there.
type heldInserts struct {
	store.Store
	once             sync.Once
	reached, proceed chan struct{}
}

func (s *heldInserts) Insert(ctx context.Context, messages []store.Message) ([]store.Outcome, error) {
	s.once.Do(func() {
		close(s.reached)
		<-s.proceed
	})
	return s.Store.Insert(ctx, messages)
}

func TestTwoWritersWithOtherRulesStoreAMessageOnce(t *testing.T) {
	// The quick writer ends within the pause, so the other finds its document. The frozen one outlasts the pause.
	for _, frozen := range []bool{false, true} {
		t.Run(fmt.Sprint("frozen: ", frozen), func(t *testing.T) {
			storetest.Each(t, func(t *testing.T, db *database) {
				batch := arriving("a", 0, "1/plug", `{"msgId":"m1","ts":1790000000}`)
				arrivals := []store.Arrival{batch.Arrival(0)}
				held := &heldInserts{Store: db, reached: make(chan struct{}), proceed: make(chan struct{})}
				var writers sync.WaitGroup
				var firstErr error
				writers.Go(func() { firstErr = Replay(t.Context(), held, routes(byPointers), arrivals) })
				<-held.reached
				other := &countedInserts{Store: storetest.Open(t, db.URL)}
				if !frozen {
					other.onChange = func() { time.AfterFunc(store.RulesPause/10, func() { close(held.proceed) }) }
				}
				storetest.Must(t, Replay(t.Context(), other, routes(byContent), arrivals))
				if frozen {
					close(held.proceed)
				}
				writers.Wait()
				storetest.Must(t, firstErr)
				db.WantCounts(store.Counts{Messages: 1})
				want(t, "the second writer has inserted", other.inserts > 0, frozen)
			})
		})
	}
}

type countedInserts struct {
	store.Store
	inserts  int
	onChange func()
}

func (s *countedInserts) Insert(ctx context.Context, messages []store.Message) ([]store.Outcome, error) {
	s.inserts++
	return s.Store.Insert(ctx, messages)
}

func (s *countedInserts) PutRulesInForce(ctx context.Context, routes ...config.Route) error {
	if s.onChange != nil {
		defer s.onChange()
	}
	return s.Store.PutRulesInForce(ctx, routes...)
}

func TestABatchThatWasReadByTheOldRulesIsNotWritten(t *testing.T) {
	t.Parallel()
	db := storetest.New(t, "sqlite")
	under(t, db, byPointers)
	batch := arriving("a", 0, "1/plug", `{"msgId":"m1","ts":1790000000}`)
	set := newWorkset(1)
	set.add(batch.Arrival(0))
	d := deduplicator{store: unpaused{db}}
	err := d.decide(t.Context(), set, routes(byPointers), func() error { return db.PutRulesInForce(t.Context(), byContent) })
	want(t, "error", err, errRulesChanged)
	db.WantCounts(store.Counts{})
}

func TestARetryUnderANewRuleKeepsTheSenderAndTheArrival(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *database) {
		batch := arriving("a", 0, "1/plug", "21.5")
		under(t, db, noRule)(batch)
		// The route of the old name has other topics by now.
		renamed := map[string]config.Route{storetest.Route: {Filter: "2/#"}, "new": {Filter: "1/#", Read: eachIsNew.Read}}
		retried, err := Retry(t.Context(), db, renamed, store.FailedQuery{})
		storetest.Must(t, err)
		want(t, "retried", retried, Retried{Stored: 1})
		m, arrived := db.Stored(store.Query{})[0], batch.Arrival(0).ReceivedAt.Truncate(time.Millisecond)
		want(t, "document", []any{m.Client, m.ReceivedAt, m.CreatedAt()}, []any{"plug", arrived, arrived})
		under(t, db, noRule)(batch)
		db.WantCounts(store.Counts{Messages: 1})
	})
}

func TestCopiesWithAnUnreadableTimeAreOneMessage(t *testing.T) {
	const reading = `{"i":3,"c":"25/12/2026 10:03"}`
	storetest.Each(t, func(t *testing.T, db *database) {
		process(t, db, strict, arriving("a", 0, "1/meter", reading, reading, `{"i":3,"c":"26/12/2026 10:03"}`))
		retried, err := Retry(t.Context(), db, routes(lenient), store.FailedQuery{})
		storetest.Must(t, err)
		want(t, "retried", retried, Retried{Stored: 2, Duplicates: 1})

		// The first release gave such a message the key of its position.
		old := arriving("b", 0, "1/old", reading)
		document := new(Inspector).Document(old.Arrival(0))
		document.Key = store.KeyOf(&document, old.Arrival(0).Position)
		db.Put(document)
		process(t, db, lenient, old)
		db.WantCounts(store.Counts{Messages: 3})
	})
}

func TestAddBodies(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *database) {
		route := config.Route{Filter: "1/#", Read: config.ReadRules{{Match: "1/plug", ID: "none", Created: "received"}, {Match: "1/raw", ID: "none", Created: "received"}}}
		many := slices.Repeat([]string{"21.5"}, bodiesAtOnce+1)
		under(t, db, route)(arriving("a", 0, "1/plug", append(many, "", packed("ON", 1), "\xff\xff")...), arriving("b", 0, "1/raw", "1"), arriving("c", 0, "1/pump", `{"i":1,"c":5}`))
		before := db.Stored(store.Query{})

		route.Decode, route.Read[0].Decode = true, true
		calls := 0
		decoded, err := AddBodies(t.Context(), db, routes(route), store.Query{}, func(Decoded) { calls++ })
		storetest.Must(t, err)
		want(t, "decoded", decoded, Decoded{Seen: len(before), Added: len(many) + 3, Omitted: 1})
		want(t, "calls", calls, len(before))
		bodies := map[string]string{}
		after := db.Stored(store.Query{})
		for i, m := range after {
			bodies[string(m.Payload)] = string(m.Body) + m.BodyOmitted
			after[i].Body, after[i].BodyOmitted = nil, ""
		}
		want(t, "all else", after, before)
		want(t, "bodies", bodies, map[string]string{
			"21.5": `{"value":21.5}`, "": `{"value":""}`, packed("ON", 1): `{"value":"ON"}`, "\xff\xff": "the payload is neither JSON, CBOR nor text",
			"1": "", `{"i":1,"c":5}`: `{"i":1,"c":5}`,
		})
		decoded, err = AddBodies(t.Context(), db, routes(route), store.Query{}, func(Decoded) {})
		storetest.Must(t, err)
		want(t, "repeated", decoded, Decoded{Seen: len(before), Omitted: 1})
	})
}
