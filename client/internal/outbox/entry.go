package outbox

import "time"

// Message is all that is needed to send the same PUBLISH again. It never changes.
type Message struct {
	Topic   string `cbor:"1,keyasint"`
	ID      string `cbor:"2,keyasint"`
	Tenant  string `cbor:"3,keyasint"`
	Version uint32 `cbor:"4,keyasint"`
	// Expiry is in seconds.
	Expiry  uint32 `cbor:"5,keyasint"`
	Gzip    bool   `cbor:"6,keyasint,omitempty"`
	Payload []byte `cbor:"7,keyasint"`
	// Broker is the URL of the one broker that this copy is for. It is empty if any will do.
	Broker string `cbor:"8,keyasint,omitempty"`
	// The first release passes over these two keys, so they need no new format version.
	ResponseTopic   string `cbor:"9,keyasint,omitempty"`
	CorrelationData []byte `cbor:"10,keyasint,omitempty"`
}

// recordOverhead is an upper bound on the rest of a message's record.
const recordOverhead = 160

func (m *Message) size() int64 {
	return int64(len(m.Topic) + len(m.Broker) + len(m.Payload) + len(m.ResponseTopic) + len(m.CorrelationData) + recordOverhead)
}

// Kind is stored, so its values never change.
type Kind uint8

// The ways in which a message is given up on.
const (
	Expired  Kind = 1
	Refused  Kind = 2
	TooLarge Kind = 3
)

// Cause says why a message was given up on.
type Cause struct {
	Kind   Kind   `cbor:"1,keyasint"`
	Detail string `cbor:"2,keyasint"`
}

// Entry is one stay of a message in the outbox. It is settled once: acknowledged, or given up on.
type Entry struct {
	Message
	seq   uint64
	added time.Duration
	done  chan struct{}

	settled bool
	unheard bool
	cause   *Cause
	// requeuing keeps a second caller from collecting it while the first one's sync is under way.
	requeuing bool
}

// Done is closed when the entry is settled, or the outbox is closed.
func (e *Entry) Done() <-chan struct{} { return e.done }

// Outcome may be called once Done is closed. A settled entry with no cause was acknowledged.
func (e *Entry) Outcome() (settled bool, cause *Cause) { return e.settled, e.cause }

// Unheard may be called once Done is closed. It reports whether AcknowledgeUnheard settled the entry.
func (e *Entry) Unheard() bool { return e.unheard }

func (e *Entry) record() record {
	return record{Seq: e.seq, Message: &e.Message, Added: e.added, Cause: e.cause}
}

// usage is an amount of the outbox's room.
type usage struct {
	messages int
	bytes    int64
}

func (u *usage) add(e *Entry)    { u.messages++; u.bytes += e.size() }
func (u *usage) remove(e *Entry) { u.messages--; u.bytes -= e.size() }
