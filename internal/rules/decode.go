package rules

import (
	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/document"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// A decoded body is in proportion up to bodyRatio times its message's size, and always up to smallBody. Only
// gzip can take one beyond that.
const (
	bodyRatio = 64
	smallBody = 64 << 10
)

const outOfProportion = "the decoded payload is over 64 times the size of the message, and its tenant has sent too many of those lately; " +
	"decode it when reading, or send it without gzip"

// anyPayload is a reading that takes any payload, and gives it the body that every rule would.
var anyPayload = config.Reading{Rule: envelope.Rule{ID: envelope.IDNone, Created: envelope.CreatedReceived}, HasRule: true}

// AddBody is decode for a stored message. It reports whether today's routes give the message's topic a body.
func (r *Reader) AddBody(m *store.Message) (wanted bool) {
	arrival := m.Arrival()
	how := r.treatmentOf(&arrival)
	if !how.decode {
		return false
	}
	if how.reading.HasRule {
		how.reading = anyPayload
	}
	m.BodyOmitted = ""
	read, _ := r.envelopes.read(&arrival, how.reading) // neither reading can fail
	r.decode(m, arrival.Size(), &read)
	return true
}

// decode adds the decoded payload to a document, or says why it cannot. The message is stored in either case.
func (r *Reader) decode(m *store.Message, size int, read *parsed) {
	if r.EncodeBody == nil {
		return
	}
	if read.Format == "" && (!read.reading.HasRule || read.Body == nil && len(m.Payload) > 0) {
		m.BodyOmitted = "the payload is no CBOR map or JSON object within the limits"
		return
	}
	// The unpacked size is asked for first, which spares the work on a body that would be left out.
	covered := max(bodyRatio*size, smallBody)
	if !r.draw(m.Tenant, len(read.Body)-covered) {
		m.BodyOmitted = outOfProportion
		return
	}
	covered = max(covered, len(read.Body))
	switch body, err := r.encodeBody(read); {
	case err != nil:
		m.BodyOmitted = err.Error()
	case size+len(body) > store.MaxDocumentBytes:
		m.BodyOmitted = "the message and its decoded payload are too large for one document; decode it when reading"
	case !r.draw(m.Tenant, len(body)-covered):
		m.BodyOmitted = outOfProportion
	default:
		m.EncodedBody = body
	}
}

func (r *Reader) encodeBody(read *parsed) ([]byte, error) {
	if !read.reading.HasRule {
		return r.EncodeBody(read.Body)
	}
	asMap, err := document.AsMap(read.Body)
	if err != nil {
		return nil, err
	}
	return r.EncodeBody(asMap)
}

func (r *Reader) draw(tenant string, bytes int) bool {
	return bytes <= 0 || r.Reserve == nil || r.Reserve(tenant, bytes)
}
