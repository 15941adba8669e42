//go:build long

package console

import (
	"strings"

	"github.com/eclipse/paho.golang/paho"

	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

func (f fixture) messages() {
	f.open("/messages", `"celsius":63.5`, tracedID)
	f.inspect("messages")
	f.press("Details", markup)
	f.sees(`"counter": 9007199254740993`, "<script>window.executed=1</script>", "    {},\n    "+`"a\\\",\":"`, "2026-09-21 14:13:20 UTC")
	f.inspect("messages-details")

	f.open("/failed", "Bad ID", "telemetry/raw")
	f.inspect("failed")
	f.press("Details", "telemetry/raw")
	f.sees("It cannot be decoded", "1b 5b 32 4a")
	f.inspect("failed-details")
	f.press("Retry…", "")
	f.press("Retry", "")
	f.sees("0 stored, 0 already stored, 1 failed again")
	f.press("Done", "")
	f.press("Retry all…", "")
	f.press("Retry", "")
	f.sees("2 failed again")
}

func (f fixture) proposalAndDismissal() {
	meter := f.connect("a", "meter-1", "device", "meter-1")
	if _, err := meter.Publish(f.t.Context(), &paho.Publish{Topic: "1/meter-1/telemetry/kwh", QoS: 1, Payload: []byte(`{"msgId":"a1","ts":1790000000}`)}); err != nil {
		f.t.Fatal(err)
	}
	testenv.Eventually(f.t, "the reading to fail", func() bool { return strings.Contains(string(f.Run("failed")), "telemetry/kwh") })
	f.open("/failed", "telemetry/kwh")
	f.press("Details", "telemetry/kwh")
	f.sees("a read rule tells Holdfast", `- {match: "1/meter-1/telemetry/kwh", id: /msgId, created: /ts`)
	f.inspect("failed-proposal")
	f.press("Dismiss…", "")
	f.press("Dismiss", "")
	f.sees("1 dismissed")
	f.press("Done", "")
	if listed := string(f.Run("failed", "--dismissed")); !strings.Contains(listed, "(link)") || !strings.Contains(listed, "telemetry/kwh") {
		f.t.Errorf("the dismissals are %s", listed)
	}
}
