package recipes

import (
	"cmp"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/document"
	"github.com/holdfast-mqtt/holdfast/internal/rules"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const mount = "1/device/telemetry/stock/"

func TestEachRecipeReadsItsFirmware(t *testing.T) {
	p := readPage(t)
	for heading := range p {
		if heading != commonSection {
			t.Run(heading, func(t *testing.T) { checkSamples(t, load(t, p.overlay(t, heading)), samples[heading]) })
		}
	}
}

func TestRecipesWorkSideBySide(t *testing.T) {
	headings := slices.Sorted(maps.Keys(samples))
	c := load(t, readPage(t).overlay(t, headings...))
	for _, heading := range headings {
		t.Run(heading, func(t *testing.T) { checkSamples(t, c, samples[heading]) })
	}
}

func TestTheLastRuleIsTheOneThatInitWrites(t *testing.T) {
	onPage := load(t, readPage(t).overlay(t)).Routes["telemetry"].Read
	if initial := load(t, "").Routes["telemetry"].Read; !slices.Equal(onPage, initial) {
		t.Errorf("the page has %+v, and init writes %+v", onPage, initial)
	}
}

func TestTasmotasListenerIsValid(t *testing.T) {
	c := load(t, readPage(t).block(t, "Tasmota", "brokers:"))
	if listeners := c.Brokers["a"].Listeners; len(listeners) != 2 {
		t.Errorf("the listeners are %+v", listeners)
	}
}

func checkSamples(t *testing.T, c *config.Config, all []sample) {
	if len(all) == 0 {
		t.Fatal("the recipe has no samples")
	}
	b := newBroker(c)
	taken := map[store.Key]sample{}
	for _, s := range all {
		message, reason := b.publish(s)
		if reason != s.fails {
			t.Errorf("%s %s: its failure is %q, want %q", s.topic, s.payload, reason, s.fails)
		}
		if reason != "" {
			continue
		}
		checkMessage(t, s, message)
		if resent, _ := b.publish(s); (resent.Key == message.Key) != s.merged {
			t.Errorf("%s %s: a resend is merged: %t, want %t", s.topic, s.payload, !s.merged, s.merged)
		}
		if other, clash := taken[message.Key]; clash {
			t.Errorf("%s %s has the key of %s %s", s.topic, s.payload, other.topic, other.payload)
		}
		taken[message.Key] = s
	}
}

func checkMessage(t *testing.T, s sample, m store.Message) {
	t.Helper()
	created := time.Unix(0, m.CreatedNanos).UTC().Format(time.RFC3339Nano)
	if want := cmp.Or(s.created, m.ReceivedAt.Format(time.RFC3339Nano)); created != want {
		t.Errorf("%s %s: created at %s, want %s", s.topic, s.payload, created, want)
	}
	if hasID := m.ID != ""; hasID != s.merged || s.id != "" && m.ID != s.id {
		t.Errorf("%s %s: the ID is %q", s.topic, s.payload, m.ID)
	}
	if body, want := string(m.EncodedBody), cmp.Or(s.body, s.payload); body != want {
		t.Errorf("%s: the body is %s, want %s", s.topic, body, want)
	}
}

// broker gives each publish a position and a time of its own, and passes it to dedupe's rules.
type broker struct {
	reader rules.Reader
	offset uint64
}

func newBroker(c *config.Config) *broker {
	toJSON := func(unpacked []byte) ([]byte, error) { return document.ToJSON(unpacked) }
	return &broker{reader: rules.Reader{Routes: c.Routes, EncodeBody: toJSON}}
}

func (b *broker) publish(s sample) (_ store.Message, reason string) {
	b.offset++
	source := store.Source{Broker: "a", Log: "00000000000000a1", Offset: b.offset}
	entry := store.Failure{Arrival: store.Arrival{
		Raw:   store.Raw{Topic: mount + s.topic, Payload: []byte(s.payload), Properties: []store.Property{{Name: envelope.PropertyTenant, Value: "1"}}},
		Route: "telemetry", Client: "device", Source: source, Position: source.Position(),
		ReceivedAt: time.Date(2026, 3, 2, 10, 0, int(b.offset), 0, time.UTC),
	}}
	message, _ := b.reader.Read(&entry)
	return message, string(entry.Reason)
}
