package ingest

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/eclipse/paho.golang/packets"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// Payloads and properties are cut from slabs, so that a message costs few allocations.
const (
	slabBytes      = 32 << 10
	slabProperties = 512
)

var errBadPublish = errors.New("a PUBLISH that is malformed, or has a topic alias that ingest did not allow")

// delivery is a PUBLISH.
type delivery struct {
	store.Raw
	qos byte
	id  uint16
}

// publishReader stands in for paho's codec, which allocates for every field. Text that the previous
// message had in the same place is shared with it.
type publishReader struct {
	previous   store.Raw
	payloads   []byte
	properties []store.Property
	user       []store.Property

	rest      []byte
	malformed bool
}

// readBody returns a packet's first byte and its body, which is valid until the next read.
func readBody(in *bufio.Reader) (header byte, body []byte, err error) {
	const largest = 1<<28 - 1
	if header, err = in.ReadByte(); err != nil {
		return 0, nil, err
	}
	size, err := binary.ReadUvarint(in) // MQTT's variable byte integer is the same encoding
	switch {
	case err != nil:
	case size > largest:
		err = errors.New("a packet is longer than MQTT allows")
	case int(size) > in.Size():
		body = make([]byte, size)
		_, err = io.ReadFull(in, body)
	default:
		if body, err = in.Peek(int(size)); err == nil {
			_, err = in.Discard(len(body))
		}
	}
	return header, body, err
}

func (r *publishReader) decode(header byte, body []byte) (d delivery, err error) {
	r.rest, r.malformed, r.user = body, false, r.user[:0]
	d.qos, d.Topic = header>>1&3, r.text(r.previous.Topic)
	if d.qos > 0 {
		d.id = uint16(r.uint16())
	}
	properties := r.take(r.varint())
	payload := r.rest
	for r.rest = properties; len(r.rest) > 0; {
		r.property(&d.Raw)
	}
	if r.malformed || d.qos > 2 {
		return d, errBadPublish
	}
	d.Payload, d.Properties = cut(&r.payloads, payload, slabBytes), cut(&r.properties, r.user, slabProperties)
	r.previous = d.Raw
	r.previous.Payload = nil
	return d, nil
}

func (r *publishReader) property(m *store.Raw) {
	switch r.take(1)[0] {
	case packets.PropUser:
		var usual store.Property
		if len(r.user) < len(r.previous.Properties) {
			usual = r.previous.Properties[len(r.user)]
		}
		r.user = append(r.user, store.Property{Name: r.text(usual.Name), Value: r.text(usual.Value)})
	case packets.PropPayloadFormat:
		if format := r.take(1); format != nil {
			m.PayloadFormat = format[0]
		}
	case packets.PropMessageExpiry:
		r.take(4)
	case packets.PropContentType:
		m.ContentType = r.text(r.previous.ContentType)
	case packets.PropResponseTopic:
		m.ResponseTopic = r.text(r.previous.ResponseTopic)
	case packets.PropCorrelationData:
		m.CorrelationData = slices.Clone(r.take(r.uint16()))
	case packets.PropSubscriptionIdentifier:
		r.varint()
	default:
		r.rest, r.malformed = nil, true
	}
}

func (r *publishReader) take(n int) []byte {
	if n > len(r.rest) {
		r.rest, r.malformed = nil, true
		return nil
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *publishReader) uint16() int {
	if number := r.take(2); number != nil {
		return int(binary.BigEndian.Uint16(number))
	}
	return 0
}

func (r *publishReader) varint() int {
	number, n := binary.Uvarint(r.rest[:min(len(r.rest), 4)])
	if n <= 0 {
		n = len(r.rest) + 1
	}
	r.take(n)
	return int(number)
}

func (r *publishReader) text(usual string) string {
	if text := r.take(r.uint16()); string(text) != usual {
		return string(text)
	}
	return usual
}

// cut copies items into a slab, unless they would waste much of one.
func cut[T byte | store.Property](slab *[]T, items []T, slabSize int) []T {
	if len(items) > slabSize/8 {
		return slices.Clone(items)
	}
	if len(items) > cap(*slab)-len(*slab) {
		*slab = make([]T, 0, slabSize)
	}
	start := len(*slab)
	*slab = append(*slab, items...)
	return slices.Clip((*slab)[start:])
}
