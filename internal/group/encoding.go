package group

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// The data of a chunk or an entry is a stored format. It is a sequence of messages without their bodies, which
// follow from the payloads. Each is its header and then its payload, and both are fields. A field is a length and so
// many bytes. All texts of a message are in the header, so reading them takes one allocation. A general codec takes
// one for each, and would be a third of a group's work.

var errSpoilt = store.Permanent(errors.New(`a message in the group's state is not as Holdfast wrote it; restore that database, or run "holdfast processors reset"`))

const (
	flagCreated = 1 << iota
	flagUsedKey
)

// textsOf lists the texts of a header, in their order.
func textsOf(m *Stored) [12]*string {
	return [...]*string{
		(*string)(&m.Key), &m.Tenant, &m.ID, &m.Topic, &m.Client, &m.Version, &m.Encoding, &m.ContentType,
		&m.ResponseTopic, &m.Source.Broker, &m.Source.Log, &m.Fault,
	}
}

func appendField[T ~string | ~[]byte](dst []byte, field T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(field))), field...)
}

func appendMessage(dst []byte, m marked) []byte {
	var room [256]byte
	header := appendField(appendField(room[:0], m.mark), m.CorrelationData)
	for _, text := range textsOf(m.Stored) {
		header = appendField(header, *text)
	}
	var flags int64
	if m.HasCreated {
		flags |= flagCreated
	}
	if m.hasUsedKey {
		flags |= flagUsedKey
	}
	for _, number := range [...]int64{flags, m.CreatedNanos, m.ReceivedAt.UnixMilli(), m.StoredAt.UnixMilli(), int64(m.PayloadFormat), int64(m.Source.Offset)} {
		header = binary.AppendUvarint(header, uint64(number))
	}
	for _, property := range m.Properties {
		header = appendField(appendField(header, property.Name), property.Value)
	}
	return appendField(appendField(dst, header), m.Payload)
}

// fields reads fields and numbers. Once it has failed, it gives only empty ones.
type fields[T string | []byte] struct {
	rest   T
	failed bool
}

func (f *fields[T]) number() int64 {
	number, size := binary.Uvarint([]byte(f.rest[:min(len(f.rest), binary.MaxVarintLen64)]))
	if size <= 0 {
		f.rest, f.failed = f.rest[:0], true
		return 0
	}
	f.rest = f.rest[size:]
	return int64(number)
}

func (f *fields[T]) next() (field T) {
	size := uint64(f.number())
	if size > uint64(len(f.rest)) {
		f.rest, f.failed = f.rest[:0], true
		return field
	}
	field, f.rest = f.rest[:size], f.rest[size:]
	return field
}

// readMessage fills in m from the start of data, of which it keeps nothing.
func readMessage(data []byte, m *marked) (rest []byte, err error) {
	outer := fields[[]byte]{rest: data}
	header := fields[string]{rest: string(outer.next())}
	m.Payload = append([]byte{}, outer.next()...)
	m.mark = Mark(header.next())
	m.CorrelationData = append([]byte(nil), header.next()...)
	for _, text := range textsOf(m.Stored) {
		*text = header.next()
	}
	flags := header.number()
	m.HasCreated, m.hasUsedKey, m.CreatedNanos = flags&flagCreated != 0, flags&flagUsedKey != 0, header.number()
	m.ReceivedAt, m.StoredAt = time.UnixMilli(header.number()).UTC(), time.UnixMilli(header.number()).UTC()
	m.PayloadFormat, m.Source.Offset = byte(header.number()), uint64(header.number())
	for header.rest != "" {
		m.Properties = append(m.Properties, store.Property{Name: header.next(), Value: header.next()})
	}
	if outer.failed || header.failed || len(m.mark) != markSize {
		return nil, errSpoilt
	}
	return outer.rest, nil
}
