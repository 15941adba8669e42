package envelope

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/document/instant"
	"github.com/holdfast-mqtt/holdfast/internal/document/raw"
)

// Publish is a message as it reached the broker.
type Publish struct {
	Topic      string
	Properties []Property
	Payload    []byte
	Received   time.Time
}

// Reader reads messages by one Rule. It is safe for concurrent use.
type Reader struct {
	rule     Rule
	pointers pointers
	format   instant.Format
}

// Read is the package's Read under the rule. The payload may be anything, as long as it has what the rule points to.
func (r *Reader) Read(p Publish) (Message, error) {
	var m Message
	given := readProperties(p.Properties)
	m.Version = given.version
	encodingErr, payloadErr := m.unpackAnything(given, p.Payload)

	// A store keeps milliseconds, and a message that is read again from there must get the same time.
	fields := ruleFields{reader: r, received: p.Received.Truncate(time.Millisecond)}
	sought := r.pointers
	if r.rule.ID == "" && given.id.seen {
		sought.id, fields.id = nil, field[anyID]{seen: true, value: anyID{id: given.id.value}, err: given.id.err}
	}
	payload := raw.Payload{}
	if payloadErr == nil {
		payload = raw.Classify(m.Body)
	}
	m.Format = formatOf(payload)
	fields.collect(payload, sought)
	if errors.Is(payload.Flaw, raw.ErrTooDeep) {
		payloadErr = malformed("", payload.Flaw, "")
	}
	switch {
	case !sought.leadAnywhere():
		payloadErr = nil
	case payloadErr == nil && encodingErr == nil:
		fields.reportMissing(payload, sought)
	}

	m.Tenant, m.ID, m.TextID = given.tenant.value, fields.id.value.id, fields.id.value.text
	r.date(&m, &fields)
	if r.rule.ID == IDContent && m.HasCreated && !m.CreatedOnArrival {
		m.TextID = contentID(p.Topic, m.Body)
	}
	if err := cmp.Or(fields.id.err, given.tenantError(), given.encoding.err, encodingErr, payloadErr, fields.created.err); err != nil {
		return m, err
	}
	return m, nil
}

// unpackAnything is unpack for a payload that may begin like gzip by chance.
func (m *Message) unpackAnything(given declared, payload []byte) (encodingErr, payloadErr *Error) {
	err := m.unpack(given, payload)
	switch {
	case err != nil && err.Reason == TooLarge, len(m.Body) > MaxSize:
		return nil, tooLarge()
	case err != nil && m.Body == nil && (given.encoding.value == "" || given.encoding.value == Identity):
		m.Encoding, m.Body = given.encoding.value, payload
		return nil, nil
	}
	return err, nil
}

func formatOf(payload raw.Payload) Format {
	switch {
	case !payload.IsMap():
		return ""
	case payload.Kind == raw.JSONValue:
		return JSON
	default:
		return CBOR
	}
}

// clockSetSince is the start of the year 2000. A device that gives an earlier time has not set its clock.
const clockSetSince = 946_684_800 * int64(time.Second)

func (r *Reader) date(m *Message, fields *ruleFields) {
	m.CreatedNanos, m.HasCreated = fields.created.value, fields.created.seen && fields.created.err == nil
	if r.rule.Created == CreatedReceived || r.allowsUnsetClock() && m.HasCreated && m.CreatedNanos < clockSetSince {
		m.CreatedNanos, m.HasCreated, m.CreatedOnArrival = fields.received.UnixNano(), true, true
	}
}

// allowsUnsetClock is false for a plain c, where an early time is the sender's own choice.
func (r *Reader) allowsUnsetClock() bool { return r.rule.Created != "" || r.rule.ID == IDContent }

// contentID is stored, so it must never change. No topic has a NUL.
func contentID(topic string, body []byte) string {
	hash := sha256.New()
	hash.Write(append([]byte(topic), 0))
	hash.Write(body)
	return "content:" + hex.EncodeToString(hash.Sum(nil)[:16])
}
