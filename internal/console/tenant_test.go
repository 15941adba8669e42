package console

import (
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/model/presence"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/brokertest"
)

// fill gives a tenant something of every kind, under names and IDs that other tenants have too.
func (r *rig) fill(tenant string, devices ...string) {
	db := r.database()
	for i, name := range devices {
		db.Put(readings(tenant, name, 3*i, 3*i+3)...)
		must(db.SwapDevices(r.t.Context(), []store.Device{storetest.Device(tenant, name, presence.NewRun("a", "1"), noon)}))
		command := storetest.Command(name, i)
		command.Key, command.Device.Tenant = commandKey(tenant, i), tenant
		must(db.InsertCommands(r.t.Context(), []store.Command{command}))
		r.publish(brokertest.Paho(r.t, r.brokers["a"].Addr(), r.authority.Device(r.t, tenant, name), name), "9/forbidden")
	}
	storetest.Must(r.t, db.AddFailures(r.t.Context(), failuresOf(tenant, 0, 2*len(devices))))
}

func commandKey(tenant string, number int) string { return fmt.Sprintf("%031s%d", tenant, number) }

// tenantQueries ask for the tenant's own, and for what only tenant 2 has.
func tenantQueries() []string {
	var queries []string
	for _, route := range []string{"messages", "messages/export", "messages/export/link", "failed", "failed/count"} {
		for _, filter := range []string{"", "device=secret", "id=3", "topic=2/%23", "topic=%23", "tenant=", "tenant=01"} {
			queries = append(queries, route+"?"+filter)
		}
	}
	for _, route := range []string{"device", "device/messages", "device/fields"} {
		queries = append(queries, route+"?name=pump", route+"?name=secret")
	}
	return append(queries,
		"messages?limit=2", "messages/export?format=jsonl", "messages/export?fields=/secret", "failed?entry="+failuresOf("2", 0, 1)[0].Position.Key().String(),
		"device/series?name=pump&field=/n&since=2026-03-01&until=2026-03-02", "device/series?name=secret&field=/n&since=2026-03-01&until=2026-03-02",
		"drops", "drops?search=secret", "drops?name=secret", "drops/summary", "drops/top?by=topic", "drops/top?by=client",
		"devices", "devices?search=secret", "devices?silent=1m", "commands", "commands?id=1", "commands?device=secret",
		"command?entry="+commandKey("1", 0), "command?entry="+commandKey("2", 0), "session",
	)
}

// varying is what differs between two answers for no reason but the time.
var varying = regexp.MustCompile(`"(next|since)":"[^"]*"|ticket=[\w-]+`)

func (c caller) seen(path string) string {
	answer := c.get(path)
	return fmt.Sprint(answer.code, " ", varying.ReplaceAllString(answer.body, ""))
}

// Nothing of another tenant can leak, not even a count or an error, if its data changes no byte of any answer.
func TestAnotherTenantsDataChangesNoAnswer(t *testing.T) {
	t.Parallel()
	r := newRig(t, commandsOn, nil)
	r.addUser("ann", "01", "viewer")
	ann := r.stranger().basic("ann", "pw-ann")
	r.fill("1", "pump")
	ann.get("session").has("tenant", "1").has("role", "viewer")
	for path, field := range map[string]string{"messages": "document.tenant", "failed": "document.tenant", "commands": "document.tenant", "devices": "tenant", "drops": "tenant"} {
		ann.get(path+"?limit=1").has("items."+field, "1")
	}
	before, asked := map[string]string{}, map[string]bool{"messages/follow": true, pathOpenAPI: true}
	for _, query := range tenantQueries() {
		route, _, _ := strings.Cut(query, "?")
		before[query] = ann.seen(query)
		asked[route] = asked[route] || strings.HasPrefix(before[query], "200")
	}
	r.fill("2", "pump", "secret")
	r.admin.get("drops").has("matched", "3")
	for query, was := range before {
		if is := ann.seen(query); is != was {
			t.Errorf("%s was\n%s\nand is\n%s", query, was, is)
		}
	}
	ann.follow("")().has("items.document.tenant", "1 1 1")

	for route, isForTenants := range r.routes().served {
		method, path, _ := strings.Cut(route, " ")
		switch {
		case !isForTenants:
			ann.send(method, apiPrefix+path+"?tenant=1", "{}").is(403, "its own tenant")
		case method != http.MethodGet && !slices.Contains([]string{"login", "token", "logout"}, path):
			t.Errorf("%s lets a tenant act", route)
		case method == http.MethodGet && !asked[path]:
			t.Errorf("no query of this test gets an answer from %s", route)
		case method == http.MethodGet && path != "session" && path != pathOpenAPI:
			for _, other := range []string{"tenant=2", "tenant=1&tenant=2", "tenant=system", "tenant=3"} {
				ann.get(path+"?"+other).is(403, "only tenant 1")
			}
		}
	}
}

func TestATenantLearnsNothingFromAnOutage(t *testing.T) {
	t.Parallel()
	database := brokertest.FreeAddress(t)
	r := newRig(t, commandsOn+`store: {url: "mongodb://`+database+`/holdfast?serverSelectionTimeoutMS=10"}`, nil)
	r.addUser("ann", "1", "viewer")
	ann := r.stranger().basic("ann", "pw-ann")
	r.brokers["b"].Stop()
	r.admin.get("messages").is(503, database)
	r.admin.get("drops").is(200, "broker b")
	check := func() {
		for _, query := range append(tenantQueries(), "messages/follow") {
			if answer := ann.seen(query); strings.Contains(answer, "127.0.0.1") || strings.Contains(answer, "broker b") || strings.Contains(answer, "globex") {
				t.Errorf("%s gives %s", query, answer)
			}
		}
	}
	check()
	ann.get("messages").is(503, "did not answer")
	ann.get("drops").is(200, "may be missing")
	writeFile(t, filepath.Join(string(r.Dir), "overlay.yaml"), "tenants: {2: {keep: globex}}")
	r.admin.get("devices").is(409, "globex")
	check()
}

func TestATenantsViewerIsNoAdministrator(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", nil)
	r.admin.post("credentials/add", object{"userName": "ann", "tenant": "1", "role": "admin"}).is(400, "Holdfast's own")
	r.addUser("ann", "1", "viewer")
	ann := r.stranger().with("Authorization", "Bearer "+r.stranger().post("token", object{"userName": "ann", "password": "pw-ann"}).has("tenant", "1").field("token"))
	ann.get("messages").is(200)
	r.admin.post("credentials/change", object{"userName": "ann", "tenant": "2"}).is(200)
	ann.get("messages").is(401)
}
