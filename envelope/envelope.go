// Package envelope reads what Holdfast needs to know about a message: its ID (i), tenant (t),
// version (v), encoding (e) and creation time (c). docs/messages.md states the rules. A Reader does
// the same for the payloads of devices that know nothing of Holdfast.
package envelope

import (
	"cmp"

	"github.com/holdfast-mqtt/holdfast/internal/document/raw"
)

// The names of the envelope's user properties.
const (
	PropertyID       = "i"
	PropertyTenant   = "t"
	PropertyVersion  = "v"
	PropertyEncoding = "e"
)

// The encodings, as they are stored.
const (
	Gzip     = "gzip"
	Identity = "identity"
)

// MaxSize is the largest payload after unpacking, in bytes.
const MaxSize = raw.MaxSize

// Format is the media type that a body turned out to have.
type Format string

// The formats of a body.
const (
	CBOR Format = "application/cbor"
	JSON Format = "application/json"
)

// Property is an MQTT user property.
type Property struct {
	Name, Value string
}

// Message is what could be read. A field that could not be read has its zero value.
type Message struct {
	ID ID
	// TextID takes the place of ID if a Rule gives one that is neither a UUID nor a 64-bit integer.
	TextID string
	Tenant ID
	// Version is the first v property, as sent.
	Version string
	// Encoding is Gzip for a payload that is gzip, declared or not. Otherwise it is the
	// e property: Gzip or Identity in any case become those, and anything else stays as sent.
	Encoding string
	// CreatedNanos counts from 1970. Zero is a time too, so HasCreated says whether there is one.
	CreatedNanos int64
	HasCreated   bool
	// CreatedOnArrival means that a Rule has taken the time from Publish.Received, so a resend gets another.
	CreatedOnArrival bool
	// Body is the payload after gunzip. If it was not packed, Body is the same memory.
	Body []byte
	// Format is set only if Body is a well-formed map within the limits.
	Format Format
}

// Read applies the rules to a message. It returns all that could be read even with an error,
// which is always an *Error. Of several broken rules it reports the first in the order ID, tenant,
// encoding, payload, creation time; a payload that cannot be read is not blamed for a missing i or c.
// Read is safe for concurrent use, and changes none of its arguments.
func Read(properties []Property, contentType string, payload []byte) (Message, error) {
	var m Message
	p := readProperties(properties)
	m.Version = p.version
	encodingErr := m.unpack(p, payload)

	fields := payloadFields{wantID: !p.id.seen}
	var payloadErr *Error
	if m.Body != nil || encodingErr == nil {
		m.Format, payloadErr = fields.read(m.Body, contentType)
	}

	id := p.id
	if !id.seen {
		id = fields.id
	}
	m.ID, m.Tenant = id.value, p.tenant.value
	m.CreatedNanos, m.HasCreated = fields.created.value, fields.created.seen && fields.created.err == nil

	if !id.seen && m.Format != "" {
		id.err = broken(MissingID, "neither the user properties nor the payload have an i; set the property i to a UUID or a 64-bit integer")
	}
	if !fields.created.seen && m.Format != "" {
		fields.created.err = broken(MissingCreated, `the payload has no creation time; add the key c, in lower case, to its outermost map, such as "c": "2026-09-21T14:13:20Z"`)
	}
	if err := cmp.Or(id.err, p.tenantError(), p.encoding.err, encodingErr, payloadErr, fields.created.err); err != nil {
		return m, err
	}
	return m, nil
}
