package hub

import (
	"reflect"

	"github.com/holdfast-mqtt/holdfast/broker/internal/rights"
	"github.com/holdfast-mqtt/holdfast/internal/config"
)

// Rules are the part of the configuration that can change while clients are connected.
type Rules struct {
	Limits  config.Limits
	Roles   map[string]config.Role
	Tenants map[string]config.Tenant
	// Serves lists the only tenants that may connect. Empty is all.
	Serves []string
	Link   LinkRules
}

// Reload applies new rules, to the sessions that exist too. A lowered limit refuses what is new,
// and ends no connection.
func (h *Hub) Reload(rules Rules) {
	old := h.env.Rules
	h.env.Rules = rules
	h.accounts.ReloadQuotas()
	h.memory.Reload(rules.Limits.Memory)
	h.disk.SetLimits(rules.Limits)
	h.peering.configure(old)
	if reflect.DeepEqual(old.Roles, rules.Roles) && reflect.DeepEqual(old.Serves, rules.Serves) {
		return
	}
	for _, s := range h.sessions.byKey {
		fixed := s.rights.Type // until the next CONNECT
		s.rights = rights.Of(s.identity(), rules.Roles)
		s.rights.Type = fixed
		h.subscriptions.remount(s)
	}
	for _, s := range h.sessions.byKey {
		if c := s.conn; c != nil && !config.Serves(rules.Serves, s.key.Tenant) {
			h.lifecycle.close(c, notServed(s.key.Tenant))
		} else if c != nil {
			c.lastTopic = ""
			h.output.resume(c) // a group may be waiting for a member that may read its next record
		}
	}
}
