package console

import (
	"context"
	"log/slog"
	"path/filepath"
	"testing"

	"github.com/holdfast-mqtt/holdfast/ingest"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

// lose has ingest take a record of broker a to another database than the console's.
func (r *rig) lose(t *testing.T) {
	r.publish(r.device("a", "one", hostile), "1/one/telemetry")
	worker := must(ingest.New(ingest.Options{
		Name: "1", Routes: r.Config.Routes, Store: storetest.New(t, "sqlite"), Logger: slog.New(slog.DiscardHandler),
		Brokers: []ingest.Broker{{Name: "a", URL: r.brokers["a"].URL(), TLS: r.authority.Ingest(t)}},
	}))
	defer storetest.Start(t, worker.Run)()
	testenv.Eventually(t, "the route to drain", func() bool { return r.brokers["a"].Status().Routes[0].Backlog == 0 })
}

func (r *rig) endOfAudit() reply {
	testenv.Eventually(r.t, "the audit", func() bool { return r.admin.get("audit").field("running") == "false" })
	return r.admin.get("audit")
}

func TestAnUnbalancedAuditAndThePresentRules(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", nil)
	r.lose(t)
	r.admin.post("audit", nil).is(200)
	r.endOfAudit().has("report.balanced", "false").has("missing.clientId", hostile).has("missing.route", "telemetry")
	r.admin.post("audit", object{"route": "x"}).is(400, "choose from [telemetry]")
	r.admin.post("audit", object{"broker": "c"}).is(400, "choose from [a, b]")
	r.admin.post("audit", object{"since": "2199-01-01"}).is(400, "in the future")
	r.admin.get("audit").has("report.total.missing", "1")
	r.admin.get("trace?tenant=1&id=7").has("messages.state", "missing")

	// The brokers still run with the old routes.
	overlay := filepath.Join(string(r.Dir), "overlay.yaml")
	writeFile(t, overlay, "routes: {telemetry: {filter: +/+/telemetry/flow}, heat: {filter: +/+/telemetry/heat}}\nstore: {keep: 480h}\ntenants: {'2': {keep: 720h}}")
	r.admin.post("audit", object{"route": "heat"}).is(200)
	r.endOfAudit().is(200, "broker a has no route heat")
	if rules := must(r.auditSources()).Config; rules.Store.Keep.Hours() != 480 || rules.Tenants["2"].Keep.Hours() != 720 {
		t.Errorf("the retention is %v, and the tenants are %v", rules.Store.Keep, rules.Tenants)
	}
	writeFile(t, overlay, "routes: {telemetry: {policy: lax}}")
	r.admin.get("trace?tenant=1&id=7").is(409, "config check")
}

// heldStore keeps an audit at its first question until it is stopped.
type heldStore struct{ Store }

func (s heldStore) CheckFitness(ctx context.Context) error {
	<-ctx.Done()
	return s.Store.CheckFitness(ctx)
}

func TestOneAuditRunsUntilItIsStopped(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", nil)
	r.Store = heldStore{r.Store}
	for range 2 {
		r.admin.post("audit", object{"broker": "a"}).has("running", "true")
		r.admin.post("audit", nil).is(409, "running already")
		r.admin.post("audit/stop", nil).is(200)
		r.endOfAudit().has("error", "the audit was stopped").has("asked.broker", "a").has("report", "<nil>")
	}
}
