package model

import "time"

// Status is one broker's state at one moment.
type Status struct {
	Broker      string          `json:"broker"`
	StartedAt   time.Time       `json:"startedAt"`
	Connections int             `json:"connections"`
	Sessions    int             `json:"sessions"`
	Disk        DiskStatus      `json:"disk"`
	Channels    []ChannelStatus `json:"channels"`
	Routes      []RouteStatus   `json:"routes"`
	// Version is empty, and Clients absent, from a broker that is too old to report them.
	Version string `json:"version,omitempty"`
	// Clients counts the Connections that are not Holdfast's own, as ingest's are.
	Clients *int `json:"clients,omitempty"`
	// Memory and Tenants are empty from a broker of the first release.
	Memory  MemoryStatus  `json:"memory"`
	Tenants []TenantShare `json:"tenants,omitempty"`
	// Received, Delivered and Dropped count messages since StartedAt.
	Received  uint64 `json:"received"`
	Delivered uint64 `json:"delivered"`
	Dropped   uint64 `json:"dropped"`
	// Stuck names some of the clients that are in a loop, and MoreStuck counts the others.
	Stuck     []StuckClient `json:"stuck,omitempty"`
	MoreStuck int           `json:"moreStuck,omitempty"`
	// Link has an entry for each other broker, and is empty while the link is off.
	Link []LinkPeer `json:"link,omitempty"`
	// Degraded says what is wrong with a broker that still serves. Warnings are of what will be.
	Degraded []string `json:"degraded,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// Reloaded names the parts of the configuration that a reload changed.
type Reloaded struct {
	Changed []string `json:"changed"`
}

// DiskStatus compares the journal with limits.disk.
type DiskStatus struct {
	UsedBytes   int64 `json:"usedBytes"`
	BudgetBytes int64 `json:"budgetBytes"`
	FreeBytes   int64 `json:"freeBytes"`
	// Refusing says why publishes are refused, and is empty while they are accepted.
	Refusing string `json:"refusing,omitempty"`
}

// ChannelStatus describes a channel's log, which holds the offsets from Floor up to but not
// including End.
type ChannelStatus struct {
	Name  string `json:"name"`
	Type  string `json:"type"`
	Log   string `json:"log"`
	Floor uint64 `json:"floor"`
	End   uint64 `json:"end"`
	Bytes int64  `json:"bytes"`
	// Retired is set for a channel that has left the configuration and still has records or readers.
	Retired bool `json:"retired,omitempty"`
	// Consumers are listed only by PathChannels, those furthest behind first.
	Consumers []Consumer `json:"consumers,omitempty"`
}

// Consumer is one position in a channel.
type Consumer struct {
	// Kind is "route", "group", "client", or "workers" for a queue's one position.
	Kind   string `json:"kind"`
	Tenant string `json:"tenant,omitempty"`
	Name   string `json:"name"`
	// ClientName is what a client signed in with, and Filter a group's. They tell apart those of one Name.
	// A broker of the first release gives neither.
	ClientName string `json:"clientName,omitempty"`
	Filter     string `json:"filter,omitempty"`
	Connected  bool   `json:"connected"`
	Position   uint64 `json:"position"`
	// Lag counts the channel's records from Position on, also those that the consumer will skip.
	Lag uint64 `json:"lag"`
	// Passed is set once retention has removed records that it has not read.
	Passed bool `json:"passed,omitempty"`
}

// RouteStatus says how far ingest has read a route.
type RouteStatus struct {
	Name     string `json:"name"`
	Channel  string `json:"channel"`
	Filter   string `json:"filter"`
	Position uint64 `json:"position"`
	// Backlog counts the channel's records from Position on, also those of its other routes.
	Backlog uint64 `json:"backlog"`
	// LagSeconds is the age of the record at Position.
	LagSeconds float64 `json:"lagSeconds"`
	// Members are the client IDs of the connected ingest workers.
	Members []string `json:"members"`
	// Slow are the members that store far less than the others, which have taken over most of their share.
	Slow     []string  `json:"slow,omitempty"`
	Discards []Discard `json:"discards,omitempty"`
}

// Discard records that an operator moved a route past records that it had not read.
type Discard struct {
	From uint64    `json:"from"`
	To   uint64    `json:"to"`
	At   time.Time `json:"at"`
	By   string    `json:"by"`
}

// SeekRequest moves one consumer of a channel: a Route, or a Client or Group of Tenant. A queue has
// one position, and needs none of them.
type SeekRequest struct {
	Channel string `json:"channel"`
	Route   string `json:"route,omitempty"`
	Client  string `json:"client,omitempty"`
	Group   string `json:"group,omitempty"`
	// Tenant is needed only where several tenants use the same client ID or group name. It may be AnonymousTenant.
	Tenant string `json:"tenant,omitempty"`
	// ClientName and Filter are as in Consumer, and needed only where that leaves several.
	ClientName string `json:"clientName,omitempty"`
	Filter     string `json:"filter,omitempty"`
	// To is "floor", "end", an offset, an RFC 3339 time or a duration ago.
	To string `json:"to"`
	// Discard allows a route or a queue to move forward.
	Discard bool `json:"discard,omitempty"`
	// DryRun asks for the result, and moves nothing.
	DryRun bool `json:"dryRun,omitempty"`
}

// Selects reports whether the request names a consumer of its channel.
func (r SeekRequest) Selects(c Consumer) bool {
	switch c.Kind {
	case KindRoute:
		return c.Name == r.Route
	case KindWorkers:
		return r.Route+r.Group+r.Client == ""
	case KindGroup:
		return c.Name == r.Group && SelectsTenant(r.Tenant, c.Tenant) && (r.Filter == "" || r.Filter == c.Filter)
	}
	return c.Name == r.Client && SelectsTenant(r.Tenant, c.Tenant) && (r.ClientName == "" || r.ClientName == c.ClientName)
}

// SeekResult gives the consumer's position before and after.
type SeekResult struct {
	From uint64 `json:"from"`
	To   uint64 `json:"to"`
	// Discarded counts the records in between that the consumer was not done with, also those that
	// its filter leaves out.
	Discarded uint64 `json:"discarded"`
}
