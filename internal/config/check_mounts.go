package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
)

// A mount is stored with each message, and has to leave room for the client's own topic.
const (
	maxMountBytes  = 256
	maxMountLevels = filter.MaxLevels / 2
)

// mountUse is one direction of a role's mount, with the rules that apply to it.
type mountUse struct {
	role string
	// verb is "publish" or "subscribe".
	verb        string
	prefix      string
	allow, deny []string
}

func (m mountUse) key() string { return "roles." + m.role + ".mount." + m.verb }

func (c checker) checkMounts(name string, role Role) {
	for _, m := range []mountUse{
		{name, "publish", role.Mount.Publish, role.Publish, role.Deny},
		{name, "subscribe", role.Mount.Subscribe, role.Subscribe, role.Deny},
	} {
		if m.prefix == "" {
			continue
		}
		if fault := m.fault(); fault != "" {
			c.add(m.key(), "%q %s", m.prefix, fault)
		} else {
			c.checkMountRights(m)
		}
	}
}

// fault says why the prefix is no mount, and is empty if it is one.
func (m mountUse) fault() string {
	levels := strings.Split(strings.TrimSuffix(m.prefix, "/"), "/")
	switch {
	case strings.ContainsAny(m.prefix, "+#"):
		return "has a wildcard, but a mount is the text that goes before each topic; write one such as {tenant}/{name}/telemetry/stock/"
	case hasMosquittoPattern(m.prefix):
		return mosquittoPatternAdvice
	case slices.ContainsFunc(levels, isWrongPlaceholder):
		return "has a wrong placeholder; there are {tenant} and {name}, and each must be a whole level, as in {tenant}/{name}/commands/"
	case slices.Contains(levels, ""):
		return "has an empty level; leave out the leading or the doubled slash"
	case !strings.HasSuffix(m.prefix, "/"):
		return "would run into the first level of the client's topic; end it with a slash"
	case strings.HasPrefix(m.prefix, "$"):
		return "starts with $, and such topics are the broker's own; start it with {tenant}"
	case len(m.prefix) > maxMountBytes || len(levels) > maxMountLevels:
		return fmt.Sprintf("leaves too little room for the client's topic; shorten it to %d bytes and %d levels", maxMountBytes, maxMountLevels)
	case filter.CheckTopic(m.prefix) != nil:
		return "is not UTF-8 text without NUL; type it again"
	case m.role == RoleAnonymous && strings.Contains(m.prefix, "{"):
		return "has a placeholder, but an anonymous client has no tenant and no name; write fixed levels, such as guests/"
	}
	return ""
}

// checkMountRights compares placeholders as text, so what it finds holds for every holder of the role.
func (c checker) checkMountRights(m mountUse) {
	inside := m.prefix + "+/#"
	covers := func(rule string) bool { return filter.Covers(rule, inside) }
	overlaps := func(rule string) bool { return filter.Overlap(rule, inside) }
	list := "roles." + m.role + "." + m.verb
	switch denial := slices.IndexFunc(m.deny, covers); {
	case !slices.ContainsFunc(m.allow, overlaps):
		c.add(m.key(), "the role's rights do not cover this mount, so its holders could %s to nothing; add %q to %s", m.verb, m.prefix+"#", list)
	case denial >= 0:
		c.add(m.key(), "the role denies all of this mount, so its holders could %s to nothing; narrow or remove %q in roles.%s.deny", m.verb, m.deny[denial], m.role)
	case !slices.ContainsFunc(m.allow, covers):
		c.warn(m.key(), fmt.Sprintf("the role's rights cover only part of this mount, and the rest is refused; add %q to %s, and list under deny what is to be refused", m.prefix+"#", list))
	}
	if m.role != RoleAnonymous && !strings.Contains(m.prefix, "{tenant}") {
		c.warn(m.key(), "this mount has no {tenant}, so the role's holders in all tenants share its topics; add {tenant} as a level, here and in "+list)
	}
}
