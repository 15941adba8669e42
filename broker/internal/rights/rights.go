// Package rights decides what an identity may do. Whatever no rule allows is denied.
package rights

import (
	"cmp"
	"slices"
	"strings"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
)

// Identity is who a client proved to be. An anonymous client has only a role.
type Identity struct {
	Tenant, Name, Role string
	// Type, if the credentials set it, replaces the role's.
	Type config.ClientType
}

// Anonymous is the identity of every client of a listener without authentication.
var Anonymous = Identity{Role: config.RoleAnonymous}

// IsIngest reports whether the identity may read routes.
func (id Identity) IsIngest() bool { return id.hasBuiltIn(config.RoleIngest) }

// IsAdmin reports whether the identity may change things through the admin API.
func (id Identity) IsAdmin() bool { return id.hasBuiltIn(config.RoleAdmin) }

// IsViewer reports whether the identity may read through the admin API.
func (id Identity) IsViewer() bool { return id.IsAdmin() || id.hasBuiltIn(config.RoleViewer) }

// IsPeer reports whether the identity is another broker's.
func (id Identity) IsPeer() bool { return id.hasBuiltIn(config.RoleBroker) }

func (id Identity) hasBuiltIn(role string) bool {
	return id.Tenant == config.SystemTenant && id.Role == role
}

// Set is a role's rules, filled in for one identity.
type Set struct {
	Type config.ClientType
	// The rules apply to mounted topics, and allow none outside the mounts.
	PublishMount, SubscribeMount Mount
	// RecordsRefusals is set under "on_refusal: record".
	RecordsRefusals bool

	publish, subscribe, deny []string
}

// Of looks up the identity's role. An unknown role has no rights.
func Of(id Identity, roles map[string]config.Role) Set {
	switch {
	case id.IsIngest():
		return Set{Type: config.ClientApplication, subscribe: []string{mqtt.CanaryPrefix + "+"}}
	case id.IsAdmin():
		return Set{Type: config.ClientApplication, subscribe: []string{"#"}}
	}
	role := roles[id.Role]
	set := Set{Type: cmp.Or(id.Type, role.Type, config.ClientDevice), RecordsRefusals: role.OnRefusal == config.RefusalRecord}
	// Without its mount a client would be among others' topics, so it gets no rights in that direction.
	if mount, ok := fillMount(role.Mount.Publish, id); ok {
		set.PublishMount, set.publish = mount, fillAll(role.Publish, id, false)
	}
	if mount, ok := fillMount(role.Mount.Subscribe, id); ok {
		set.SubscribeMount, set.subscribe = mount, fillAll(role.Subscribe, id, false)
	}
	set.deny = fillAll(role.Deny, id, true)
	return set
}

// CanPublish reports whether the holder may publish to topic.
func (r *Set) CanPublish(topic string) bool {
	return r.PublishMount.Holds(topic) && anyCovers(r.publish, topic) && !anyCovers(r.deny, topic)
}

// CanRead reports whether the holder may subscribe to a filter, or receive a topic. A filter that
// only overlaps a denied one passes, so each delivery has to be checked too.
func (r *Set) CanRead(filterOrTopic string) bool {
	return r.SubscribeMount.Holds(filterOrTopic) && anyCovers(r.subscribe, filterOrTopic) && !anyCovers(r.deny, filterOrTopic)
}

func anyCovers(rules []string, subject string) bool {
	return slices.ContainsFunc(rules, func(rule string) bool { return filter.Covers(rule, subject) })
}

// fillAll replaces the placeholders. A value that is not one plain level could widen a rule. With
// such a value, a rule that allows is left out, and a rule that denies gets a wildcard in its place.
func fillAll(rules []string, id Identity, denies bool) []string {
	var filled []string
	for _, rule := range rules {
		if text, exact := fill(rule, id); exact || denies {
			filled = append(filled, text)
		}
	}
	return filled
}

// fill puts a wildcard where a value is not one plain level, and is then not exact.
func fill(pattern string, id Identity) (filled string, exact bool) {
	levels, exact := strings.Split(pattern, "/"), true
	for i, level := range levels {
		switch level {
		case "{tenant}":
			levels[i] = id.Tenant
		case "{name}":
			levels[i] = id.Name
		default:
			continue
		}
		if levels[i] == "" || strings.ContainsAny(levels[i], "/+#") {
			levels[i], exact = "+", false
		}
	}
	return strings.Join(levels, "/"), exact
}
