package payload

import (
	"encoding/binary"
	"math"
	"time"
)

const (
	majorUnsigned = 0 << 5
	majorNegative = 1 << 5
	majorBytes    = 2 << 5
	majorText     = 3 << 5
	majorMap      = 5 << 5
	majorTag      = 6 << 5

	null      = 0xf6
	breakCode = 0xff

	tagTextTime     = 0
	tagUUID         = 37
	tagExtendedTime = 1001
)

var selfDescribed = []byte{0xd9, 0xd9, 0xf7}

// head begins every CBOR item. An indefinite length has the argument 0.
type head struct {
	major    byte
	argument uint64
	size     int
}

// readHead needs well-formed input.
func readHead(data []byte) head {
	h := head{major: data[0] & 0xe0, size: 1}
	switch info := data[0] & 0x1f; {
	case info < 24:
		h.argument = uint64(info)
	case info < 28:
		h.size += 1 << (info - 24)
		for _, b := range data[1:h.size] {
			h.argument = h.argument<<8 | uint64(b)
		}
	}
	return h
}

func appendHead(out []byte, major byte, argument uint64) []byte {
	switch {
	case argument < 24:
		return append(out, major|byte(argument))
	case argument <= math.MaxUint8:
		return append(out, major|24, byte(argument))
	case argument <= math.MaxUint16:
		return binary.BigEndian.AppendUint16(append(out, major|25), uint16(argument))
	case argument <= math.MaxUint32:
		return binary.BigEndian.AppendUint32(append(out, major|26), uint32(argument))
	default:
		return binary.BigEndian.AppendUint64(append(out, major|27), argument)
	}
}

func appendInteger(out []byte, n int64) []byte {
	if n < 0 {
		return appendHead(out, majorNegative, uint64(-1-n))
	}
	return appendHead(out, majorUnsigned, uint64(n))
}

// appendTime writes 1001({1: seconds, -9: nanoseconds}).
func appendTime(out []byte, t time.Time) []byte {
	out = append(appendHead(out, majorTag, tagExtendedTime), majorMap|2)
	out = appendInteger(appendInteger(out, 1), t.Unix())
	return appendInteger(appendInteger(out, -9), int64(t.Nanosecond()))
}

// replaceTagged copies well-formed input, and lets replace append another item for each one that has the tag.
// One item takes the place of another, so nesting does not matter.
func replaceTagged(in []byte, tag uint64, replace func(out, in []byte) (extended, rest []byte, ok bool)) []byte {
	out := make([]byte, 0, len(in))
	for len(in) > 0 {
		h := readHead(in)
		if h.major == majorTag && h.argument == tag {
			if extended, rest, ok := replace(out, in); ok {
				out, in = extended, rest
				continue
			}
		}
		size := h.size
		if h.major == majorBytes || h.major == majorText {
			size += int(h.argument)
		}
		out, in = append(out, in[:size]...), in[size:]
	}
	return out
}
