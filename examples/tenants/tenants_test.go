package tenants

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
)

func TestEachOverlayGivesTenantsTheirBrokers(t *testing.T) {
	dir := t.TempDir()
	initial, err := config.Initial{StoreURL: "mongodb://localhost/holdfast"}.Render()
	storetest.Must(t, err)
	storetest.Must(t, os.WriteFile(filepath.Join(dir, "holdfast.yaml"), initial, 0o600))
	for overlay, wanted := range map[string]map[string]string{
		"shared-pair.yaml":   {"1": "a b", "2": "a b"},
		"own-pair.yaml":      {"1": "a b", "2": "c d"},
		"several-pairs.yaml": {"1": "a b c d", "2": ""},
	} {
		loaded, warnings, err := config.Load(config.Source{Dir: config.Dir(dir), Overlays: []string{overlay}})
		if err != nil || len(warnings) > 0 {
			t.Fatalf("%s: %v %v", overlay, err, warnings)
		}
		for tenant, brokers := range wanted {
			var got []string
			for _, name := range loaded.BrokerNames() {
				if config.Serves(loaded.Brokers[name].Tenants, tenant) {
					got = append(got, name)
				}
			}
			if strings.Join(got, " ") != brokers {
				t.Errorf("%s: tenant %s has the brokers %v, want %s", overlay, tenant, got, brokers)
			}
		}
	}
}
