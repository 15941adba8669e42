package transport

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/eclipse/paho.golang/packets"

	"github.com/holdfast-mqtt/holdfast/client/internal/outbox"
	"github.com/holdfast-mqtt/holdfast/envelope"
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

func writePublish(out *bytes.Buffer, m *outbox.Message, qos byte, id uint16) error {
	properties := &packets.Properties{MessageExpiry: &m.Expiry}
	for _, p := range Properties(m) {
		properties.User = append(properties.User, packets.User{Key: p.Name, Value: p.Value})
	}
	_, err := (&packets.Publish{Topic: m.Topic, QoS: qos, PacketID: id, Properties: properties, Payload: m.Payload}).WriteTo(out)
	return err
}

// writeAnswer writes a successful PUBACK, PUBREC, PUBREL or PUBCOMP.
func writeAnswer(out *bytes.Buffer, kind byte, id uint16) {
	first := kind << 4
	if kind == packets.PUBREL {
		first |= 2 // [MQTT-3.6.1-1]
	}
	out.Write([]byte{first, 2, byte(id >> 8), byte(id)})
}

// readPacket looks at the length before the codec does, which allocates whatever it is told.
// Of a PUBLISH that is not wanted, it returns only the type.
func readPacket(r *bufio.Reader, wantPublish bool) (*packets.ControlPacket, error) {
	first, length, headSize, err := peekHead(r)
	switch kind := first >> 4; {
	case err != nil:
		return nil, err
	case kind == packets.PUBLISH && !wantPublish, kind == packets.DISCONNECT && length == 0:
		// The codec cannot read a DISCONNECT that leaves out its reason code.
		_, err := r.Discard(headSize + length)
		return packets.NewControlPacket(kind), err
	case length > maxDelivery, length > maxControlPacket && kind != packets.PUBLISH:
		return nil, fmt.Errorf("it sent a packet of %d bytes", length)
	}
	return packets.ReadPacket(r)
}

func peekHead(r *bufio.Reader) (first byte, length, size int, err error) {
	for size = 2; size <= 5; size++ {
		head, err := r.Peek(size)
		if errors.Is(err, io.EOF) {
			return 0, 0, 0, errHungUp
		} else if err != nil {
			return 0, 0, 0, err
		}
		if value, n := binary.Uvarint(head[1:]); n > 0 {
			return head[0], int(value), size, nil
		}
	}
	return 0, 0, 0, errors.New("it sent a packet with a malformed length")
}
