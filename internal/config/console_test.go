package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/config"
)

func TestConsoleSection(t *testing.T) {
	base, err := config.Initial{}.Render()
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ section, url, warning, problem string }{
		{section: "{address: 'localhost:81'}", url: "http://localhost:81"},
		{section: "{address: '0.0.0.0:81'}", url: "http://127.0.0.1:81", warning: "unencrypted"},
		{section: "{address: '0.0.0.0:81', url: 'http://127.0.0.1:82'}", url: "http://127.0.0.1:82"},
		{section: "{url: 'http://ops.example.com'}", url: "http://ops.example.com", warning: "unencrypted"},
		{section: "{address: ':81', url: 'https://Ops.example.com/'}", url: "https://ops.example.com"},
		{section: "{address: '192.0.2.7:81', cert: c.pem, key: c.key}", url: "https://192.0.2.7:81"},
		{section: "{key: c.key}", problem: "both cert and key"},
		{section: "{url: ops.example.com}", problem: "console.url"},
		{section: "{url: 'https://ops.example.com/holdfast'}", problem: "no path"},
		{section: "{url: 'https://ann:pw@ops.example.com'}", problem: "console.url"},
	} {
		overlay := filepath.Join(t.TempDir(), "overlay.yaml")
		if err := os.WriteFile(overlay, []byte("console: "+c.section), 0o600); err != nil {
			t.Fatal(err)
		}
		loaded, warnings, err := config.Load(config.Source{Base: base, Overlays: []string{overlay}})
		if err != nil {
			if c.problem == "" || !strings.Contains(err.Error(), c.problem) {
				t.Errorf("%s: %v", c.section, err)
			}
		} else if url := loaded.Console.BrowserURL(); url != c.url || (len(warnings) > 0) != (c.warning != "") || !strings.Contains(warnings.Error(), c.warning) {
			t.Errorf("%s: the URL %s, and the warnings %q", c.section, url, warnings)
		}
	}
}
