package config_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/config"
)

func TestRoleFindings(t *testing.T) {
	const rights = `    publish: ["{tenant}/{name}/#"]` + "\n"
	mount := func(prefix string) string { return "  r:\n" + rights + `    mount: {publish: "` + prefix + `"}` }
	for name, test := range map[string]struct {
		// role has the fault on its last line.
		role, want string
		isWarning  bool
	}{
		"a wildcard":           {role: mount("{tenant}/{name}/#"), want: "has a wildcard"},
		"no slash at the end":  {role: mount("{tenant}/{name}"), want: "end it with a slash"},
		"a leading slash":      {role: mount("/{tenant}/{name}/"), want: "empty level"},
		"a slash alone":        {role: mount("/"), want: "empty level"},
		"a wrong placeholder":  {role: mount("{tenant}/x{name}/"), want: "wrong placeholder"},
		"the broker's own":     {role: mount("$share/"), want: "starts with $"},
		"too deep":             {role: mount(strings.Repeat("a/", 33)), want: "shorten it"},
		"NUL":                  {role: mount(`a\0/`), want: "without NUL"},
		"%c in a mount":        {role: mount("{tenant}/%c/"), want: "write {name}"},
		"outside the rights":   {role: mount("{tenant}/all/"), want: `add "{tenant}/all/#" to roles.r.publish`},
		"in another tenant":    {role: mount("2/{name}/"), want: "do not cover"},
		"with no rights":       {role: "  r:\n" + rights + `    mount: {subscribe: "{tenant}/"}`, want: "to roles.r.subscribe"},
		"denied":               {role: "  r:\n    deny: [+/+/x/#]\n" + rights + `    mount: {publish: "{tenant}/{name}/x/"}`, want: `remove "+/+/x/#"`},
		"an anonymous name":    {role: "  anonymous:\n" + rights + `    mount: {publish: "{tenant}/{name}/"}`, want: "write fixed levels"},
		"an unknown answer":    {role: "  r:\n    on_refusal: drop", want: "write disconnect or record"},
		"partly covered":       {role: mount("{tenant}/"), want: "only part", isWarning: true},
		"shared by tenants":    {role: "  r:\n    publish: [all/#]\n" + `    mount: {publish: "all/{name}/"}`, want: "no {tenant}", isWarning: true},
		"%u in a rule":         {role: "  r:\n    publish:\n      - a/%c3%a4\n      - tele/%u/#", want: "write {name}", isWarning: true},
		"%c in a denial":       {role: "  r:\n    deny: [tele/%c]", want: "write {name}", isWarning: true},
		"a device in a log":    {role: "  r:\n" + `    subscribe: ["{tenant}/{name}/#"]`, want: "within the append channel telemetry", isWarning: true},
		"an application there": {role: "  r:\n    type: application\n    subscribe: ['#']"},
		"a log that is denied": {role: "  r:\n    subscribe: ['#']\n    deny: [+/+/telemetry/#]"},
		"a mount beside a log": {role: "  r:\n    subscribe: ['#']\n" + `    mount: {subscribe: "{tenant}/{name}/commands/"}`},
		"anonymous, mounted":   {role: "  anonymous:\n    publish: [guests/#]\n    mount: {publish: guests/}"},
	} {
		text := initial() + test.role
		_, found, err := config.Load(config.Source{Dir: "data", Base: []byte(text)})
		if problems, failed := errors.AsType[config.Problems](err); failed {
			found = problems
		}
		switch {
		case (err != nil) != (test.want != "" && !test.isWarning), len(found) != min(len(test.want), 1):
			t.Errorf("%s: error %v, and found:\n%v", name, err, found)
		case test.want != "" && (!strings.Contains(found[0].Message, test.want) || found[0].Line != strings.Count(text, "\n")+1):
			t.Errorf("%s: %s\nwant the last line and %q", name, found[0], test.want)
		}
	}
}
