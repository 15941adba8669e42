package wire

import (
	"encoding/binary"
	"math/bits"
	"strings"
)

// maxDetail bounds a Reason String, which may quote a client's own text.
const maxDetail = 512

// Encoder appends packets in the form that one client asked for.
type Encoder struct {
	Version Version
	// MaxSize is the client's Maximum Packet Size; zero is no limit.
	MaxSize uint32
	// WantsProblems allows a Reason String on acknowledgements [MQTT-3.1.2-29].
	WantsProblems bool
}

// Connack describes the server to a client that it accepts.
type Connack struct {
	SessionPresent   bool
	ReceiveMaximum   uint16
	MaxPacketSize    uint32
	AliasMaximum     uint16
	AssignedClientID string
	ServerKeepAlive  uint16 // zero accepts the client's
	AuthMethod       string
	AuthData         []byte
}

// Connack appends a successful CONNACK.
func (e Encoder) Connack(out []byte, c Connack) []byte {
	head := []byte{0, 0}
	if c.SessionPresent && e.Version != V31 { // there the byte is reserved
		head[0] = 1
	}
	properties := binary.BigEndian.AppendUint16([]byte{propReceiveMaximum}, c.ReceiveMaximum)
	properties = binary.BigEndian.AppendUint32(append(properties, propMaxPacketSize), c.MaxPacketSize)
	properties = binary.BigEndian.AppendUint16(append(properties, propAliasMaximum), c.AliasMaximum)
	if c.AssignedClientID != "" {
		properties = appendString(append(properties, propAssignedClientID), c.AssignedClientID)
	}
	if c.ServerKeepAlive != 0 {
		properties = binary.BigEndian.AppendUint16(append(properties, propServerKeepAlive), c.ServerKeepAlive)
	}
	if c.AuthMethod != "" {
		properties = appendAuth(properties, c.AuthMethod, c.AuthData) // [MQTT-4.12.0-5]
	}
	return e.packet(out, byte(TypeConnack)<<4, head, properties, nil)
}

// Auth appends an AUTH.
func (e Encoder) Auth(out []byte, reason Reason, method string, data []byte) []byte {
	return e.packet(out, byte(TypeAuth)<<4, []byte{byte(reason)}, appendAuth(nil, method, data), nil)
}

func appendAuth(properties []byte, method string, data []byte) []byte {
	properties = appendString(append(properties, propAuthMethod), method)
	if len(data) > 0 {
		properties = appendString(append(properties, propAuthData), data)
	}
	return properties
}

// Refuse appends a failing CONNACK, where the version has one for the reason.
func (e Encoder) Refuse(out []byte, cause *Error) []byte {
	if e.Version == V5 {
		return e.ending(out, TypeConnack, []byte{0, byte(cause.Reason)}, cause)
	}
	if code, ok := legacyConnack(cause.Reason); ok && e.Version != 0 {
		return append(out, byte(TypeConnack)<<4, 2, 0, code)
	}
	return out
}

// Disconnect appends a DISCONNECT. In MQTT 3 a server has none.
func (e Encoder) Disconnect(out []byte, cause *Error) []byte {
	if e.Version != V5 {
		return out
	}
	return e.ending(out, TypeDisconnect, []byte{byte(cause.Reason)}, cause)
}

// Ack appends a PUBACK, PUBREC, PUBREL or PUBCOMP.
func (e Encoder) Ack(out []byte, kind Type, id uint16, reason Reason, detail string) []byte {
	first := firstByte(kind)
	switch {
	case reason == Success || e.Version != V5:
		return append(out, first, 2, byte(id>>8), byte(id))
	case detail == "" || !e.WantsProblems:
		return append(out, first, 3, byte(id>>8), byte(id), byte(reason))
	default:
		return e.explained(out, kind, []byte{byte(id >> 8), byte(id), byte(reason)}, detail, nil)
	}
}

// firstByte is that of any packet but PUBLISH. Of the others that a server sends, only PUBREL has a flag [MQTT-3.6.1-1].
func firstByte(kind Type) byte {
	if kind == TypePubrel {
		return byte(kind)<<4 | 2
	}
	return byte(kind) << 4
}

// Results appends a SUBACK or UNSUBACK.
func (e Encoder) Results(out []byte, kind Type, id uint16, reasons []Reason, detail string) []byte {
	var codes []byte
	for _, reason := range reasons {
		if e.Version == V5 {
			codes = append(codes, byte(reason))
		} else if kind == TypeSuback {
			codes = append(codes, byte(min(reason, Unspecified)))
		}
	}
	if !e.WantsProblems {
		detail = ""
	}
	return e.explained(out, kind, []byte{byte(id >> 8), byte(id)}, detail, codes)
}

// Pingresp appends a PINGRESP.
func (Encoder) Pingresp(out []byte) []byte { return append(out, byte(TypePingresp)<<4, 0) }

// Publish is one delivery of a message.
type Publish struct {
	Message
	ID    uint16
	Dup   bool
	Alias uint16
	// Added are encoded properties that follow the message's own.
	Added []byte
}

// Publish appends a PUBLISH, unless it is larger than the client allows [MQTT-3.1.2-24].
func (e Encoder) Publish(out []byte, p *Publish) (_ []byte, fits bool) {
	first := byte(TypePublish)<<4 | p.QoS<<1
	if p.Dup {
		first |= 8
	}
	if p.Retain {
		first |= 1
	}
	length := 2 + len(p.Topic) + len(p.Payload)
	if p.QoS > 0 {
		length += 2
	}
	own := make([]byte, 0, 8)
	if p.Expires {
		own = binary.BigEndian.AppendUint32(append(own, propMessageExpiry), p.Expiry)
	}
	if p.Alias != 0 {
		own = binary.BigEndian.AppendUint16(append(own, propAlias), p.Alias)
	}
	properties := len(own) + len(p.Properties) + len(p.Added)
	if e.Version == V5 {
		length += varintSize(properties) + properties
	}
	if !e.fits(1 + varintSize(length) + length) {
		return out, false
	}
	out = appendString(binary.AppendUvarint(append(out, first), uint64(length)), p.Topic)
	if p.QoS > 0 {
		out = binary.BigEndian.AppendUint16(out, p.ID)
	}
	if e.Version == V5 {
		out = binary.AppendUvarint(out, uint64(properties))
		out = append(append(append(out, own...), p.Properties...), p.Added...)
	}
	return append(out, p.Payload...), true
}

// explained appends a packet with a Reason String, or without if it would not fit [MQTT-3.4.2-2].
func (e Encoder) explained(out []byte, kind Type, head []byte, detail string, tail []byte) []byte {
	if detail != "" {
		detail = strings.ToValidUTF8(detail[:min(len(detail), maxDetail)], "")
		with := e.packet(out, firstByte(kind), head, appendString([]byte{propReasonString}, detail), tail)
		if e.fits(len(with) - len(out)) {
			return with
		}
	}
	return e.packet(out, firstByte(kind), head, nil, tail)
}

func (e Encoder) packet(out []byte, first byte, head, properties, tail []byte) []byte {
	if e.Version == V5 {
		head = append(binary.AppendUvarint(head, uint64(len(properties))), properties...)
	}
	out = binary.AppendUvarint(append(out, first), uint64(len(head)+len(tail)))
	return append(append(out, head...), tail...)
}

func (e Encoder) fits(size int) bool { return e.MaxSize == 0 || uint64(size) <= uint64(e.MaxSize) }

func appendString[T string | []byte](out []byte, text T) []byte {
	return append(binary.BigEndian.AppendUint16(out, uint16(len(text))), text...)
}

func varintSize(n int) int { return (bits.Len(uint(n)|1) + 6) / 7 }
