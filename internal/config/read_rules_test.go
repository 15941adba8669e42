package config_test

import (
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/config"
)

// withRules is an overlay whose rules start on line 4.
func withRules(rules string) string {
	return "routes:\n  telemetry:\n    read:\n      " + strings.ReplaceAll(rules, "\n", "\n      ")
}

func TestWrongReadRules(t *testing.T) {
	for _, test := range []struct{ rules, where, want string }{
		{"- match: +/+/telemetry/#\n  id: msgId", ":5", "starts with /"},
		{"- id: none\n\n  created: ts", ":6", "or received"},
		{"- created: received\n  id: content", ":5", "or write id: none"},
		{"- id: none\n  zone: Europe/Talinn", ":5", "IANA"},
		{"- id: none\n  unit: sec", ":5", "s, ms, us or ns"},
		{"- id: none\n  layout: dd/MM/yyyy", ":5", "strftime"},
		{"- id: none\n  layout: %d/%m/%Y", ":5", "in quotes"},
		{"- id: none\n  timezone: UTC", ":5", `nearest known key is "zone"`},
		{"match: +/+/telemetry/#", ":3", "start each with a dash"},
		{"- match: +/+/telemetry/#/x", ":4", "last level"},
		{"- match: '{tenant}/+/telemetry/#'", ":4", "placeholder"},
		{"- match: +/+/telemetry/stock/#\n- match: +/+/telemetry/stock/tele/#", ":5", "over0.yaml:4) hides this one"},
		{"- id: none\n- match: '#'", ":5", "move this rule above it"},
		{"- match: +/+/telemetry/a\n- match: +/+/telemetry/a/+/#\n- match: +/+/+/a/#", ":6", "hides this one"},
		{"- match: +/+/telemetry/a\n  id:\u00a0none", ":5", "no-break space"},
		{"- match: +/+/telemetry/a\n  id\u00a0: none", ":5", "no-break space"},
		{"-\u00a0match: +/+/telemetry/a", ":4", "no-break space"},
		{"- match: +/+/telemetry/a\n\u00a0\u00a0id: none", ":5", "no-break space"},
		{"- {id: none,\u00a0created: received}", ":4", "no-break space"},
	} {
		_, err := load(t, initial(), withRules(test.rules))
		if err == nil || !strings.Contains(err.Error(), "over0.yaml"+test.where+": ") || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%q\n got %v\nwant one problem at %s with %q", test.rules, err, test.where, test.want)
		}
	}
}

func TestANoBreakSpaceMayStandInTextAndComments(t *testing.T) {
	if _, err := load(t, initial(), withRules("- layout: \"%F,\u00a0%T\" # note:\u00a0French")); err != nil {
		t.Error(err)
	}
}

func TestAReadRuleTakesItsDefaultsFromItsRoute(t *testing.T) {
	c, err := load(t, initial(), withRules("- {match: +/+/telemetry/raw, decode: false}\n- id: none")+"\n    decode: true")
	if err != nil {
		t.Fatal(err)
	}
	route := c.Routes["telemetry"]
	if route.Decodes("1/a/telemetry/raw") || !route.Decodes("1/a/telemetry/x") || route.Read.For("1/a/telemetry/x").ID != "none" {
		t.Errorf("%+v", route.Read)
	}
}

func TestRulesThatDoNothingAreWarnedOf(t *testing.T) {
	for _, edit := range [][3]string{
		{"match: +/+/telemetry/stock/#", "match: tele/+/STATE", "never applies"},
		{"match: +/+/telemetry/stock/#", "match: tele/#", "with a stock device's mount"},
		{"decode: true  ", "zone: UTC", "no effect"},
	} {
		_, warnings, err := config.Load(config.Source{Dir: "data", Base: []byte(strings.Replace(initial(), edit[0], edit[1], 1))})
		if err != nil || !strings.Contains(warnings.Error(), edit[2]) {
			t.Errorf("%s: %v, %v", edit[1], warnings, err)
		}
	}
}
