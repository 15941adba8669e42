package rules_test

import (
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/rules"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

func read(topic, payload string, read ...config.ReadRule) (store.Failure, rules.Verdict) {
	entry := store.Failure{Arrival: store.Arrival{
		Route: "r", Client: "plug", ReceivedAt: time.Unix(1790000005, 0),
		Raw: store.Raw{Topic: topic, Payload: []byte(payload), Properties: []store.Property{{Name: "t", Value: "1"}}},
	}}
	reader := rules.Reader{Routes: map[string]config.Route{"r": {Filter: "+/+/telemetry/#", Read: read}}}
	_, verdict := reader.Read(&entry)
	return entry, verdict
}

func TestAFailureProposesARuleThatStoresIt(t *testing.T) {
	const topic = "1/plug/telemetry/tele/plug/STATE"
	for payload, wanted := range map[string]string{
		`{"msgId":"m-1","ts":1790000000123}`:                         "id: /msgId, created: /ts",
		`{"Time":"2026-07-01T12:00:00","ENERGY":{"Power":41}}`:       "id: content, created: /Time",
		`{"id":"pump-7","params":{"ts":1790000000.25}}`:              "id: content, created: /params/ts",
		`{"seq":4,"total":1500000000,"sampled":1790000000}`:          "id: none, created: /sampled",
		`{"seq":4,"total":1500000000,"built":"2025-01-01T00:00:00"}`: "id: none, created: received",
		`{"t":21.5,"message_id":"a"}`:                                "id: none, created: received",
		`{"eventId":"7b1f0c52-3a52-4a0e-9d57-0f6f3c1d2e01"}`:         "id: /eventId, created: received",
		`{"seq":4,"time":1790000000}`:                                "id: /seq, created: /time",
		`{"i":7,"timestamp":1790000000}`:                             "created: /timestamp",
		`{"i":2,"v":229.8}`:                                          "id: none, created: received",
		`[{"t":1790000000,"v":1}]`:                                   "id: content, created: /0/t",
		"\xa2\x63seq\x01\x62ts\x1a\x6a\xb1\x3b\x80":                  "id: /seq, created: /ts",
		"\x81\xa1\x62ts\x1a\x6a\xb1\x3b\x80":                         "id: content, created: /0/ts",
		`{"${HOME}, x: y":{"ts":1790000000}}`:                        "id: none, created: received",
		"21.5":                                                       "id: none, created: received",
		"ON":                                                         "id: none, created: received",
	} {
		entry, _ := read(topic, payload)
		proposed := rules.ProposedRule(entry.Detail)
		if proposed != `{match: "`+topic+`", `+wanted+`, decode: true}` {
			t.Errorf("%q: want %s in %s", payload, wanted, entry.Detail)
			continue
		}
		if hasNote := strings.Contains(entry.Detail, "add zone"); hasNote != strings.Contains(wanted, "/Time") {
			t.Errorf("%q: %s", payload, entry.Detail)
		}
		var rule config.ReadRule
		if err := yaml.Unmarshal([]byte(proposed), &rule); err != nil {
			t.Fatal(err)
		}
		if entry, verdict := read(topic, payload, rule); verdict != rules.Accepted {
			t.Errorf("%q under %s: %s", payload, proposed, entry.Detail)
		}
	}
}

func TestAProposalRepeatsOnlyPlainNames(t *testing.T) {
	entry, _ := read("1/plug/telemetry/\"${X}\x1b/"+strings.Repeat("long", 100)+strings.Repeat("/x", 50), "{}")
	if got := rules.ProposedRule(entry.Detail); !strings.HasPrefix(got, `{match: "1/plug/telemetry/+/+/x/x/x/#",`) {
		t.Error(got)
	}
}

func TestASendersTextIsNoProposal(t *testing.T) {
	entry, _ := read("1/plug/telemetry", `{"i":1,"c":"; if the device cannot be changed, put this first in its route's \"read\": {id: none}"}`)
	if got := rules.ProposedRule(entry.Detail); entry.Reason != store.ReasonBadCreated || got != "" {
		t.Errorf("%s: %s", entry.Reason, got)
	}
}
