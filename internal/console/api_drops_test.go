package console

import (
	"net/url"
	"strings"
	"testing"
)

func TestDropsOfBothBrokersAndOfOneThatIsDown(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", nil)
	r.admin.get("drops").is(200, `"items":[]`, `"problems":[]`)
	r.publish(r.device("a", "one", hostile), "2/"+hostile)
	r.publish(r.device("b", "one", hostile), "2/"+hostile)
	r.publish(r.device("b", "two", "two"), "2/plain")
	r.admin.get("drops?limit=1").has("items.topic", "2/plain").has("more", "true").has("matched", "2").has("drops", "3")
	r.admin.get("drops?limit=1&offset=1").has("items.clientId", hostile).has("items.brokers", "a b").has("more", "false")
	r.admin.get("drops/summary?clientMatch=exact&client="+url.QueryEscape(hostile)).has("total", "2").has("shares.reason", "not_authorized")
	r.admin.get("drops/top?by=client&order=asc").has("items.drops", "1 2")
	r.admin.get("drops/top?by=topic&find=PLAIN").has("items.value", "2/plain")
	r.admin.get("traffic").has("sizes.messages", "3")

	r.brokers["b"].Stop()
	for _, path := range []string{"drops", "drops/summary", "drops/top?by=topic", "traffic", "sessions", "channels", "credentials", "revocations"} {
		if missed := r.admin.get(path).is(200).field("problems"); !strings.HasPrefix(missed, "broker b") {
			t.Errorf("%s has the problems %q", path, missed)
		}
	}
	r.admin.get("sessions").has("items.clientId", hostile)
}
