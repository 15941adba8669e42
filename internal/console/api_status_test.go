package console

import (
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/base/release"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/brokertest"
)

func TestTheStatusNamesATenantsLargestHolder(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", nil)
	const name = `<b>"'&amp;`
	r.device("a", name, "one")
	status := r.admin.get("status").is(200, `"allowedBytes":`)
	if holders := status.field("tenants.holder"); !strings.Contains(holders, name) {
		t.Errorf("the holders are %q", holders)
	}
}

func TestTheStatusHasVersionsAndCountsOnlyClients(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", nil)
	r.device("a", "pump", "pump")
	own := must(pki.ClientConfig(r.authority.Files(t, pki.Admin())))
	brokertest.Paho(t, r.brokers["a"].Addr(), own, "own")
	version := release.Version()
	r.admin.get("status").has("brokers.connections", "2 0").has("brokers.clients", "1 0").has("version", version).has("brokers.version", version+" "+version)
}
