package wire

import (
	"bytes"
	"unicode/utf8"
)

// MaxSkimSize is the largest packet that is worth reading to its end only to discard it.
const MaxSkimSize = 64 << 20

// Skim is for the first packet of data after Decode has refused it. If that is an MQTT 3 PUBLISH that is too
// large or has no valid topic, the stream can go on behind it. Skim then fills p with all but the payload, and
// with the Refusal, and returns the packet's whole size. For any other packet the size is zero.
//
// It reads only the first head bytes. If head exceeds len(data), p is not filled, and at least that many are needed.
func (d *Decoder) Skim(data []byte, p *Packet) (head, size int) {
	if d.Version == 0 || d.Version == V5 || len(data) == 0 || Type(data[0]>>4) != TypePublish {
		return 0, 0
	}
	qos := data[0] >> 1 & 3
	length, lengthSize, err := readVarint(data[1:])
	start := 1 + lengthSize
	size = start + length
	if err != nil || lengthSize == 0 || qos == 3 || size > MaxSkimSize {
		return 0, 0
	}
	head = start + 2 + 2*int(min(qos, 1))
	if len(data) >= start+2 {
		head += int(data[start])<<8 | int(data[start+1])
	}
	if head > size {
		return 0, 0
	}
	if head > len(data) {
		return head, size
	}
	r := reader{rest: data[start:head]}
	topic := r.binary()
	*p = Packet{Type: TypePublish, Message: Message{Topic: string(topic), QoS: qos, Retain: data[0]&1 != 0}}
	if qos > 0 {
		p.ID = r.packetID()
	}
	switch {
	case r.err != nil:
		return 0, 0
	case size > d.MaxSize:
		p.Refusal = d.tooLarge(data[0], size, nil)
	case len(topic) == 0 || bytes.ContainsAny(topic, "+#\x00") || !utf8.Valid(topic):
		p.Refusal = &Error{Reason: TopicInvalid, Detail: "a topic has to be UTF-8 text, not empty, and without NUL and the wildcards + and #"}
	default:
		return 0, 0
	}
	return head, size
}
