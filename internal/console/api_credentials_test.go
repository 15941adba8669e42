package console

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker"
	"github.com/holdfast-mqtt/holdfast/internal/access"
)

func TestAChangeToAnOutdatedCredentialIsRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", nil)
	r.addUser("ann", "system", "admin")
	seen := r.admin.get("credentials").field("items.changedAt")
	r.admin.post("credentials/change", object{"userName": "ann", "role": "viewer", "changedAt": seen}).is(200)
	r.admin.post("credentials/change", object{"userName": "ann", "role": "admin", "changedAt": seen}).is(409, "has been changed")
	r.admin.get("credentials").has("items.role", "viewer")
}

func TestABrokerThatWasDownStartsWithTheConsolesChanges(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", nil)
	r.addUser("ann", "system", "admin")
	r.addUser("bob", "system", "admin")
	r.brokers["b"].Stop()
	r.admin.post("credentials/remove", object{"userName": "ann"}).is(200, "when it starts from this folder")
	r.admin.post("credentials/change", object{"userName": "bob", "role": "viewer"}).is(200)
	r.brokers["a"].Stop()
	r.brokers["b"].Restart(func(o *broker.Options) { o.AccessFile = r.Dir.AccessFile() })

	onB := r.Fleet.Only("b").Access(access.New())
	if err := onB.Fetch(t.Context()).Err(); err != nil {
		t.Fatal(err)
	}
	if users := onB.Credentials(); len(users) != 1 || users[0].Role != "viewer" {
		t.Errorf("broker b has %v, want only bob, as a viewer", users)
	}
}

func TestTheConsoleSaysWhenABrokerMayKeepARemovedCredential(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", nil)
	// A folder in the file's place stops even root from writing it.
	if err := os.Mkdir(r.Dir.AccessFile(), 0o700); err != nil {
		t.Fatal(err)
	}
	r.addUser("ann", "system", "admin")
	r.admin.post("credentials/change", object{"userName": "ann", "role": "viewer"}).has("problems", "")
	r.brokers["b"].Stop()
	problems := r.admin.post("credentials/remove", object{"userName": "ann"}).is(200).field("problems")
	if !strings.Contains(problems, "if it starts alone") || strings.Contains(problems, "from this folder") {
		t.Errorf("the problems are %q", problems)
	}
}

func TestAChangeDoesNotUndoOneThatOnlyTheFolderKnows(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", nil)
	r.addUser("ann", "system", "admin")
	// This is what a command leaves when it reaches no broker.
	folder := must(access.Open(r.Dir.AccessFile()))
	must(folder.Merge(must(folder.Change(access.Credential{UserName: "ann", Removed: true}))))
	r.admin.post("credentials/change", object{"userName": "ann", "expires": "90d"}).is(404)

	onBrokers := r.Fleet.Access(access.New())
	if err := onBrokers.Fetch(t.Context()).Err(); err != nil || !onBrokers.WasRemoved("ann") {
		t.Errorf("the brokers have %v: %v", onBrokers.Credentials(), err)
	}
}

func TestAClearedNameIsTheUserName(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", nil)
	r.addUser("pump", "1", "device")
	r.admin.post("credentials/change", object{"userName": "pump", "name": "other"}).is(200)
	r.admin.post("credentials/change", object{"userName": "pump", "expires": "2100-01-31 06:30:15.210 UTC"}).is(200)
	r.admin.get("credentials").has("items.name", "other").has("items.expires", "2100-01-31T06:30:15.21Z")
	r.admin.post("credentials/change", object{"userName": "pump", "name": ""}).is(200)
	r.admin.get("credentials").has("items.name", "pump")
}

func TestAPasswordIsTypedOrGenerated(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", nil)
	r.addUser("ann", "system", "viewer")
	r.admin.post("credentials/change", object{"userName": "ann", "password": "typed", "generate": true}).is(400, "not both")
	r.admin.post("credentials/add", object{"userName": "bob", "tenant": "1", "password": "typed", "generate": true}).is(400, "not both")
	r.stranger().basic("ann", "pw-ann").get("session").has("role", "viewer")
}

func TestCredentialsAndRevocationsPageFromTheLatestChange(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", nil)
	revoke := func(name string) {
		must(r.access.Merge(access.Records{Revocations: []access.Revocation{{Tenant: "1", Name: name, At: time.Now()}}}))
	}
	for _, name := range []string{"b", "c", "a"} {
		r.addUser(name, "1", "device")
		revoke(name)
	}
	next := map[string]string{}
	for _, path := range []string{"credentials?tenant=1", "revocations?tenant=1"} {
		next[path] = r.admin.get(path+"&limit=2").has("items.name", "a c").has("more", "true").field("next")
	}
	r.admin.post("credentials/change", object{"userName": "c", "expires": "90d"}).is(200)
	revoke("c")
	for path, cursor := range next {
		r.admin.get(path+"&limit=2&cursor="+cursor).has("items.name", "b").has("next", "<nil>")
		r.admin.get(path+"&search=b&cursor="+cursor).is(400, "another filter")
		r.admin.get(path).has("items.name", "c a b")
	}
}
