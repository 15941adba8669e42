package raw

import (
	"math"

	"github.com/x448/float16"
)

// Major is a CBOR major type.
type Major uint8

// The major types of RFC 8949 §3.1.
const (
	Unsigned Major = iota
	Negative
	Bytes
	Text
	Array
	Map
	Tag
	Simple
)

// The tags that have a meaning here.
const (
	TagDateTime       = 0
	TagEpoch          = 1
	TagBignum         = 2
	TagNegativeBignum = 3
	TagDecimal        = 4
	TagUUID           = 37
	TagExtendedTime   = 1001
	TagSelfDescribed  = 55799
)

// Additional information, the low five bits of an item's first byte.
const (
	infoFalse      = 20
	infoTrue       = 21
	infoNull       = 22
	infoUndefined  = 23
	infoOneByte    = 24
	infoFloat16    = 25
	infoFloat32    = 26
	infoFloat64    = 27
	infoIndefinite = 31

	breakByte = 0xff
)

// Head is the start of a CBOR item.
type Head struct {
	Major Major
	info  uint8
	// Argument is a value, a length, a count, a tag's number or a float's bits, by major type.
	Argument uint64
}

// IsTag reports whether the item has this tag.
func (h Head) IsTag(number uint64) bool { return h.Major == Tag && h.Argument == number }

// IsNull reports null and undefined.
func (h Head) IsNull() bool {
	return h.Major == Simple && (h.info == infoNull || h.info == infoUndefined)
}

// Bool returns the item's value if it is true or false.
func (h Head) Bool() (value, ok bool) {
	return h.info == infoTrue, h.Major == Simple && (h.info == infoTrue || h.info == infoFalse)
}

// Float returns the item's value if it is a float of any width.
func (h Head) Float() (value float64, ok bool) {
	if h.Major != Simple {
		return 0, false
	}
	switch h.info {
	case infoFloat16:
		return float64(float16.Frombits(uint16(h.Argument)).Float32()), true
	case infoFloat32:
		return float64(math.Float32frombits(uint32(h.Argument))), true
	case infoFloat64:
		return math.Float64frombits(h.Argument), true
	}
	return 0, false
}

func (h Head) indefinite() bool { return h.info == infoIndefinite }

// readHead returns the head that data starts with and its size, which is 0 if data ends too soon.
func readHead(data []byte) (Head, int) {
	if len(data) == 0 {
		return Head{}, 0
	}
	h := Head{Major: Major(data[0] >> 5), info: data[0] & 0x1f}
	if h.info < infoOneByte {
		h.Argument = uint64(h.info)
		return h, 1
	}
	if h.info > infoFloat64 {
		return h, 1
	}
	size := 1 + 1<<(h.info-infoOneByte)
	if len(data) < size {
		return Head{}, 0
	}
	for _, b := range data[1:size] {
		h.Argument = h.Argument<<8 | uint64(b)
	}
	return h, size
}

// AppendHead appends a head in its shortest form.
func AppendHead(out []byte, major Major, argument uint64) []byte {
	first := byte(major) << 5
	if argument < infoOneByte {
		return append(out, first|byte(argument))
	}
	info, size := byte(infoOneByte), 1
	for size < 8 && argument>>(8*size) != 0 {
		info, size = info+1, size*2
	}
	out = append(out, first|info)
	for size--; size >= 0; size-- {
		out = append(out, byte(argument>>(8*size)))
	}
	return out
}
