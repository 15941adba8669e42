package console

import (
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

func TestDisconnectAndSeekAreLoggedWithTheirUser(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", nil)
	r.addUser("ann", "system", "admin")
	ann, first, second := r.stranger().basic("ann", "pw-ann"), r.device("a", "one", hostile), r.device("b", "two", "two")
	r.publish(first, "1/one/telemetry")
	r.publish(second, "1/two/telemetry")
	ann.get("sessions?limit=1").has("items.clientId", "two").has("more", "true")
	ann.post("sessions/disconnect", object{"tenant": "1"}).is(400, "clientId")
	ann.post("sessions/disconnect", object{"tenant": "2", "clientId": hostile}).is(404)
	ann.post("sessions/disconnect", object{"tenant": "1", "clientId": hostile}).has("items.broker", "a")
	<-first.Done()

	seek := object{"channel": "telemetry", "route": "telemetry", "to": "end", "broker": "b"}
	ann.post("seek", seek).is(409, "discard")
	seek["discard"] = true
	ann.post("seek", seek).has("items.discarded", "1")
	ann.get("channels").has("items.consumers.lag", "1 0")
	seek["broker"] = "c"
	ann.post("seek", seek).is(400, "broker")
	if !strings.Contains(r.brokers["b"].Logs(), `by="admin for ann"`) || !strings.Contains(r.logs(), "by=ann") {
		t.Errorf("no log names the user:\n%s", r.logs())
	}

	ann.get("trace?tenant=1&id=7").has("messages.state", "waiting discarded")
	ann.post("audit", nil).has("running", "true")
	testenv.Eventually(t, "the audit", func() bool { return ann.get("audit").field("running") == "false" })
	ann.get("audit").has("report.balanced", "true").has("report.books.waiting", "1 0").has("report.books.discarded", "0 1")
}
