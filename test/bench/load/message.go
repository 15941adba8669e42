package load

import (
	"bytes"
	cryptorand "crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/google/uuid"

	"github.com/holdfast-mqtt/holdfast/envelope"
)

// The payload is {"i": 37(h'…'), "c": 1001({1: seconds, -9: nanoseconds}), "d": h'…'}, as the
// device library writes it but with fixed widths. Its last field is random, so it cannot be compressed.
const (
	payloadHead = "\xa3" + "\x61i\xd8\x25\x50----------------" + "\x61c\xd9\x03\xe9\xa2\x01\x1a----\x28\x1a----" + "\x61d\x5a----"

	idAt, secondsAt, nanosAt, lengthAt = 6, 30, 36, 43

	// MinPayloadBytes holds an ID and a time, and no data.
	MinPayloadBytes = len(payloadHead)

	idPlaceholder = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"
)

// template is an encoded PUBLISH, and the places in it that differ from message to message.
type template struct {
	packet                    []byte
	packetID, idText, payload []byte
	random                    *rand.ChaCha8
}

func newTemplate(stream Stream) *template {
	payload := append([]byte(payloadHead), make([]byte, stream.PayloadBytes-MinPayloadBytes)...)
	binary.BigEndian.PutUint32(payload[lengthAt:], uint32(stream.PayloadBytes-MinPayloadBytes))
	const week, version = 7 * 24 * 3600, "65536"
	packet := appendPacket(nil, &packets.Publish{Topic: stream.Topic, QoS: stream.QoS, PacketID: 1, Payload: payload, Properties: &packets.Properties{
		MessageExpiry: new(uint32(week)),
		User: []packets.User{
			{Key: envelope.PropertyID, Value: idPlaceholder},
			{Key: envelope.PropertyVersion, Value: version},
			{Key: envelope.PropertyTenant, Value: stream.Tenant},
		},
	}})
	_, lengthBytes := binary.Uvarint(packet[1:])
	afterTopic := packet[1+lengthBytes+2+len(stream.Topic):]
	packetID := afterTopic
	if stream.QoS == 0 {
		packetID = make([]byte, 2) // the packet has none
	}
	var seed [32]byte
	_, _ = cryptorand.Read(seed[:]) // never fails
	return &template{
		packet: packet, packetID: packetID, idText: afterTopic[bytes.Index(afterTopic, []byte(idPlaceholder)):],
		payload: packet[len(packet)-len(payload):], random: rand.NewChaCha8(seed),
	}
}

// appendNext appends a message with a new UUID v7 and the present time.
func (t *template) appendNext(out []byte, packetID uint16) []byte {
	id, now := uuid.Must(uuid.NewV7FromReader(t.random)), time.Now()
	binary.BigEndian.PutUint16(t.packetID, packetID)
	text := t.idText
	for _, group := range [][]byte{id[:4], id[4:6], id[6:8], id[8:10], id[10:]} {
		text = text[hex.Encode(text, group)+1:]
	}
	copy(t.payload[idAt:], id[:])
	binary.BigEndian.PutUint32(t.payload[secondsAt:], uint32(now.Unix()))
	binary.BigEndian.PutUint32(t.payload[nanosAt:], uint32(now.Nanosecond()))
	_, _ = t.random.Read(t.payload[MinPayloadBytes:]) // never fails
	return append(out, t.packet...)
}
