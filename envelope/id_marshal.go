package envelope

import "github.com/fxamacker/cbor/v2"

// MarshalCBOR writes a UUID as tag 37, an integer in its shortest form, and no ID as null.
func (id ID) MarshalCBOR() ([]byte, error) {
	switch id.kind {
	case uuidID:
		return append([]byte{0xd8, 37, 0x50}, id.bytes[:]...), nil
	case unsignedID:
		return cbor.Marshal(id.integer())
	case negativeID:
		return cbor.Marshal(int64(id.integer()))
	default:
		return cbor.Marshal(nil)
	}
}

// MarshalText writes the stored spelling.
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText reads whatever MarshalText writes, and every spelling of ParseTenant.
func (id *ID) UnmarshalText(text []byte) error {
	parsed := parseSpelling(string(text))
	if parsed.IsZero() && len(text) > 0 {
		return broken(BadID, "%s is neither a UUID nor a 64-bit integer; %s", quote(string(text)), idCure)
	}
	*id = parsed
	return nil
}
