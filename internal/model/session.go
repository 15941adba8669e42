package model

import "time"

// SessionQuery selects sessions. An empty field selects all.
type SessionQuery struct {
	// Tenant may be AnonymousTenant, which a broker of an earlier release does not know.
	Tenant   string `json:"tenant,omitempty"`
	ClientID string `json:"clientId,omitempty"`
	// Name is what the client signed in with. A broker of an earlier release does not heed it.
	Name string `json:"name,omitempty"`
	// Limit keeps those that connected or disconnected last. Zero is all.
	Limit int `json:"limit,omitempty"`
}

// Session describes one client's session on one broker.
type Session struct {
	Tenant     string `json:"tenant"`
	Name       string `json:"name"`
	Role       string `json:"role"`
	ClientID   string `json:"clientId"`
	Type       string `json:"type"`
	Persistent bool   `json:"persistent"`
	Connected  bool   `json:"connected"`
	// Since is when the client connected or disconnected.
	Since         time.Time `json:"since"`
	ExpirySeconds uint32    `json:"expirySeconds"`
	// Address and Protocol are set while it is connected.
	Address  string `json:"address,omitempty"`
	Protocol string `json:"protocol,omitempty"`
	// Queued counts the messages that it has not acknowledged, outside the channels.
	Queued        uint64         `json:"queued"`
	InFlight      int            `json:"inFlight"`
	Subscriptions []Subscription `json:"subscriptions"`
	Warning       string         `json:"warning,omitempty"`
}

// Subscription is one of a session's filters.
type Subscription struct {
	Filter string `json:"filter"`
	QoS    byte   `json:"qos"`
}

// Owner is a name of a tenant, whatever its client IDs.
type Owner struct {
	Tenant string `json:"tenant"`
	Name   string `json:"name"`
}

// Removed counts the sessions that have ended.
type Removed struct {
	Sessions int `json:"sessions"`
}
