package config

import (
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
	}
}

func (c checker) checkRules(key string, rules []string) {
	for i, rule := range rules {
		if err := filter.Check(rule); err != nil {
			c.add(element(key, i), "%q is not a topic filter: %v", rule, err)
		}
		for level := range strings.SplitSeq(rule, "/") {
			if strings.ContainsAny(level, "{}") && level != "{tenant}" && level != "{name}" {
				c.add(element(key, i), "%q has a wrong placeholder; there are {tenant} and {name}, and each must be a whole level, as in {tenant}/{name}/#", rule)
			}
		}
	}
}
