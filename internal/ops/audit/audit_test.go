package audit

import (
	"bytes"
	"compress/gzip"
	"errors"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker"
	"github.com/holdfast-mqtt/holdfast/dedupe"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
)

func packed(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

func TestBooksBalanceAtEveryStage(t *testing.T) {
	onEachStore(t, func(t *testing.T, p *plant) {
		p.wantSums("with no records", Sums{})
		p.publish(p.a, good(1), good(2), message(`{"i":7,"c":1790000000}`), message(`{"i":7,"c":1790000001}`),
			message(`{"c":1790000000}`), message(`{"i":8}`))
		p.wantSums("in the broker", Sums{Waiting: 6})
		p.ingest()
		p.wantSums("in the inbox", Sums{Waiting: 6, InInbox: 6})
		p.dedupe()
		p.wantSums("processed", Sums{Stored: 4, Failed: 2})

		p.publish(p.b, message(packed(`{"c":1790000000}`), "i="+storetest.ID(1)), message(`{"c":5}`, "i="+storetest.ID(2)))
		p.wantSums("with a copy and a conflict on their way", Sums{Stored: 4, Failed: 2, Duplicates: 1, Waiting: 1})
		p.drain()
		settled := Sums{Stored: 4, Failed: 3, Duplicates: 1}
		p.wantSums("with a copy and a conflict", settled)
		report, _ := p.audit(Options{})
		want(t, "the books", report.Books, []Book{
			{"a", "telemetry", "telemetry", 0, 6, Sums{Records: 6, Stored: 4, Failed: 2}},
			{"b", "telemetry", "telemetry", 0, 2, Sums{Records: 2, Duplicates: 1, Failed: 1}},
		})

		p.seek(p.a, "floor")
		p.seek(p.b, "floor")
		p.wantSums("before a replay", settled)
		p.drain()
		p.wantSums("after a replay", settled)

		p.setPolicy(config.PolicyLenient)
		p.wantSums("with another policy", settled)
		_, err := dedupe.Retry(t.Context(), p.db, p.Config.Routes, store.FailedQuery{})
		storetest.Must(t, err)
		p.wantSums("after failed retry", Sums{Stored: 6, Failed: 1, Duplicates: 1})
		p.setPolicy(config.PolicyStrict)
		p.wantSums("with the first policy again", Sums{Stored: 6, Failed: 1, Duplicates: 1})
	})
}

func TestWhatIsDeletedByHandIsNamed(t *testing.T) {
	onEachStore(t, func(t *testing.T, p *plant) {
		p.publish(p.a, good(1), good(2), good(3), message(`{"c":5}`, "i="+storetest.ID(3)))
		p.drain()
		p.publish(p.a, good(4))
		p.ingest()
		p.publish(p.a, good(5))
		p.deleteByHand("messages", storetest.ID(2))
		p.deleteByHand("failed", storetest.ID(3))
		missing := p.wantSums("after the deletions", Sums{Stored: 2, Waiting: 2, InInbox: 1, Missing: 2})
		first := missing[0]
		want(t, "the first", first, Copy{
			State: Missing, Detail: first.Detail, Tenant: "1", ID: storetest.ID(2), Topic: topic, Client: "pump", ClientID: "pump-7", ArrivedAt: first.ArrivedAt,
			Broker: "a", Channel: "telemetry", Route: "telemetry", Log: p.a.Status().Channels[0].Log, Offset: 1,
		})
		wantWords(t, missing[1].Detail, "other content")

		p.seek(p.a, "1")
		p.drain()
		p.wantSums("after the cure", Sums{Stored: 5, Failed: 1})
	})
}

func TestATenantsOwnCollection(t *testing.T) {
	onEachStore(t, func(t *testing.T, p *plant) {
		p.Config.Tenants = map[string]config.Tenant{"1": {Collection: "plant_one"}}
		p.publish(p.a, good(1), good(2))
		p.publish(p.a, on("2/pump/telemetry", good(2)))
		p.drain()
		p.deleteByHand("plant_one", storetest.ID(2))
		want(t, "whose is missing", p.wantSums("in two places", Sums{Stored: 2, Missing: 1})[0].Tenant, "1")
		want(t, "a trace", states(p.trace(storetest.ID(1))), "stored: a0 stored")
	})
}

func TestAnUnreadableBatchIsExplained(t *testing.T) {
	onEachStore(t, func(t *testing.T, p *plant) {
		p.publish(p.a, good(1))
		p.ingest()
		p.db.DamageInbox()
		report, missing := p.audit(Options{})
		want(t, "missing", len(missing), 1)
		wantWords(t, report.Notes, "cannot be read")
	})
}

func TestADiscardCountsUntilASeekBack(t *testing.T) {
	p := onSQLite(t)
	p.publish(p.a, good(1), good(2), good(3), good(4))
	p.seek(p.a, "3")
	p.wantSums("discarded", Sums{Discarded: 3, Waiting: 1})
	p.seek(p.a, "1")
	p.a.Restart(nil)
	p.wantSums("after a seek back", Sums{Discarded: 1, Waiting: 3})
	p.drain()
	p.deleteByHand("messages", storetest.ID(2))
	p.wantSums("with a loss where the discard was", Sums{Discarded: 1, Stored: 2, Missing: 1})
}

func TestSkippingAReplayExcusesNoLoss(t *testing.T) {
	p := onSQLite(t)
	p.publish(p.a, good(1))
	p.seek(p.a, "end")
	p.publish(p.a, good(2), good(3))
	p.drain()
	p.publish(p.a, good(4))
	p.deleteByHand("messages", storetest.ID(2))
	p.seek(p.a, "floor")
	p.seek(p.a, "end")
	p.wantSums("between two discards", Sums{Discarded: 2, Stored: 1, Missing: 1})
}

func TestARouteThatABrokerLacksIsAProblem(t *testing.T) {
	p := onSQLite(t)
	p.Config.Routes = map[string]config.Route{"telemetry": {Filter: "+/+/telemetry/flow"}, "heat": {Filter: "+/+/telemetry/heat"}}
	p.a.Restart(func(o *broker.Options) { o.Routes = p.Config.Routes })
	report, _ := p.audit(Options{})
	want(t, "problems", report.Problems, []string{`broker b has no route heat; give it this configuration, and run "holdfast reload"`})
	report, _ = p.audit(Options{Route: "telemetry"})
	want(t, "another route balances", report.Balanced, true)
}

func TestEachRecordGoesByTheFilterOfItsTime(t *testing.T) {
	p := onSQLite(t)
	const flow, heat = "+/+/telemetry/flow", "+/+/telemetry/heat"
	route := func(routes map[string]config.Route) {
		p.Config.Routes = routes
		p.a.Restart(func(o *broker.Options) { o.Routes = routes })
		p.b.Restart(func(o *broker.Options) { o.Routes = routes })
	}
	route(map[string]config.Route{"telemetry": {Filter: flow}})
	p.publish(p.a, good(1), on("1/pump/telemetry/heat", good(2)))
	route(map[string]config.Route{"telemetry": {Filter: heat}, "flow": {Filter: flow}})
	p.publish(p.a, good(3), good(4), on("1/pump/telemetry/heat", good(5)), on("1/pump/telemetry/other", good(6)))
	p.drain()
	p.wantSums("all routes", Sums{Stored: 4})
	report, _ := p.audit(Options{Route: "flow", Broker: "a"})
	want(t, "one route", report.Books, []Book{{"a", "flow", "telemetry", 0, 6, Sums{Records: 2, Stored: 2}}})
	want(t, "a record between routes", states(p.trace(storetest.ID(2))), "unrouted: a1 unrouted")
}

func TestLimits(t *testing.T) {
	p := onSQLite(t)
	p.publish(p.a, good(1), good(2))
	since := time.Now()
	p.publish(p.a, good(3))
	p.Config.Brokers["legacy"] = config.Broker{External: true}
	report, _ := p.audit(Options{Since: since})
	want(t, "since", report.Books[0], Book{"a", "telemetry", "telemetry", 2, 3, Sums{Records: 1, Waiting: 1}})
	wantWords(t, report.Notes, "legacy", "cannot be audited")

	for words, options := range map[string]Options{"choose from [a, b]": {Broker: "c"}, "choose from [telemetry]": {Route: "x"}, "another maker's": {Broker: "legacy"}} {
		_, err := Run(t.Context(), p.Sources, options)
		want(t, words, errors.As(err, new(QueryError)), true)
		wantWords(t, err, words)
	}
}

func TestAnAbsentBrokerOrStoreFailsTheAudit(t *testing.T) {
	p := onSQLite(t)
	p.publish(p.a, good(1))
	p.b.Stop()
	report, _ := p.audit(Options{})
	want(t, "balanced", report.Balanced, false)
	want(t, "the other broker's records", report.Total.Waiting, 1)
	wantWords(t, report.Err(), "broker b was not audited", "holdfast broker --name b")

	p.Store = storetest.Open(t, "sqlite:"+t.TempDir()+"/no/such.db")
	report, err := Run(t.Context(), p.Sources, Options{Broker: "a"})
	want(t, "balanced", report.Balanced, false)
	wantWords(t, err, "needs the store", "does not exist")
}
