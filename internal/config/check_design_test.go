package config_test

import (
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/config"
)

func TestTopicDesignWarnings(t *testing.T) {
	prefixed := func(prefix string) string {
		unmounted := strings.Replace(initial(), "mount:", "# mount:", 1)
		return strings.NewReplacer("filter: +", "filter: "+prefix+"+", "match: +", "match: "+prefix+"+", `["{tenant}`, `["`+prefix+"{tenant}").Replace(unmounted)
	}
	for name, test := range map[string]struct {
		text, want string
		count      int
	}{
		"the first configuration": {initial(), "", 0},
		"a leading slash":         {prefixed("/"), "leading slash", 8},
		"a company's name":        {prefixed("acme/"), `level 1 never varies: it is "acme"`, 1},
		"beside a role for all":   {prefixed("acme/") + "  watcher: {type: application, subscribe: ['#']}\n", "level 1 never varies", 1},
		"a level that does vary":  {prefixed("acme/") + "  guest: {subscribe: [public/#]}\n", "", 0},
		"an external broker":      {strings.Replace(initial(), "brokers:\n", "brokers:\n  m: {external: true, url: 'mqtts://m'}\n", 1), "set tenant_level", 1},
		"a later level": {strings.NewReplacer("+/+/", "+/v1/+/", `"{tenant}/`, `"{tenant}/v1/`).Replace(initial()),
			`level 2 never varies: it is "v1"`, 1},
		"a route that no one feeds": {strings.NewReplacer("+/+/telemetry", "+/+/events", `publish: ["{tenant}/#"]`, "publish: []").Replace(initial()),
			`routes.telemetry.filter: no role may publish to "+/+/events/#"`, 1},
	} {
		_, warnings, err := config.Load(config.Source{Dir: "data", Base: []byte(test.text)})
		if err != nil || len(warnings) != test.count {
			t.Errorf("%s: error %v, and not %d warnings but:\n%v", name, err, test.count, warnings)
		}
		for _, warning := range warnings {
			if !strings.Contains(warning.String(), test.want) || warning.Line < 2 {
				t.Errorf("%s: %s\nwant a line number and %q", name, warning, test.want)
			}
		}
	}
}
