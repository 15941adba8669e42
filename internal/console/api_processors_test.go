package console

import (
	"fmt"
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
)

func TestProcessorsAreListedAndTakeRequests(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", nil)
	r.admin.get("processors").is(200, `"items":[]`)
	db, billing := storetest.Open(t, r.Config.Store.URL), store.GroupID{Name: "billing"}
	db.Report(store.GroupReport{GroupID: billing, SetAside: 1, Latest: []store.SetAsideNote{{Key: "0a", Error: hostile}}})
	r.admin.get("processors").has("items.status", "stopped").has("items.latest.error", hostile)
	r.admin.get("status").has("processors.setAside", "1")

	r.admin.post("processors/retry", object{"group": "other"}).is(400, "has made itself known")
	r.admin.post("processors/retry", object{"group": "a/b", "state": "db"}).is(400, "cannot be called")
	r.admin.post("processors/dismiss", object{"group": "billing", "key": ""}).is(400, "leave it out for all")
	r.admin.post("processors/dismiss", object{"group": "billing", "atMost": 0}).is(400, "has set 1 aside by now")
	r.admin.post("processors/dismiss", object{"group": "billing", "key": "0A"}).has("outcome", "at_next_start")
	requests := must(db.GroupRequests(t.Context(), billing))
	if len(requests) != 1 || requests[0].Kind != store.RequestDismiss || requests[0].Key != "0a" || !strings.Contains(r.logs(), `key \"0A\"`) {
		t.Errorf("the requests are %+v, and the log is\n%s", requests, r.logs())
	}
}

func TestProcessorsPage(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", nil)
	db := storetest.Open(t, r.Config.Store.URL)
	for i := range defaultLimit + 1 {
		db.Report(store.GroupReport{GroupID: store.GroupID{Name: fmt.Sprintf("g%02d", i)}})
	}
	r.admin.get("processors").is(200, "g00", "g50").has("more", "false")
	next := r.admin.get("processors?limit=2").has("items.group", "g00 g01").field("next")
	db.Report(store.GroupReport{GroupID: store.GroupID{Name: "g50", State: "db"}})
	r.admin.get("processors?limit=2&cursor="+next).has("items.group", "g02 g03")
	r.admin.get("processors?group=g50").has("items.state", "<nil> db")
	r.admin.get("processors?group=g50&state=-").has("items.state", "<nil>")
}
