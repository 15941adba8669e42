package wire

import (
	"bytes"
	"encoding/binary"
	"unicode/utf8"
)

// reader consumes a packet's fields. After the first error it is empty and yields zeros, so a
// decoder checks once, at its end.
type reader struct {
	rest []byte
	err  *Error
}

func (r *reader) fail(reason Reason, detail string) {
	if r.err == nil {
		r.err = &Error{Reason: reason, Detail: detail}
	}
	r.rest = nil
}

func (r *reader) take(n int) []byte {
	if n > len(r.rest) {
		r.fail(MalformedPacket, "a field runs past the end of its packet")
		return nil
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) byte() byte {
	if b := r.take(1); b != nil {
		return b[0]
	}
	return 0
}

func (r *reader) uint16() uint16 {
	if b := r.take(2); b != nil {
		return binary.BigEndian.Uint16(b)
	}
	return 0
}

func (r *reader) uint32() uint32 {
	if b := r.take(4); b != nil {
		return binary.BigEndian.Uint32(b)
	}
	return 0
}

func (r *reader) packetID() uint16 {
	id := r.uint16()
	if id == 0 {
		r.fail(ProtocolError, "the packet identifier is 0") // [MQTT-2.2.1-3]
	}
	return id
}

func (r *reader) varint() int {
	value, size, err := readVarint(r.rest)
	switch {
	case err != nil:
		r.fail(err.Reason, err.Detail)
	case size == 0:
		r.fail(MalformedPacket, "a length runs past the end of its packet")
	case size > varintSize(value):
		r.fail(MalformedPacket, paddedLength)
	default:
		r.rest = r.rest[size:]
	}
	return value
}

func (r *reader) binary() []byte { return r.take(int(r.uint16())) }

func (r *reader) text() []byte {
	text := r.binary()
	r.checkText(text)
	return text
}

func (r *reader) checkText(text []byte) {
	if !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		r.fail(MalformedPacket, "a string is not UTF-8 or contains NUL") // [MQTT-1.5.4-1] [MQTT-1.5.4-2]
	}
}

// paddedLength is a fault only in MQTT 5 [MQTT-1.5.5-1].
const paddedLength = "a length is not in its shortest form"

// readVarint returns a size of 0 where data ends before the integer does.
func readVarint(data []byte) (value, size int, err *Error) {
	for i, b := range data {
		value |= int(b&0x7F) << (7 * i)
		switch {
		case b < 0x80:
			return value, i + 1, nil
		case i == 3:
			return 0, 0, &Error{Reason: MalformedPacket, Detail: "a length takes more than four bytes"}
		}
	}
	return 0, 0, nil
}
