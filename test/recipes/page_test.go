package recipes

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/config"
)

const (
	commonSection = "For every recipe"
	bridgeSection = "A Mosquitto bridge"
	// placeholder is the line of the common section that a recipe's rules replace.
	placeholder = "      # a recipe's rules go here\n"
)

var fencedBlock = regexp.MustCompile("(?ms)^```\\w*\n(.*?)^```$")

// page has the code blocks of docs/recipes.md, by the heading that they are under.
type page map[string][]string

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readPage(t *testing.T) page {
	text, err := os.ReadFile("../../docs/recipes.md")
	must(t, err)
	p := page{}
	for _, section := range strings.Split(strings.ReplaceAll(string(text), "\r\n", "\n"), "\n## ")[1:] {
		heading, body, _ := strings.Cut(section, "\n")
		for _, match := range fencedBlock.FindAllStringSubmatch(body, -1) {
			p[heading] = append(p[heading], match[1])
		}
	}
	return p
}

// block returns the first block of a section that starts with the prefix.
func (p page) block(t *testing.T, heading, prefix string) string {
	t.Helper()
	for _, block := range p[heading] {
		if strings.HasPrefix(block, prefix) {
			return block
		}
	}
	t.Fatalf("the section %q has no block that starts with %q", heading, prefix)
	return ""
}

// overlay is the configuration that the page tells a reader to write for some recipes.
func (p page) overlay(t *testing.T, headings ...string) string {
	var rules strings.Builder
	for _, heading := range headings {
		for line := range strings.Lines(p.block(t, heading, "- match:")) {
			rules.WriteString("      " + line)
		}
	}
	return strings.Replace(p.block(t, commonSection, "routes:"), placeholder, rules.String(), 1)
}

// load merges an overlay over what init writes.
func load(t *testing.T, overlay string) *config.Config {
	t.Helper()
	dir := config.Dir(t.TempDir())
	initial, err := config.Initial{StoreURL: "sqlite:recipes.db"}.Render()
	must(t, err)
	must(t, os.WriteFile(dir.File(), initial, 0o600))
	source := config.Source{Dir: dir}
	if overlay != "" {
		source.Overlays = []string{filepath.Join(string(dir), "overlay.yaml")}
		must(t, os.WriteFile(source.Overlays[0], []byte(overlay), 0o600))
	}
	c, warnings, err := config.Load(source)
	must(t, err)
	if len(warnings) > 0 {
		t.Errorf("the configuration has warnings: %v", warnings)
	}
	return c
}
