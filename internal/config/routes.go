package config

import (
	"slices"

	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
)

// Route is a filter whose messages go to the store.
type Route struct {
	Filter string `yaml:"filter"`
	Policy Policy `yaml:"policy"`
	Decode bool   `yaml:"decode"`
	// TenantLevel is the topic level, counted from 1, that must name the message's tenant.
	// Zero checks none.
	TenantLevel int       `yaml:"tenant_level"`
	Read        ReadRules `yaml:"read"`
}

// Equal reports whether all settings are the same.
func (r Route) Equal(other Route) bool {
	return r.Filter == other.Filter && r.Policy == other.Policy && r.Decode == other.Decode &&
		r.TenantLevel == other.TenantLevel && slices.Equal(r.Read, other.Read)
}

// Decodes reports whether the messages on a topic get a body.
func (r Route) Decodes(topic string) bool {
	if rule := r.Read.For(topic); rule != nil {
		return rule.Decode
	}
	return r.Decode
}

// Policy says where a message that breaks a rule goes.
type Policy string

// The policies.
const (
	PolicyStrict  Policy = "strict"
	PolicyLenient Policy = "lenient"
)

// DecodesAny reports whether the messages on some topic get a body.
func (c *Config) DecodesAny() bool {
	for _, route := range c.Routes {
		if route.Decode || slices.ContainsFunc(route.Read, func(rule ReadRule) bool { return rule.Decode }) {
			return true
		}
	}
	return false
}

// IsRouted reports whether a message on this topic goes to the store.
func (c *Config) IsRouted(topic string) bool { return RouteOf(c.Routes, topic) != "" }

// RouteOf names the route that selects a topic, if one does. Routes do not overlap.
func RouteOf(routes map[string]Route, topic string) string {
	for name, route := range routes {
		if filter.Match(route.Filter, topic) {
			return name
		}
	}
	return ""
}
