package session

import (
	"github.com/holdfast-mqtt/holdfast/internal/config"
)

// Rules are the part of the configuration that can change while clients are connected.
type Rules struct {
	Limits  config.Limits
	Roles   map[string]config.Role
	Tenants map[string]config.Tenant
	// Serves lists the only tenants that may connect. Empty is all.
	Serves []string
}

// Reload applies new rules, to the sessions that exist too.
func (h *Hub) Reload(rules Rules) { h.config.Rules = rules }
