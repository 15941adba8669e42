package load

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/google/uuid"

	"github.com/holdfast-mqtt/holdfast/envelope"
)

// IDKind is how a stream names its messages.
type IDKind string

// The kinds of ID. The zero value is UUIDv7.
const (
	UUIDv7  IDKind = "uuid7"
	UUIDv4  IDKind = "uuid4"
	Integer IDKind = "integer"
	// Text is for the JSON of a stock device.
	Text IDKind = "text"
)

// MinBytes is the smallest payload with such an ID.
func (k IDKind) MinBytes() int {
	if k == Text {
		return minStockBytes
	}
	return MinPayloadBytes
}

// The payload is {"c": 1001({1: seconds, -9: nanoseconds}), "n": number, "i": ID, "d": h'…'}, with
// fixed widths. Its last field is random, so it cannot be compressed, and follows from the number.
const (
	payloadHead  = "\xa4" + "\x61c\xd9\x03\xe9\xa2\x01\x1a----\x28\x1a----" + "\x61n\x1a----" + "\x61i"
	uuidField    = "\xd8\x25\x50----------------"
	integerField = "\x1b--------"
	dataHead     = "\x61d\x5a----"

	secondsAt, nanosAt, numberAt = 9, 15, 22

	// MinPayloadBytes holds an ID and a time, and no data.
	MinPayloadBytes = len(payloadHead + uuidField + dataHead)

	// firstInteger gives every integer ID the same number of digits.
	firstInteger = 1_000_000_000
)

// Message is what tells one of a stream's messages from the others.
type Message struct {
	// Number counts the stream's distinct messages from 0.
	Number       int
	CreatedNanos int64
	uuid         uuid.UUID
	idPrefix     string
}

// ID is in its stored spelling.
func (m Message) ID() string {
	if m.uuid == uuid.Nil {
		return m.idPrefix + strconv.Itoa(firstInteger+m.Number)
	}
	return m.uuid.String()
}

// template is an encoded PUBLISH, and the places in it that differ from message to message.
type template struct {
	packet                              []byte
	packetID, idText, payload, id, data []byte
	kind                                IDKind
	seed                                uint64
}

func newTemplate(stream Stream) *template {
	if stream.IDs == Text {
		return newStockTemplate(stream)
	}
	idField, placeholder := uuidField, strings.Repeat("x", len(uuid.Nil.String()))
	if stream.IDs == Integer {
		idField, placeholder = integerField, strings.Repeat("x", len(strconv.Itoa(firstInteger)))
	}
	head := payloadHead + idField + dataHead
	payload := append([]byte(head), make([]byte, stream.PayloadBytes-len(head))...)
	binary.BigEndian.PutUint32(payload[len(head)-4:], uint32(len(payload)-len(head)))
	const week, version = 7 * 24 * 3600, "65536"
	t := templateOf(stream, payload, &packets.Properties{
		MessageExpiry: new(uint32(week)),
		User: []packets.User{
			{Key: envelope.PropertyID, Value: placeholder},
			{Key: envelope.PropertyVersion, Value: version},
			{Key: envelope.PropertyTenant, Value: stream.Tenant},
		},
	})
	beforePayload := t.packet[:len(t.packet)-len(payload)]
	t.idText = t.packet[bytes.LastIndex(beforePayload, []byte(placeholder)):]
	t.id, t.data = t.payload[len(payloadHead)+strings.IndexByte(idField, '-'):], t.payload[len(head):]
	return t
}

func templateOf(stream Stream, payload []byte, properties *packets.Properties) *template {
	packet := appendPacket(nil, &packets.Publish{Topic: stream.Topic, QoS: stream.QoS, PacketID: 1, Payload: payload, Properties: properties})
	_, lengthBytes := binary.Uvarint(packet[1:])
	t := &template{
		packet: packet, packetID: packet[1+lengthBytes+2+len(stream.Topic):],
		payload: packet[len(packet)-len(payload):], kind: stream.IDs, seed: stream.Seed,
	}
	if stream.QoS == 0 {
		t.packetID = make([]byte, 2) // the packet has none
	}
	return t
}

func (t *template) newMessage(number int, created time.Time) Message {
	m := Message{Number: number, CreatedNanos: created.UnixNano()}
	if t.kind == Text {
		m.idPrefix = textIDPrefix
	}
	if t.kind == Integer || t.kind == Text {
		return m
	}
	const versionBits, variantBits = 0xf << 12, 3 << 62
	high := rand.Uint64()&^versionBits | 4<<12
	if t.kind != UUIDv4 {
		// RFC 9562 §6.2, method 3: a fraction of the millisecond follows the version.
		high = uint64(created.UnixMilli())<<16 | 7<<12 | uint64(m.CreatedNanos%1e6*4096/1e6)
	}
	binary.BigEndian.PutUint64(m.uuid[:], high)
	binary.BigEndian.PutUint64(m.uuid[8:], rand.Uint64()&^variantBits|2<<62)
	return m
}

// fill writes a message into the packet. The same message always gets the same bytes.
func (t *template) fill(m Message, packetID uint16) []byte {
	binary.BigEndian.PutUint16(t.packetID, packetID)
	if t.kind == Text {
		t.fillStock(m)
		return t.packet
	}
	if id := m.uuid[:]; t.kind == Integer {
		strconv.AppendInt(t.idText[:0], int64(firstInteger+m.Number), 10)
		binary.BigEndian.PutUint64(t.id, uint64(firstInteger+m.Number))
	} else {
		text := t.idText
		for i, group := range [...][]byte{id[:4], id[4:6], id[6:8], id[8:10], id[10:]} {
			if i > 0 {
				text[0], text = '-', text[1:]
			}
			text = text[hex.Encode(text, group):]
		}
		copy(t.id, id)
	}
	binary.BigEndian.PutUint32(t.payload[secondsAt:], uint32(m.CreatedNanos/1e9))
	binary.BigEndian.PutUint32(t.payload[nanosAt:], uint32(m.CreatedNanos%1e9))
	binary.BigEndian.PutUint32(t.payload[numberAt:], uint32(m.Number))
	fillData(t.data, t.seed, m.Number)
	return t.packet
}

func fillData(data []byte, seed uint64, number int) {
	random := rand.NewPCG(seed, uint64(number))
	var word [8]byte
	for len(data) > 0 {
		binary.LittleEndian.PutUint64(word[:], random.Uint64())
		data = data[copy(data, word[:]):]
	}
}

// Recognise returns the number in one of the stream's payloads, and whether its data is as it was sent.
func (s Stream) Recognise(payload []byte) (number int, intact bool) {
	if len(payload) != s.PayloadBytes {
		return 0, false
	}
	if s.IDs == Text {
		return s.recogniseStock(payload)
	}
	dataAt := MinPayloadBytes
	if s.IDs == Integer {
		dataAt = len(payloadHead + integerField + dataHead)
	}
	number = int(binary.BigEndian.Uint32(payload[numberAt:]))
	data := make([]byte, len(payload)-dataAt)
	fillData(data, s.Seed, number)
	return number, bytes.Equal(data, payload[dataAt:])
}

// Sample returns a new message of the stream and its payload, without sending it.
func (s Stream) Sample(number int) (Message, []byte) {
	t := newTemplate(s)
	m := t.newMessage(number, time.Now())
	t.fill(m, 1)
	return m, t.payload
}
