package processor

import (
	"fmt"
	"time"

	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/document"
	"github.com/holdfast-mqtt/holdfast/internal/document/payload"
)

// Message is a stored message, with the fields of its document. What is not known is zero. A handler
// may keep a message, but must not change its slices: the same ones come again after a failure.
type Message struct {
	// Key is the document's _id in hex. It is the same each time that a message comes, so it serves as an
	// idempotency key for an effect outside MongoDB.
	Key string
	// Tenant and ID are in their stored spellings.
	Tenant, ID string
	Topic      string
	// Client is the publisher's name.
	Client string
	// Payload is exactly as it was published, so it may be packed. See Decode.
	Payload []byte
	// CreatedAt is the sender's time, to the nanosecond. ReceivedAt is the broker's, and StoredAt is dedupe's.
	CreatedAt, ReceivedAt, StoredAt time.Time
	// Version is that of the payload's schema, and Encoding says how the payload is written.
	Version, Encoding string

	// These are the MQTT properties. Properties has the user properties that no other field holds, in order.
	ContentType     string
	ResponseTopic   string
	CorrelationData []byte
	PayloadFormat   byte
	Properties      []envelope.Property

	// Broker is where the stored copy came from. On Holdfast's own brokers, Log and Offset name its record.
	Broker, Log string
	Offset      uint64
}

// Decode unpacks the payload, and reads it into a pointer to a struct or a map. It goes by the struct's
// json tags, and for CBOR by its cbor tags where it has them. A payload that is no CBOR map or JSON object,
// such as 21.5 or ON, is read as a map with the one key "value".
func (m Message) Decode(into any) error {
	body, err := envelope.Unpack(m.Payload)
	if err == nil {
		body, err = document.AsMap(body)
	}
	if err == nil {
		err = payload.Unmarshal(body, into)
	}
	if err != nil {
		return fmt.Errorf("cannot decode the payload on %.200q: %w", m.Topic, err)
	}
	return nil
}
