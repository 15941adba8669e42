package load

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/google/uuid"

	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/brokertest"
	"github.com/holdfast-mqtt/holdfast/internal/testenv"
)

func TestEachMessageConformsAndIsNew(t *testing.T) {
	for _, size := range []int{MinPayloadBytes, 200, 16 << 10} {
		message := newTemplate(Stream{Topic: "7/pump/telemetry", Tenant: "7", PayloadBytes: size, QoS: 2})
		seen := map[envelope.ID]bool{}
		for packetID := uint16(250); packetID < 260; packetID++ {
			before := time.Now().UnixNano()
			decoded, err := packets.ReadPacket(bytes.NewReader(message.appendNext(nil, packetID)))
			must(t, err)
			publish := decoded.Content.(*packets.Publish)
			var properties []envelope.Property
			for _, p := range publish.Properties.User {
				properties = append(properties, envelope.Property{Name: p.Key, Value: p.Value})
			}
			whole, err := envelope.Read(properties, "", publish.Payload)
			must(t, err)
			withoutProperty, err := envelope.Read(properties[1:], "", publish.Payload)
			must(t, err)
			if whole.ID != withoutProperty.ID || seen[whole.ID] || uuid.MustParse(whole.ID.String()).Version() != 7 {
				t.Errorf("the IDs are %s and %s, want one new UUID v7", whole.ID, withoutProperty.ID)
			}
			seen[whole.ID] = true
			if publish.PacketID != packetID || publish.QoS != 2 || len(publish.Payload) != size || whole.CreatedNanos < before || whole.CreatedNanos > time.Now().UnixNano() {
				t.Errorf("packet ID %d, QoS %d, %d bytes, created at %d", publish.PacketID, publish.QoS, len(publish.Payload), whole.CreatedNanos)
			}
		}
	}
}

func TestLoadOnABroker(t *testing.T) {
	authority := brokertest.NewAuthority(t)
	broker := brokertest.Start(t, authority, nil)
	dial := func(name, role string) *Conn {
		conn, err := Dial(t.Context(), Client{Address: broker.Addr(), TLS: authority.Client(t, "7", name, role), ID: name})
		must(t, err)
		t.Cleanup(conn.Close)
		return conn
	}
	pump, reader := dial("pump", "device"), dial("reader", "application")
	must(t, reader.Subscribe(t.Context(), "7/+/telemetry/#"))
	// The window is beyond the broker's Receive Maximum.
	stream := Stream{Topic: "7/pump/telemetry", Tenant: "7", Messages: 2500, PayloadBytes: 200, InFlight: 2000}
	for stream.QoS = 1; stream.QoS <= 2; stream.QoS++ {
		must(t, pump.Publish(t.Context(), stream))
	}
	if end := broker.Status().Channels[0].End; end != 5000 {
		t.Errorf("the channel has %d records, want 5000", end)
	}
	must(t, reader.Consume(t.Context(), 5000))
	testenv.Eventually(t, "the reader's position to reach the end", func() bool {
		channels, err := broker.Admin().Channels(t.Context(), 0)
		must(t, err)
		consumers := channels[0].Consumers
		return consumers[len(consumers)-1].Lag == 0
	})

	for want, err := range map[string]error{
		"cannot subscribe": pump.Subscribe(t.Context(), "8/#"),
		"give from 1 to 2": pump.Publish(t.Context(), Stream{}),
		"may not publish":  pump.Publish(t.Context(), Stream{Topic: "8/pump/telemetry", Messages: 1, PayloadBytes: 200, QoS: 2, InFlight: 1}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
