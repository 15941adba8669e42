// Package bench measures a running installation from outside, as its devices and readers see it.
package bench

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
	"github.com/holdfast-mqtt/holdfast/internal/ops/load"
)

// Tenant owns all that a run sends. It is no random or time-based UUID, so no real tenant has it.
const Tenant = "be9c4000-0000-8000-8000-000000000000"

// The bounds keep the tally in memory and the connections within one address's ports.
const (
	maxPublishers = 50_000
	maxMessages   = 1_000_000_000
)

// Plan is the load of one run.
type Plan struct {
	Publishers int `json:"publishers"`
	// Messages counts the publishes of all publishers, duplicates included.
	Messages int `json:"messages"`
	Size     int `json:"size"`
	QoS      int `json:"qos"`
	InFlight int `json:"inFlight"`
	// Rate is the publishes a second of all publishers, or 0 for as many as the brokers take.
	Rate       int         `json:"rate"`
	Duplicates float64     `json:"duplicates"`
	IDs        load.IDKind `json:"ids"`
	// Topic has {tenant} and {name}, which the Role must allow.
	Topic string `json:"topic"`
	Role  string `json:"role"`
}

// DefaultPlan is the workload of docs/performance.md.
func DefaultPlan() Plan {
	return Plan{Publishers: 50, Messages: 200_000, Size: 200, QoS: 2, InFlight: 64, IDs: load.UUIDv7, Topic: "{tenant}/{name}/telemetry", Role: "device"}
}

// Check names the flag that is out of bounds.
func (p Plan) Check() error {
	within := func(flag string, value, least, most int) error {
		if value < least || value > most {
			return fmt.Errorf("--%s is %d; give from %d to %d", flag, value, least, most)
		}
		return nil
	}
	problems := []error{
		within("publishers", p.Publishers, 1, maxPublishers),
		within("messages", p.Messages, max(p.Publishers, 1), maxMessages),
		within("size", p.Size, p.IDs.MinBytes(), load.MaxPayloadBytes),
		within("qos", p.QoS, 0, 2),
		within("in-flight", p.InFlight, 1, math.MaxUint16),
		within("rate", p.Rate, 0, maxMessages),
	}
	if !(p.Duplicates >= 0 && p.Duplicates < 1) {
		problems = append(problems, fmt.Errorf("--duplicates is %g; give a share below the whole, such as 0.01 or 1%%", p.Duplicates))
	}
	if p.IDs != load.UUIDv7 && p.IDs != load.UUIDv4 && p.IDs != load.Integer && p.IDs != load.Text {
		problems = append(problems, fmt.Errorf("--ids is %q; give %s, %s, %s or %s", p.IDs, load.UUIDv7, load.UUIDv4, load.Integer, load.Text))
	}
	if !strings.Contains(p.Topic, "{tenant}") || !strings.Contains(p.Topic, "{name}") {
		problems = append(problems, fmt.Errorf("--topic is %q; it needs {tenant} and {name}, which keep the run apart from real devices", p.Topic))
	}
	return errors.Join(problems...)
}

// TopicOf is where the publisher with this name publishes.
func (p Plan) TopicOf(name string) string {
	return strings.NewReplacer("{tenant}", Tenant, "{name}", name).Replace(p.Topic)
}

// Stream is the share of one publisher, counted from 0. At a fixed rate, they take turns from start on.
func (p Plan) Stream(publisher int, name string, start time.Time) load.Stream {
	stream := load.Stream{
		Topic: p.TopicOf(name), Tenant: Tenant, Messages: (p.Messages + p.Publishers - 1 - publisher) / p.Publishers,
		PayloadBytes: p.Size, QoS: byte(p.QoS), InFlight: p.InFlight, IDs: p.IDs, Seed: rand.Uint64(), Duplicates: p.Duplicates,
	}
	if p.Rate > 0 {
		stream.Interval = time.Duration(p.Publishers) * time.Second / time.Duration(p.Rate)
		stream.Start, stream.Phase = start, float64(publisher)/float64(p.Publishers)
	}
	return stream
}

// CheckRoom says why the run would take over a tenth of what a broker keeps. Its records stay until
// retention removes them, and push out older ones that a replay or a restore may need.
func (p Plan) CheckRoom(c *config.Config, brokers int) error {
	const share, overhead = 10, 200 // a record's topic and properties
	records := int64(p.Messages / brokers)
	bytes := records * int64(p.Size+overhead)
	exceeds := func(amount, limit int64) bool { return limit > 0 && amount > limit/share }
	tooMuch := func(key string) error {
		return fmt.Errorf("the run would put %d records of %d MiB into each broker's journal, over a tenth of %s, and push out real tenants' older records; send fewer --messages, or add --force", records, bytes>>20, key)
	}
	if exceeds(bytes, int64(c.Limits.Disk.Budget)) {
		return tooMuch("limits.disk.budget")
	}
	for name, channel := range c.Channels {
		if keep := channel.Retention; filter.Match(channel.Filter, p.TopicOf("bench")) && (exceeds(bytes, int64(keep.Bytes)) || exceeds(records, keep.Records)) {
			return tooMuch("channels." + name + ".retention")
		}
	}
	return nil
}
