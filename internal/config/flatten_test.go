package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func TestAFlattenedFileLoadsAsItsParts(t *testing.T) {
	t.Setenv("FLATTEN_KEEP", "400d")
	base, err := Initial{}.Render()
	if err != nil {
		t.Fatal(err)
	}
	overlay := []byte(`
store: {keep: ${FLATTEN_KEEP}}
brokers: {b: null}
tenants: {7: {collection: "null"}, 8: {}, 9: }
limits: {receive_maximum: 12}
roles:
  meter: &meter {publish: ["{tenant}/{name}/telemetry/a: b/#"], subscribe: []}
  gauge: *meter
`)
	dir := Dir(t.TempDir())
	path := filepath.Join(string(dir), "overlay.yaml")
	if err := os.WriteFile(path, overlay, 0o600); err != nil {
		t.Fatal(err)
	}
	want, _, err := Load(Source{Dir: dir, Base: base, Overlays: []string{path}})
	if err != nil {
		t.Fatal(err)
	}
	flat, err := Flatten(base, overlay)
	if err != nil {
		t.Fatal(err)
	}
	got, _, err := Load(Source{Dir: dir, Base: flat})
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v and %v, want %+v, from\n%s", got, err, want, flat)
	}
	if !strings.Contains(string(flat), "${FLATTEN_KEEP}") {
		t.Errorf("the variable is gone from\n%s", flat)
	}
	if _, err := Flatten(base, []byte("a: [")); err == nil {
		t.Error("broken YAML is accepted")
	}
}
