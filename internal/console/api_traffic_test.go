package console

import (
	"fmt"
	"testing"
)

func TestTrafficPagesFromTheLatestToStrayWhileMoreStray(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", nil)
	stray := func(broker, name string) {
		r.publish(r.device(broker, name, name), fmt.Sprint("1/", name, "/telemetry"))
	}
	// The name both has one place on each broker, and they lie on different pages.
	stray("a", "both")
	stray("a", "z")
	stray("b", "x")
	stray("a", "y")
	stray("b", "both")
	next := r.admin.get("traffic?limit=2").has("items.name", "both y").field("next")
	stray("a", "z")
	stray("a", "x")
	stray("b", "new")
	next = r.admin.get("traffic?limit=1&cursor="+next).has("items.name", "x").has("problems", "").is(200, `{"habit":"json","count":2}`).field("next")
	r.admin.get("traffic?cursor="+next).has("items.name", "z").has("more", "false")
	r.admin.get("traffic").has("items.name", "new x z both y")

	r.brokers["b"].Restart(nil)
	r.admin.get("traffic?cursor="+next).is(200, "broker b does not remember the order")
}
