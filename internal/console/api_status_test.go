package console

import (
	"strings"
	"testing"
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
