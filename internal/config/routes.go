package config

import "github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"

// Route is a filter whose messages go to the store.
type Route struct {
	Filter string `yaml:"filter"`
	Policy Policy `yaml:"policy"`
	Decode bool   `yaml:"decode"`
	// TenantLevel is the topic level, counted from 1, that must name the message's tenant.
	// Zero checks none.
	TenantLevel int `yaml:"tenant_level"`
}

// Policy says where a message that breaks a rule goes.
type Policy string

// The policies.
const (
	PolicyStrict  Policy = "strict"
	PolicyLenient Policy = "lenient"
)

// IsRouted reports whether a message on this topic goes to the store.
func (c *Config) IsRouted(topic string) bool {
	for _, route := range c.Routes {
		if filter.Match(route.Filter, topic) {
			return true
		}
	}
	return false
}
