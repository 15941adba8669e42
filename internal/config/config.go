// Package config reads, merges and checks holdfast.yaml.
package config

import "time"

// Config is the whole configuration, with defaults filled in.
type Config struct {
	Version  int                `yaml:"version"`
	Store    Store              `yaml:"store"`
	Brokers  map[string]Broker  `yaml:"brokers"`
	Console  Console            `yaml:"console"`
	Limits   Limits             `yaml:"limits"`
	Channels map[string]Channel `yaml:"channels"`
	Routes   map[string]Route   `yaml:"routes"`
	Commands Commands           `yaml:"commands"`
	// Link has the brokers pass live messages and retained values to each other.
	Link    bool              `yaml:"link"`
	Roles   map[string]Role   `yaml:"roles"`
	Auth    Auth              `yaml:"auth"`
	Tenants map[string]Tenant `yaml:"tenants"`
	Drops   Drops             `yaml:"drops"`
}

// Store names the database and how long it keeps things. Zero is for ever.
type Store struct {
	URL        string        `yaml:"url"`
	Keep       time.Duration `yaml:"keep"`
	KeepFailed time.Duration `yaml:"keep_failed"`
	// DeviceIndexes are the times by which a device's messages are indexed. Nil leaves the indexes as they are.
	DeviceIndexes []MessageTime `yaml:"device_indexes"`
}

// Broker says where one broker listens and how others reach it.
type Broker struct {
	Admin     string              `yaml:"admin"`
	AdminURL  string              `yaml:"admin_url"`
	URL       string              `yaml:"url"`
	Hosts     []string            `yaml:"hosts"`
	External  bool                `yaml:"external"`
	Listeners map[string]Listener `yaml:"listeners"`
	// Tenants are the only ones that may connect. Empty is all.
	Tenants []string `yaml:"tenants"`
}

// Channel claims a part of the topic space.
type Channel struct {
	Type      ChannelType `yaml:"type"`
	Filter    string      `yaml:"filter"`
	Retention Retention   `yaml:"retention"`
	Ack       AckMode     `yaml:"ack"`

	// Timeout is how long a queue's worker has for one record.
	Timeout time.Duration `yaml:"timeout"`
	// DeadLetter names the append channel that takes a queue's record after MaxAttempts. Without
	// one, a record is handed on until a worker succeeds.
	DeadLetter  string `yaml:"dead_letter"`
	MaxAttempts int    `yaml:"max_attempts"`
}

// ChannelType says what a channel keeps.
type ChannelType string

// The channel types.
const (
	// ChannelAppend keeps every record once, with a position for each consumer.
	ChannelAppend ChannelType = "append"
	// ChannelLatest keeps the current value of each topic.
	ChannelLatest ChannelType = "latest"
	// ChannelQueue gives each record to one worker.
	ChannelQueue ChannelType = "queue"
)

// AckMode says what a publisher's acknowledgement waits for.
type AckMode string

// The acknowledgement modes.
const (
	AckDisk   AckMode = "disk"
	AckStored AckMode = "stored"
)

// Retention bounds a channel's log. A zero field sets no bound.
type Retention struct {
	Age     time.Duration `yaml:"age"`
	Bytes   Size          `yaml:"bytes"`
	Records int64         `yaml:"records"`
}
