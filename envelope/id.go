package envelope

import (
	"encoding/binary"
	"strconv"

	"github.com/google/uuid"
)

// idKind is the first byte of the binary form, so its values never change.
type idKind uint8

const (
	noID       idKind = 0
	negativeID idKind = 1
	unsignedID idKind = 2
	uuidID     idKind = 3
)

// ID names a message or a tenant: a UUID, or an integer from -2^63 to 2^64-1.
// Two spellings of one ID compare equal with ==. The zero value is no ID, and differs from the integer 0.
type ID struct {
	kind idKind
	// An integer fills the first 8 bytes, big-endian, in two's complement.
	bytes [16]byte
}

// FromUUID returns a UUID as an ID. The nil UUID can name a tenant, but Read refuses it for a message.
func FromUUID(u [16]byte) ID { return ID{kind: uuidID, bytes: u} }

// FromUint64 returns an unsigned integer as an ID.
func FromUint64(n uint64) ID {
	id := ID{kind: unsignedID}
	binary.BigEndian.PutUint64(id.bytes[:], n)
	return id
}

// FromInt64 returns a signed integer as an ID. FromInt64(7) equals FromUint64(7).
func FromInt64(n int64) ID {
	id := FromUint64(uint64(n))
	if n < 0 {
		id.kind = negativeID
	}
	return id
}

// IsZero reports whether this is no ID at all.
func (id ID) IsZero() bool { return id.kind == noID }

// IsUUID tells a UUID from an integer.
func (id ID) IsUUID() bool { return id.kind == uuidID }

// String returns the stored spelling: a lower-case UUID with hyphens, plain decimal, or "" for no ID.
func (id ID) String() string {
	switch id.kind {
	case uuidID:
		return uuid.UUID(id.bytes).String()
	case unsignedID:
		return strconv.FormatUint(id.integer(), 10)
	case negativeID:
		return strconv.FormatInt(int64(id.integer()), 10)
	default:
		return ""
	}
}

// AppendKey appends a form for database keys, which never changes. No ID's form is a prefix of another's.
//
//	0x00              no ID
//	0x01 + 8 bytes    negative integer, big-endian two's complement
//	0x02 + 8 bytes    any other integer, big-endian
//	0x03 + 16 bytes   UUID
func (id ID) AppendKey(key []byte) []byte {
	key = append(key, byte(id.kind))
	switch id.kind {
	case uuidID:
		return append(key, id.bytes[:]...)
	case noID:
		return key
	default:
		return append(key, id.bytes[:8]...)
	}
}

func (id ID) integer() uint64 { return binary.BigEndian.Uint64(id.bytes[:]) }
