// Package conduct notes how large clients' messages are, which conventions the clients break, and which
// of them are stuck in a loop. It only informs: it refuses nothing.
package conduct

import (
	"bytes"
	"math/bits"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/model/traffic"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

const (
	// maxIdentities bounds the identities that are remembered. One tenant may have a tenth of them.
	maxIdentities = 50_000
	// longestName is the longest name that a user property should have.
	longestName = 3
	// longestClientID bounds the client IDs that are remembered.
	longestClientID = 128
)

// Monitor holds what has been noted since the broker started.
type Monitor struct {
	sizes      traffic.Histogram
	report     traffic.Report // its counters only
	identities map[identity]*findings
	ofTenant   map[string]int // how many of the identities
	loops      loops
}

type identity struct{ tenant, name string }

// findings are the conventions that one identity has broken.
type findings struct {
	clientID string
	counts   [traffic.HabitCount]uint64
	lastAt   int64
}

// NewMonitor returns a monitor that has noted nothing.
func NewMonitor() *Monitor {
	return &Monitor{
		identities: map[identity]*findings{}, ofTenant: map[string]int{},
		loops: loops{byClient: map[journal.Publisher]*model.StuckClient{}, ofTenant: map[string]int{}},
	}
}

// Sessions are those that an identity has when one of its clients connects.
type Sessions struct {
	All, Connected int
	// HasThis says that one of them has the client ID that is connecting.
	HasThis bool
}

// NoteConnect judges a CONNECT.
func (m *Monitor) NoteConnect(client *journal.Publisher, request *wire.Connect, sessions Sessions, now time.Time) {
	known := m.identities[identity{client.Tenant, client.Name}]
	usedAnotherID := sessions.All > 0 || known != nil && known.clientID != client.ClientID && known.clientID != mqtt.HTTPClientID
	// An identity may run several clients side by side, each with a fixed ID.
	changedID := usedAnotherID && !sessions.HasThis && sessions.Connected == 0
	var habits traffic.Habits
	habits.Set(traffic.ChangingClientID, request.ClientID == "" || changedID)
	habits.Set(traffic.NoSessionExpiry, request.SessionExpiry == 0)
	m.note(client, habits, now)
}

// NotePublish measures and judges a message as it came.
func (m *Monitor) NotePublish(client *journal.Publisher, message *wire.Message, version wire.Version, readPayload bool, now time.Time) {
	m.sizes.Add(PacketSize(message, version))
	var habits traffic.Habits
	var hasVersion bool
	for name := range wire.UserProperties(message.Properties) {
		hasVersion = hasVersion || string(name) == "v"
		prefixed := len(name) >= 2 && name[0]|0x20 == 'x' && name[1] == '-'
		habits.Set(traffic.PrefixedProperty, prefixed)
		habits.Set(traffic.LongProperty, len(name) > longestName && !prefixed)
	}
	habits.Set(traffic.NoVersion, !hasVersion)
	habits.Set(traffic.NoExpiry, !message.Expires)
	habits.Set(traffic.LowQoS, message.QoS < 2)
	habits.Set(traffic.Retained, message.Retain)
	habits.Set(traffic.JSON, looksLikeJSON(message.Payload))
	if readPayload {
		_, isEarly := traffic.EarlyCreated(message.Payload)
		habits.Set(traffic.Early, isEarly)
	}
	m.note(client, habits, now)
}

// NoteTooLarge counts a PUBLISH that was over limits.max_packet_size.
func (m *Monitor) NoteTooLarge() { m.report.TooLarge++ }

// looksLikeJSON needs only the first character, since no CBOR map starts with one of these.
func looksLikeJSON(payload []byte) bool {
	text := bytes.TrimLeft(bytes.TrimPrefix(payload, []byte("\uFEFF")), " \t\r\n")
	return len(text) > 0 && (text[0] == '{' || text[0] == '[')
}

// PacketSize is that of the message's PUBLISH, with its topic written out.
func PacketSize(m *wire.Message, version wire.Version) int {
	varint := func(n int) int { return (bits.Len(uint(n)|1) + 6) / 7 }
	size := 2 + len(m.Topic) + 2*int(min(m.QoS, 1)) + len(m.Payload)
	if properties := len(m.Properties); version == wire.V5 {
		if m.Expires {
			properties += 5
		}
		size += varint(properties) + properties
	}
	return 1 + varint(size) + size
}

// note leaves out Holdfast's own clients.
func (m *Monitor) note(client *journal.Publisher, habits traffic.Habits, now time.Time) {
	if habits == 0 || client.Tenant == config.SystemTenant {
		return
	}
	who := identity{client.Tenant, client.Name}
	known := m.identities[who]
	if known == nil {
		if len(m.identities) >= maxIdentities || m.ofTenant[who.tenant] >= maxIdentities/10 {
			m.report.Incomplete = true
			return
		}
		known = &findings{}
		m.identities[who] = known
		m.ofTenant[who.tenant]++
	}
	known.lastAt = now.UnixNano()
	// Publishing by HTTP is no change of a name's client ID.
	hidesOwnID := client.ClientID == mqtt.HTTPClientID && known.clientID != ""
	if len(client.ClientID) <= longestClientID && !hidesOwnID {
		known.clientID = client.ClientID
	}
	for habit := range traffic.HabitCount {
		known.counts[habit] += uint64(habits >> habit & 1)
	}
}

// Report returns all that has been noted.
func (m *Monitor) Report(maxPacketSize int) traffic.Report {
	report := m.report
	report.MaxPacketSize = maxPacketSize
	report.Sizes = m.sizes.Buckets()
	report.Largest = m.sizes.Largest
	for who, known := range m.identities {
		report.Nonconformers = append(report.Nonconformers, traffic.Nonconformer{
			Tenant: who.tenant, Name: who.name, ClientID: known.clientID, Last: time.Unix(0, known.lastAt).UTC(), Habits: traffic.Findings(known.counts),
		})
	}
	return report
}
