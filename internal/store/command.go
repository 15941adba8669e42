package store

import (
	"cmp"
	"hash/crc32"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/model/handover"
	"github.com/holdfast-mqtt/holdfast/internal/model/purge"
)

// MaxCommandBytes bounds a command's Size, whatever limits.max_packet_size allows.
const MaxCommandBytes = 256 << 10

// DeviceID names a device. The tenant is in its stored spelling.
type DeviceID struct{ Tenant, Name string }

// String is unique, since neither part has a slash.
func (d DeviceID) String() string { return d.Tenant + "/" + d.Name }

// Partition says which lease of the dispatch workers covers the device. It is stored, so it never changes.
func (d DeviceID) Partition() int {
	return int(crc32.ChecksumIEEE([]byte(d.String())) % handover.Partitions)
}

// Via is the way by which a command came.
type Via string

// The ways.
const (
	ViaMQTT      Via = "mqtt"
	ViaSend      Via = "send"
	ViaHTTP      Via = "http"
	ViaProcessor Via = "processor"
)

// Command is a document in commands. Only its Progress changes, and Arrived if an earlier copy comes.
type Command struct {
	// Key is unique, and is 32 hex digits. A resend has the key of its original.
	Key    string
	Device DeviceID
	// ID is what the device gets as i.
	ID string
	// Raw has the topic, the payload and the properties that the device gets. Its OriginalSize is set if the
	// command was too large, and then the payload and the properties are left out.
	Raw
	QoS    byte
	Retain bool
	// Replaces is the key of "send --key", if it has one.
	Replaces string
	Once     bool
	Via      Via
	// Sender is the publisher's name, the console's user or the processor group.
	Sender string
	// Source is set if it came by MQTT.
	Source Source
	// Arrived is when it reached Holdfast, in Unix nanoseconds.
	Arrived   int64
	ExpiresAt time.Time
	// TellsExpiry says that it was published with a Message Expiry Interval, whose rest the device gets.
	TellsExpiry bool

	Progress
}

// Order is a command's place in its device's queue. The zero Order is before all others.
type Order struct {
	Arrived int64
	Key     string
}

// Compare sorts the older first.
func (o Order) Compare(other Order) int {
	return cmp.Or(cmp.Compare(o.Arrived, other.Arrived), strings.Compare(o.Key, other.Key))
}

// Order returns the command's.
func (c *Command) Order() Order { return Order{c.Arrived, c.Key} }

// ArrivedAt returns Arrived as a time.
func (c *Command) ArrivedAt() time.Time { return time.Unix(0, c.Arrived).UTC() }

// Nanos is a time as it compares with Arrived, also if it lies outside the years that Arrived can have.
func Nanos(at time.Time) int64 { return int64(at.Sub(time.Unix(0, 0))) }

// IsPurged reports whether a purge covers the command's device, or the client that published it.
func (c *Command) IsPurged(purges purge.Set) bool {
	subject := purge.Subject{Tenant: c.Device.Tenant, Topic: c.Device.String(), Arrived: c.ArrivedAt()}
	if c.Via == ViaMQTT {
		subject.Client = c.Sender
	}
	return purges.Covers(subject)
}
