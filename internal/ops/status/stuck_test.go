package status

import (
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
)

func TestAStuckClientIsNamedWithItsCure(t *testing.T) {
	f := wellFacts()
	f.brokers[0].Value.MoreStuck = 4
	f.brokers[0].Value.Stuck = []model.StuckClient{
		{Tenant: "1", Name: "plug", ClientID: "x\n", Role: "device", Reason: ledger.PacketTooLarge, CouldRecord: true},
		{ClientID: "guest", Role: "anonymous", Reason: ledger.NotAuthorized},
	}
	warnings := f.judge().Warnings
	for i, parts := range [][]string{
		{`plug of tenant 1 (client "x\n")`, "raise limits.max_packet_size", `"on_refusal: record" in roles.device`},
		{`the client "guest"`, "roles.anonymous.publish"},
		{"4 more clients"},
	} {
		for _, part := range parts {
			if len(warnings) != 3 || !strings.Contains(warnings[i], part) {
				t.Fatalf("want %q in warning %d of %q", part, i, warnings)
			}
		}
	}
	if strings.Contains(warnings[1], "on_refusal") {
		t.Errorf("a cure that would not help: %s", warnings[1])
	}
}
