package processor

import (
	"log/slog"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo"
)

// Options configure one instance of a group. Group, Source and State are required.
type Options struct {
	// Group names the instances that share the work: up to 63 letters, digits, ".", "_" and "-". Each group gets
	// every message that it selects.
	Group string
	// Source is Holdfast's database. The user needs only the role read on it, and on the databases of selected
	// tenants that have their own. Send needs insert and update on its collection commands too.
	Source *mongo.Database
	// State keeps the group's marks, leases and position, in collections whose names start with "holdfast:".
	// It must be of the same client as Source. Choose the database of the handler's results, so that a backup
	// has both as of one moment.
	State *mongo.Database

	// Tenants and Topic, an MQTT topic filter, select the group's messages. Empty, they select all. Every
	// instance of a group must give the same.
	Tenants []string
	Topic   string
	// A new group starts with the oldest message. With StartAt or StartAtEnd, it leaves out those that Holdfast
	// received before that time, or before the group's first start. A group that exists keeps its start.
	StartAt    time.Time
	StartAtEnd bool

	// NoTransaction is for effects outside MongoDB. The handler then runs first, and the marks are written after
	// it, so a message can come again after a crash. Use Message.Key to recognize it.
	NoTransaction bool
	// MaxBatch is the most messages in a batch, 1,000 by default. A slow handler gets smaller ones.
	MaxBatch int
	// Timeout ends the handler's context: 15 s by default, and with a transaction 50 s at most.
	Timeout time.Duration
	// KeepMarks is for how long a message that comes again is known by its mark: 30 days by default, and an hour
	// at least. An older one never takes effect twice either. It is skipped if it is known to be done, and set
	// aside if not.
	KeepMarks time.Duration

	// Logger is slog.Default() by default.
	Logger *slog.Logger
}
