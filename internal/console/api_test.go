package console

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/brokertest"
)

const hostile = `<b>"'&%zz;$where` + "\u202e"

func TestBadFiltersAreNamed(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", nil)
	for path, name := range map[string]string{
		"drops?qos=3": "qos", "drops?limit=0": "limit", "drops?limit=501": "limit", "drops?offset=-1": "offset", "drops?limit=1&limit=2": "limit",
		"drops/summary?reason=lost": "reason", "drops/top": "by", "drops/top?by=topic&sort=up": "sort", "drops/top?by=topic&order=up": "order",
		"sessions?tenant=acme": "tenant", "messages?topic=a/%23/b": "topic", "messages?id=x": "id", "messages?since=soon": "since",
		"messages?since=1h&until=2h": "since", "failed?reason=lost": "reason", "failed?entry=zz": "entry", "trace?id=7": "tenant", "trace?tenant=1": "id",
	} {
		r.admin.get(path).is(400, "the filter "+name)
	}
	r.admin.get("drops?topic=100%").is(400, "percent-encode")
	r.admin.post("failed/retry?raeson=bad_id", nil).is(400, "raeson")
	r.admin.post("failed/retry", object{"reason": "bad_id"}).is(400, "into the URL")
	r.admin.post("failed/retry?entry=", nil).is(400, "the filter entry")
	r.admin.post("audit", object{"since": "soon"}).is(400, "since")
	r.admin.post("seek", object{"channel": strings.Repeat("x", maxBodyBytes)}).is(400, "too large")
}

func TestCredentialsNeverShowASecret(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", nil)
	password := r.admin.post("credentials/add", object{"userName": "ann", "tenant": "system", "role": "viewer", "expires": "2100-01-31"}).is(200).field("password")
	r.admin.post("credentials/change", object{"userName": "ann", "role": "admin"}).has("password", "<nil>")
	r.stranger().basic("ann", password).get("session").has("role", "admin")
	r.addUser("meter", "01", "device")
	listed := r.admin.get("credentials").has("items.tenant", "1 system").has("items.expires", "<nil> 2100-01-31T00:00:00Z").has("items.secret", "<nil> <nil>")
	r.admin.get("credentials?search=AN&tenant=system").has("items.userName", "ann")
	if all := listed.body + r.logs() + r.brokers["a"].Logs(); strings.Contains(all, password) || strings.Contains(all, "pw-meter") {
		t.Errorf("a password is in %s", all)
	}
	r.admin.post("credentials/add", object{"userName": "ann", "tenant": "1"}).is(409, "taken")
	for field, value := range map[string]string{"role": "chief", "tenant": "acme", "kind": "basic", "expires": "2001-01-01", "type": "robot", "name": "a/#"} {
		r.admin.post("credentials/change", object{"userName": "meter", field: value}).is(400)
	}
	r.admin.post("credentials/remove", object{"userName": "meter"}).is(200)
	r.admin.post("credentials/remove", object{"userName": "meter"}).is(404)
	r.admin.get("credentials").has("items.userName", "ann")
}

func TestRetryTakesThePresentRoutes(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", nil)
	var failures []store.Failure
	for i, reason := range []store.Reason{store.ReasonMissingID, store.ReasonBadPayload} {
		entry := store.Failure{Reason: reason, Attempts: 1}
		entry.Position[0], entry.Route, entry.Topic = byte(i+1), "telemetry", fmt.Sprint("1/one/telemetry/", i)
		entry.Payload = []byte("\xa1\x61n\x1b\x00\x20\x00\x00\x00\x00\x00\x01") // {"n": 2^53 + 1}
		failures = append(failures, entry)
	}
	if err := r.Store.AddFailures(t.Context(), failures); err != nil {
		t.Fatal(err)
	}
	r.admin.get("failed?reason=bad_payload").has("items.document.topic", "1/one/telemetry/1")
	overlay := filepath.Join(string(r.Dir), "overlay.yaml")
	writeFile(t, overlay, "routes: {telemetry: {policy: lax}}")
	r.admin.post("failed/retry", nil).is(409, "config check")
	writeFile(t, overlay, "routes: {telemetry: {policy: lenient}}")
	r.admin.post("failed/retry?reason=missing_id", nil).has("stored", "1").has("failed", "0")
	r.admin.get("failed").has("items.document.reason", "bad_payload")
	r.admin.get("messages?topic=1/%2B/telemetry/%23").has("items.readable", `{"n":9007199254740993}`)
}

func TestLargePayloadIsCut(t *testing.T) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = fmt.Fprintf(packer, `{"ab":"%s"}`, strings.Repeat("é", 1<<20))
	_ = packer.Close()
	if start, s := show(packed.Bytes()); !s.Cut || len(start) != packed.Len() || len(s.Readable) != maxShownBytes-1 {
		t.Errorf("gzip: cut %t, %d bytes, %d readable", s.Cut, len(start), len(s.Readable))
	}
	if start, s := show(make([]byte, 1<<20)); !s.Cut || len(start) != maxShownBytes || s.PayloadBytes != 1<<20 || s.Readable != "" || s.Unreadable == "" {
		t.Errorf("zeros: %d bytes, %+v", len(start), s)
	}
}

func TestDatabaseDown(t *testing.T) {
	t.Parallel()
	r := newRig(t, commandsOn+`store: {url: "mongodb://u:hunter2@`+brokertest.FreeAddress(t)+`/holdfast?serverSelectionTimeoutMS=100"}`, nil)
	r.publish(r.device("a", "one", "one"), "2/other")
	r.admin.get("drops").has("drops", "1")
	for _, answer := range []reply{
		r.admin.get("status").has("store.state", "down").has("brokers.state", "up up"),
		r.admin.get("messages").is(503, "the database did not answer"),
		r.admin.post("failed/retry", nil).is(503, "can be repeated"),
		r.admin.get("devices").is(503, "the database did not answer"),
		r.admin.post("commands/send", commandWith(nil)).is(503, "safe to repeat"),
	} {
		if strings.Contains(answer.body, "hunter2") {
			t.Errorf("%s shows the database's password", answer.asked)
		}
	}
}
