package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/envelope"
)

// Content tells two messages at one position apart. A broker that goes back in time, as with a
// reverted snapshot, gives a position of its log to a second message.
type Content struct {
	Topic   string
	Payload []byte
	// ReceivedAt counts to the millisecond, which is all that a store keeps.
	ReceivedAt time.Time
}

// Content returns that of the message.
func (a *Arrival) Content() Content { return Content{a.Topic, a.Payload, a.ReceivedAt} }

// Content returns that of the message.
func (m *Message) Content() Content { return Content{m.Topic, m.Payload, m.ReceivedAt} }

// Content returns that of the stored message.
func (c *Copy) Content() Content { return Content{c.Topic, c.Payload, c.ReceivedAt} }

// Equal reports whether both are one arrival of one message.
func (c Content) Equal(other Content) bool {
	return c.ArrivedWith(other) && c.Topic == other.Topic && bytes.Equal(c.Payload, other.Payload)
}

// ArrivedWith reports whether both have the same time of arrival.
func (c Content) ArrivedWith(other Content) bool {
	return c.ReceivedAt.UnixMilli() == other.ReceivedAt.UnixMilli()
}

// Conflict explains why two messages with one ID are no copies of each other. It is empty if they are.
func (c Content) Conflict(stored Content) string {
	const cure = " is stored already; give each message an ID of its own, and resend a message only unchanged"
	switch {
	case c.Topic != stored.Topic:
		return "a message with this ID and another topic" + cure
	case !samePayload(c.Payload, stored.Payload):
		return "a message with this ID and another payload" + cure
	}
	return ""
}

// samePayload looks through gzip, which packs the same bytes in many ways.
func samePayload(a, b []byte) bool {
	if bytes.Equal(a, b) {
		return true
	}
	a, aErr := envelope.Unpack(a)
	b, bErr := envelope.Unpack(b)
	return aErr == nil && bErr == nil && bytes.Equal(a, b)
}

// Digest stands for the content in a key, so it must never change.
type Digest [8]byte

// Digest returns one that is never zero, because zero marks a position's first key.
func (c Content) Digest() Digest {
	head := binary.BigEndian.AppendUint64(make([]byte, 0, 128), uint64(c.ReceivedAt.UnixMilli()))
	head = append(binary.BigEndian.AppendUint32(head, uint32(len(c.Topic))), c.Topic...)
	hash := sha256.New()
	hash.Write(head)
	hash.Write(c.Payload)
	digest := Digest(hash.Sum(head[:0]))
	digest[0] |= 1
	return digest
}

// KeyPair is the two keys that a message can have if a position of a log names it. The message
// takes First, unless another has that. Second ends in the digest of the content, so no other
// message can have it. The zero KeyPair means that the message has only one possible key.
type KeyPair struct{ First, Second Key }

// IsZero reports whether the message has only one possible key.
func (p KeyPair) IsZero() bool { return p.First == "" }

// Holds reports whether a stored document is the message with these keys and this content.
func (p KeyPair) Holds(stored *Copy, content Content) bool {
	return stored.Key == p.Second || stored.Key == p.First && content.Equal(stored.Content())
}

// Pair returns both keys of a message, given either of its keys in messages.
func (k Key) Pair(content Content) KeyPair {
	rest := k.withoutName().withoutName()
	if len(rest) != restSize || rest[0] != restLog {
		return KeyPair{}
	}
	return k.pair(content)
}

// Pair returns both keys of a message in failed, given either of them.
func (p Position) Pair(content Content) KeyPair {
	if p[0] != restLog {
		return KeyPair{}
	}
	return p.Key().pair(content)
}

func (k Key) pair(content Content) KeyPair {
	var none Digest
	digest, prefix := content.Digest(), k[:len(k)-len(none)]
	return KeyPair{First: prefix + Key(none[:]), Second: prefix + Key(digest[:])}
}

// Arrival turns a document back into a message, for an entry in failed. The fields that were read
// from the message become user properties again, so that a retry reads the same.
func (m *Message) Arrival() Arrival {
	read := []Property{
		{envelope.PropertyID, m.ID}, {envelope.PropertyTenant, m.Tenant},
		{envelope.PropertyVersion, m.Version}, {envelope.PropertyEncoding, m.Encoding},
	}
	if id, _ := envelope.ParseID(m.ID); id.String() != m.ID {
		read = read[1:] // only a read rule gives such an ID, and it finds it again
	}
	read = slices.DeleteFunc(read, func(p Property) bool { return p.Value == "" || slices.Contains(m.Properties, p) })
	return Arrival{
		Position: m.ownPosition(), Source: m.Source, Client: m.Client, ReceivedAt: m.ReceivedAt,
		Raw: Raw{
			Topic: ValidText(m.Topic), Payload: m.Payload, ContentType: m.ContentType, Properties: append(read, m.Properties...),
			ResponseTopic: m.ResponseTopic, CorrelationData: m.CorrelationData, PayloadFormat: m.PayloadFormat,
		},
	}
}

// ownPosition makes up a position for a document. It is the same each time, and no received message has
// it.
func (m *Message) ownPosition() Position {
	digest := m.Content().Digest()
	sum := sha256.Sum256(append(digest[:], m.Key...))
	return batchPosition(BatchID(sum[:]), 0)
}
