package config

// Role lists what its holders may do. Filters may use {tenant} and {name} as whole levels.
type Role struct {
	Type      ClientType `yaml:"type"`
	Publish   []string   `yaml:"publish"`
	Subscribe []string   `yaml:"subscribe"`
	Deny      []string   `yaml:"deny"`
	// Rate, where it is not zero, replaces limits.rate.client.
	Rate Rate `yaml:"rate"`
}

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
