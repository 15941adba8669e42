package store

import (
	"encoding/json"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
)

// MaxDocumentBytes bounds the sum of a message's Size and its EncodedBody.
const MaxDocumentBytes = 15 << 20

// Message is a document in messages. Text that is not known is empty.
type Message struct {
	Key     Key
	Tenant  string
	ID      string
	Topic   string
	Payload []byte
	// CreatedNanos counts only with HasCreated, which a lenient route can leave false.
	CreatedNanos int64
	HasCreated   bool
	ReceivedAt   time.Time
	// StoredAt is set by the store.
	StoredAt    time.Time
	Version     string
	Encoding    string
	ContentType string
	Client      string
	// Properties are the user properties that no other field holds.
	Properties      []Property
	ResponseTopic   string
	CorrelationData []byte
	PayloadFormat   byte
	Source          Source

	// EncodedBody is the decoded payload on its way in, as EncodeBody made it.
	EncodedBody []byte
	// Body is the decoded payload on its way out.
	Body json.RawMessage
	// BodyOmitted says why a message on a route with decode: true has no body.
	BodyOmitted string
}

// CreatedAt returns the creation time, or the zero time if there is none.
func (m *Message) CreatedAt() time.Time {
	if !m.HasCreated {
		return time.Time{}
	}
	return time.Unix(0, m.CreatedNanos).UTC()
}

// Time returns one of the message's times; that of storing by default.
func (m *Message) Time(by config.MessageTime) time.Time {
	switch by {
	case config.TimeCreated:
		return m.CreatedAt()
	case config.TimeReceived:
		return m.ReceivedAt
	default:
		return m.StoredAt
	}
}

// Outcome is what Insert did with one message. The zero Outcome means that it was stored.
type Outcome struct {
	// Taken means that the key is in use.
	Taken bool
	// Refused is why the database would not have this message, such as a validator's verdict.
	Refused error
}

// Copy is what tells a duplicate of a stored message from a conflict with it.
type Copy struct {
	Key     Key
	Topic   string
	Payload []byte
	// Source and ReceivedAt tell the stored copy from its duplicates.
	Source     Source
	ReceivedAt time.Time
}
