package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"github.com/google/uuid"
)

// Key is a message's duplicate key. It holds bytes, not text.
//
//	key:      name(tenant) name(ID) rest
//	name:     0 (none) | 1 int64 (negative) | 2 uint64 | 3 UUID | 4 SHA-256(stem)[:4] count
//	rest:     nothing                              after a UUID
//	          3 SHA-256(topic)[:16] createdNanos   after an integer, with a creation time
//	          3 SHA-256(head)[:16] createdNanos    after text, with a creation time
//	          4 SHA-256(head payload)[:24]         after either, with no time of the sender's: see KeyOfPayload
//	          position                             otherwise
//	count:    the last digits of a text, nine at most, as a uint32; its stem is what comes before them
//	head:     length(ID) ID length(topic) topic, with each length as a uint32
//	position: 1 log offset digest | 2 batch index  (25 bytes)
//	digest:   0, or for a second message at that log and offset the Digest of its content
//
// A name's first byte fixes its length, so no ID or topic can reach into another tenant's keys.
// All keys of one tenant and ID are equally long, because MongoDB sorts binary values by length
// first.
type Key string

func (k Key) String() string { return hex.EncodeToString([]byte(k)) }

const (
	nameNone byte = iota
	nameNegative
	nameUnsigned
	nameUUID
	nameText
)

const (
	restLog byte = iota + 1
	restBatch
	restCounter
	restPayload

	restSize   = 25
	maxKeySize = 2*17 + restSize
)

// KeyOf returns the key of a message, or the first of its KeyPair. Its tenant and ID must be in their
// stored spellings.
func KeyOf(m *Message, position Position) Key {
	key, _ := appendName(make([]byte, 0, maxKeySize), m.Tenant)
	key, kind := appendID(key, m.ID)
	switch {
	case kind == nameUUID:
	case kind == nameNone || !m.HasCreated:
		// A counter alone repeats, and would make a new message look like a copy.
		first := position.first()
		key = append(key, first[:]...)
	default:
		named := []byte(m.Topic)
		if kind == nameText {
			named = keyHead(m)
		}
		sum := sha256.Sum256(named)
		key = append(append(key, restCounter), sum[:16]...)
		key = binary.BigEndian.AppendUint64(key, uint64(m.CreatedNanos))
	}
	return Key(key)
}

// KeyOfPayload is KeyOf for a message whose copies need not have one creation time. They are known by their
// ID, their topic and their unpacked payload.
func KeyOfPayload(m *Message, position Position, unpacked []byte) Key {
	key, _ := appendName(make([]byte, 0, maxKeySize), m.Tenant)
	key, kind := appendID(key, m.ID)
	if kind == nameNone || kind == nameUUID {
		return KeyOf(m, position)
	}
	hash := sha256.New()
	hash.Write(keyHead(m))
	hash.Write(unpacked)
	return Key(append(append(key, restPayload), hash.Sum(nil)[:restSize-1]...))
}

func keyHead(m *Message) []byte {
	head := make([]byte, 0, 8+len(m.ID)+len(m.Topic))
	head = append(binary.BigEndian.AppendUint32(head, uint32(len(m.ID))), m.ID...)
	return append(binary.BigEndian.AppendUint32(head, uint32(len(m.Topic))), m.Topic...)
}

// IsOfPosition reports whether the key names one arrival, so that no copy of its message has it.
func (k Key) IsOfPosition() bool {
	rest := k.withoutName().withoutName()
	return len(rest) == restSize && (rest[0] == restLog || rest[0] == restBatch)
}

// KeyRange returns the first and last key that a message with this tenant and ID can have.
func KeyRange(tenant, id string) (first, last Key) {
	prefix, _ := appendName(nil, tenant)
	prefix, kind := appendID(prefix, id)
	if kind == nameUUID {
		return Key(prefix), Key(prefix)
	}
	return Key(prefix) + Key(make([]byte, restSize)), Key(prefix) + Key(bytes.Repeat([]byte{0xff}, restSize))
}

// Span is the keys from First to Last, which are equally long.
type Span struct{ First, Last Key }

// TenantSpans returns the spans that hold all of a tenant's keys, and no others.
func TenantSpans(tenant string) (spans []Span) {
	prefix, _ := appendName(nil, tenant)
	for _, size := range []int{1 + 16, 1 + 8 + restSize, 1 + restSize} {
		spans = append(spans, Span{Key(prefix) + Key(make([]byte, size)), Key(prefix) + Key(bytes.Repeat([]byte{0xff}, size))})
	}
	return spans
}

// tenant returns the stored spelling of the tenant that the key begins with.
func (k Key) tenant() string {
	switch {
	case len(k) > 16 && k[0] == nameUUID:
		return uuid.UUID([]byte(k[1:17])).String()
	case len(k) > 8 && k[0] == nameUnsigned:
		return strconv.FormatUint(binary.BigEndian.Uint64([]byte(k[1:9])), 10)
	case len(k) > 8 && k[0] == nameNegative:
		return strconv.FormatInt(int64(binary.BigEndian.Uint64([]byte(k[1:9]))), 10)
	}
	return ""
}

// withoutName returns what follows the name that the key begins with.
func (k Key) withoutName() Key {
	switch {
	case k == "":
		return k
	case k[0] == nameNone:
		return k[1:]
	case k[0] == nameUUID:
		return k[min(1+16, len(k)):]
	}
	return k[min(1+8, len(k)):]
}

// appendID is appendName for an ID, which can be any text. Text such as 007 is not the integer that it spells.
func appendID(key []byte, id string) (_ []byte, kind byte) {
	named, kind := appendName(key, id)
	isPadded := len(id) > 1 && (id[0] == '0' || id[:2] == "-0")
	if id == "" || kind == nameUUID || kind != nameNone && !isPadded {
		return named, kind
	}
	// Text often ends in a count. Such IDs get neighbouring keys, which an index takes faster than scattered ones.
	const mostDigits = 9
	stem := id[:max(len(strings.TrimRight(id, "0123456789")), len(id)-mostDigits)]
	count, _ := strconv.ParseUint(id[len(stem):], 10, 32)
	sum := sha256.Sum256([]byte(stem))
	return binary.BigEndian.AppendUint32(append(append(key, nameText), sum[:4]...), uint32(count)), nameText
}

func appendName(key []byte, name string) (_ []byte, kind byte) {
	const uuidLength = 36
	switch {
	case name == "":
	case len(name) == uuidLength:
		if id, err := uuid.Parse(name); err == nil {
			return append(append(key, nameUUID), id[:]...), nameUUID
		}
	case name[0] == '-':
		if n, err := strconv.ParseInt(name, 10, 64); err == nil {
			return binary.BigEndian.AppendUint64(append(key, nameNegative), uint64(n)), nameNegative
		}
	default:
		if n, err := strconv.ParseUint(name, 10, 64); err == nil {
			return binary.BigEndian.AppendUint64(append(key, nameUnsigned), n), nameUnsigned
		}
	}
	return append(key, nameNone), nameNone
}

// Position names one received message: by its broker's log and offset, or else by its batch and
// index. It is the _id of an entry in failed, so a replay adds no second entry. KeyPair says what
// happens if a broker uses an offset twice.
type Position [restSize]byte

func logPosition(log, offset uint64) Position {
	p := Position{restLog}
	binary.BigEndian.PutUint64(p[1:], log)
	binary.BigEndian.PutUint64(p[9:], offset)
	return p
}

func batchPosition(batch BatchID, index int) Position {
	p := Position{restBatch}
	copy(p[1:], batch[:])
	binary.BigEndian.PutUint64(p[17:], uint64(index))
	return p
}

// first leaves out the digest of a second message.
func (p Position) first() Position {
	if p[0] == restLog {
		clear(p[restSize-len(Digest{}):])
	}
	return p
}

// Key returns the position as the key of an entry in failed.
func (p Position) Key() Key { return Key(p[:]) }

// Position is the reverse of Position.Key.
func (k Key) Position() (p Position) {
	copy(p[:], k)
	return p
}

// IsZero reports whether p names no message.
func (p Position) IsZero() bool { return p == Position{} }

func (p Position) String() string { return hex.EncodeToString(p[:]) }

// ParsePosition reads what String wrote.
func ParsePosition(text string) (Position, error) {
	raw, err := hex.DecodeString(text)
	if err != nil || len(raw) != restSize || Position(raw).IsZero() {
		return Position{}, fmt.Errorf(`%q names no entry; give the %d hex digits that "holdfast failed --json" prints as _id`, text, 2*restSize)
	}
	return Position(raw), nil
}
