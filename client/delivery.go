package client

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/holdfast-mqtt/holdfast/client/internal/copies"
	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/document/payload"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt"
)

// Delivery is a message from a subscription. Any MQTT message can be one: what it lacks is zero.
// The handler may keep it.
type Delivery struct {
	// Broker is the URL of the broker whose copy came first.
	Broker  string
	Topic   string
	ID      envelope.ID
	Created time.Time
	Version Version
	// Payload is as it was published, so it may be packed. See Decode.
	Payload []byte
	// Properties are all the user properties, in order.
	Properties []envelope.Property
	// Log and Offset name the record on that broker. Log is empty unless the topic lies in a channel.
	Log    string
	Offset uint64
	// ResponseTopic is where the sender wants an answer, and CorrelationData is what that answer should repeat.
	ResponseTopic, CorrelationData string
}

// Decode unpacks the payload, which is a CBOR map or a JSON object, and reads it into a pointer
// to a struct or a map. The keys "i" and "c" are among those that it reads.
func (d Delivery) Decode(into any) error {
	// With an ID and a tenant supplied, the format stays unset only if the payload itself is at fault.
	given := []envelope.Property{{Name: envelope.PropertyID, Value: "0"}, {Name: envelope.PropertyTenant, Value: "0"}}
	message, err := envelope.Read(given, "", d.Payload)
	if message.Format != "" {
		err = payload.Unmarshal(message.Body, into)
	}
	if err != nil {
		return fmt.Errorf("cannot decode the payload on %.200q: %w", d.Topic, err)
	}
	return nil
}

func readDelivery(broker string, packet *packets.Publish) (Delivery, envelope.Message) {
	d := Delivery{Broker: broker, Topic: packet.Topic, Payload: packet.Payload}
	d.ResponseTopic, d.CorrelationData = packet.Properties.ResponseTopic, string(packet.Properties.CorrelationData)
	for _, p := range packet.Properties.User {
		d.Properties = append(d.Properties, envelope.Property{Name: p.Key, Value: p.Value})
		switch p.Key {
		case mqtt.PropertyLog:
			d.Log = p.Value
		case mqtt.PropertyOffset:
			d.Offset, _ = strconv.ParseUint(p.Value, 10, 64)
		}
	}
	// A broken rule is the handler's to judge.
	message, _ := envelope.Read(d.Properties, packet.Properties.ContentType, d.Payload)
	d.ID = message.ID
	if message.HasCreated {
		d.Created = time.Unix(0, message.CreatedNanos).UTC()
	}
	if v, err := strconv.ParseUint(message.Version, 10, 32); err == nil {
		d.Version = Version{Major: uint16(v >> 16), Minor: uint8(v >> 8), Patch: uint8(v)}
	}
	return d, message
}

// receiver merges the brokers' deliveries into one stream without copies.
type receiver struct {
	brokers []string
	handler func(context.Context, Delivery) error
	onFloor func(context.Context, Floor)

	// mu is held through the handler, so that a copy is judged only when the first has its outcome.
	mu     sync.Mutex
	window *copies.Window
}

func (r *receiver) deliver(ctx context.Context, broker int, packet *packets.Publish) error {
	d, message := readDelivery(r.brokers[broker], packet)
	key := copies.KeyOf(d.Topic, message, d.Payload)
	hasID := !d.ID.IsZero()
	if text := commandID(d); !hasID && text != "" {
		key, hasID = key.WithText(text), true
	}
	log, _ := strconv.ParseUint(d.Log, 16, 64)
	arrival := copies.Arrival{
		Broker: uint16(broker), Record: d.Log != "", Log: log, Offset: d.Offset, PacketID: packet.PacketID, Redelivery: packet.Duplicate,
		First: slices.ContainsFunc(d.Properties, func(p envelope.Property) bool { return p.Name == mqtt.PropertyFirst }),
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.window.Drops(key, arrival) {
		return nil
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	err := r.handler(ctx, d)
	// Without an ID, nothing tells a copy from the same command given twice.
	if err == nil && hasID {
		r.window.Handled(key, arrival)
	}
	return err
}

// commandID returns a command's i, which may be any text. It is empty for another delivery.
func commandID(d Delivery) string {
	isCommand := slices.ContainsFunc(d.Properties, func(p envelope.Property) bool { return p.Name == mqtt.PropertyCommand })
	i := slices.IndexFunc(d.Properties, func(p envelope.Property) bool { return p.Name == envelope.PropertyID })
	if !isCommand || i < 0 {
		return ""
	}
	return d.Properties[i].Value
}

func (r *receiver) floor(ctx context.Context, broker int, notice mqtt.FloorNotice) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.onFloor != nil && ctx.Err() == nil {
		r.onFloor(ctx, Floor{
			Broker: r.brokers[broker], Channel: notice.Channel,
			Position: notice.Position, Floor: notice.Floor, Missed: notice.Missed, Damaged: notice.Damaged,
		})
	}
}
