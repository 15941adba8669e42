package transport

import (
	"bytes"
	"errors"
	"io"
	"strconv"

	"github.com/eclipse/paho.golang/packets"

	"github.com/holdfast-mqtt/holdfast/client/internal/outbox"
	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/frame"
)

// These bound what a broker can make the device allocate.
const (
	maxControlPacket = 128 << 10
	maxDelivery      = envelope.MaxSize + maxControlPacket
)

var (
	errHungUp = errors.New("it closed the connection")

	pingPacket       = []byte{packets.PINGREQ << 4, 0}
	disconnectPacket = []byte{packets.DISCONNECT << 4, 0}
)

// Properties returns a message's user properties.
func Properties(m *outbox.Message) []envelope.Property {
	properties := []envelope.Property{
		{Name: envelope.PropertyID, Value: m.ID},
		{Name: envelope.PropertyVersion, Value: strconv.FormatUint(uint64(m.Version), 10)},
		{Name: envelope.PropertyTenant, Value: m.Tenant},
	}
	if m.Gzip {
		properties = append(properties, envelope.Property{Name: envelope.PropertyEncoding, Value: envelope.Gzip})
	}
	return properties
}

func userProperties(m *outbox.Message) (user []packets.User) {
	for _, p := range Properties(m) {
		user = append(user, packets.User{Key: p.Name, Value: p.Value})
	}
	return user
}

func writePublish(out *bytes.Buffer, m *outbox.Message, qos byte, id uint16) error {
	properties := &packets.Properties{MessageExpiry: &m.Expiry, ResponseTopic: m.ResponseTopic, CorrelationData: m.CorrelationData, User: userProperties(m)}
	_, err := (&packets.Publish{Topic: m.Topic, QoS: qos, PacketID: id, Properties: properties, Payload: m.Payload}).WriteTo(out)
	return err
}

// readPacket returns only the type of a PUBLISH that is not wanted.
func readPacket(in *frame.Reader, wantPublish bool) (*packets.ControlPacket, error) {
	head, err := in.Head()
	switch {
	case errors.Is(err, io.EOF):
		return nil, errHungUp
	case err != nil:
		return nil, err
	case head.Type() != packets.PUBLISH:
		return in.Packet(maxControlPacket)
	case wantPublish:
		return in.Packet(maxDelivery)
	}
	return in.Skip(head)
}
