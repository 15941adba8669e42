package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
)

func (c checker) checkRoles() {
	if len(c.Roles) == 0 && len(c.OwnBrokerNames()) > 0 {
		c.warn("roles", "there is no role, so no device may publish; add one")
	}
	for _, name := range sortedKeys(c.Roles) {
		key, role := "roles."+name, c.Roles[name]
		if IsSystemRole(name) {
			c.add(key, "this role is built in and cannot be changed; choose another name")
		}
		checkChoice(c, key+".type", role.Type, ClientDevice, ClientApplication)
		c.checkRules(key+".publish", role.Publish)
		c.checkRules(key+".subscribe", role.Subscribe)
		c.checkRules(key+".deny", role.Deny)
		c.checkMounts(name, role)
		checkChoice(c, key+".on_refusal", role.OnRefusal, RefusalDisconnect, RefusalRecord)
		c.checkExpect(key+".expect", role)
	}
}

func (c checker) checkRules(key string, rules []string) {
	for i, rule := range rules {
		if err := filter.Check(rule); err != nil {
			c.add(element(key, i), "%q is not a topic filter: %v", rule, err)
		}
		if slices.ContainsFunc(strings.Split(rule, "/"), isWrongPlaceholder) {
			c.add(element(key, i), "%q has a wrong placeholder; there are {tenant} and {name}, and each must be a whole level, as in {tenant}/{name}/#", rule)
		}
		// A topic may really have these characters, so the rule stands.
		if hasMosquittoPattern(rule) {
			c.warn(element(key, i), c.hideSecrets(fmt.Sprintf("%q %s", rule, mosquittoPatternAdvice)))
		}
	}
}

func isWrongPlaceholder(level string) bool {
	return strings.ContainsAny(level, "{}") && level != "{tenant}" && level != "{name}"
}

const mosquittoPatternAdvice = "has Mosquitto's %u or %c, which is plain text here; write {name} as a whole level, for the name that the client signed in with"

// mosquittoPattern leaves out percent-encoding, such as %c3.
var mosquittoPattern = regexp.MustCompile(`%u|%c($|[^0-9a-fA-F])`)

func hasMosquittoPattern(text string) bool { return mosquittoPattern.MatchString(text) }
