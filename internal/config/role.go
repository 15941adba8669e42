package config

import "time"

// Role lists what its holders may do. Filters may use {tenant} and {name} as whole levels.
type Role struct {
	Type      ClientType `yaml:"type"`
	Publish   []string   `yaml:"publish"`
	Subscribe []string   `yaml:"subscribe"`
	Deny      []string   `yaml:"deny"`
	// Rate, where it is not zero, replaces limits.rate.client.
	Rate      Rate      `yaml:"rate"`
	Mount     Mount     `yaml:"mount"`
	OnRefusal OnRefusal `yaml:"on_refusal"`
	// Expect is the longest that a device of this role should go without a message. Zero expects none.
	Expect time.Duration `yaml:"expect"`
}

// Mount has the prefixes under which a role's holders publish and subscribe without knowing it. Each is
// empty or ends in a slash, and may use {tenant} and {name}. The role's rules apply to the mounted topics.
type Mount struct {
	Publish   string `yaml:"publish"`
	Subscribe string `yaml:"subscribe"`
}

// OnRefusal says how an MQTT 3 client is answered when its publish can never be accepted.
type OnRefusal string

// The answers to a refusal.
const (
	RefusalDisconnect OnRefusal = "disconnect"
	RefusalRecord     OnRefusal = "record"
)

// ClientType decides how a client's backlog is kept.
type ClientType string

// The client types.
const (
	ClientDevice      ClientType = "device"
	ClientApplication ClientType = "application"
)

// The roles that need no configuration. All but RoleAnonymous count only in SystemTenant.
const (
	RoleIngest    = "ingest"
	RoleAdmin     = "admin"
	RoleViewer    = "viewer"
	RoleBroker    = "broker"
	RoleAnonymous = "anonymous"
)

// SystemTenant is the organization (O) in Holdfast's own certificates. It is no integer or UUID, so no real
// tenant can have it.
const SystemTenant = "system"
