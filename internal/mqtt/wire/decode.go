package wire

import (
	"fmt"
	"strings"

	"github.com/holdfast-mqtt/holdfast/internal/mqtt"
)

// usualPropertyBytes is how much of a message's properties is gathered on the stack.
const usualPropertyBytes = 256

// Decoder reads one connection's packets.
type Decoder struct {
	// MaxSize is the largest packet accepted, with its fixed header.
	MaxSize int
	// Version is known once a CONNECT has been read far enough, even one that is then refused.
	Version Version

	isBridge   bool
	authMethod string
	lastTopic  string // devices repeat their topic, which saves checking and copying it
}

// Decode reads the first packet of data into p and returns its size. If size exceeds len(data),
// the packet is incomplete and at least that many bytes are needed. It judges the fixed header
// before it asks for more, so a false length costs no memory.
func (d *Decoder) Decode(data []byte, p *Packet) (size int, err *Error) {
	if len(data) == 0 {
		return 2, nil
	}
	if err := d.checkFirstByte(data[0]); err != nil {
		return 0, err
	}
	length, lengthSize, err := readVarint(data[1:])
	if err != nil {
		return 0, err
	}
	if lengthSize == 0 {
		return len(data) + 1, nil
	}
	isPadded := lengthSize > varintSize(length)
	if isPadded && d.Version == V5 {
		return 0, &Error{Reason: MalformedPacket, Detail: paddedLength}
	}
	size = 1 + lengthSize + length
	if size > d.MaxSize {
		return 0, d.tooLarge(data[0], size, data[1+lengthSize:min(size, len(data))])
	}
	if size > len(data) {
		return size, nil
	}
	*p = Packet{Type: Type(data[0] >> 4)}
	r := reader{rest: data[1+lengthSize : size]}
	d.body(&r, data[0]&0x0F, p)
	if len(r.rest) > 0 {
		r.fail(MalformedPacket, "a packet is longer than its fields")
	}
	if isPadded && d.Version == V5 { // a CONNECT, whose version was not known before
		r.fail(MalformedPacket, paddedLength)
	}
	return size, r.err
}

// tooLarge describes a packet by as much of its body as has arrived.
func (d *Decoder) tooLarge(first byte, size int, arrived []byte) *Error {
	err := &Error{Reason: PacketTooLarge, Detail: fmt.Sprintf("a packet of %d bytes is over the limit of %d", size, d.MaxSize)}
	if Type(first>>4) == TypePublish {
		err.Publish, err.QoS = true, min(first>>1&3, 2)
		r := reader{rest: arrived}
		if topic := r.text(); r.err == nil {
			err.Topic = string(topic)
		}
	}
	return err
}

func (d *Decoder) checkFirstByte(first byte) *Error {
	kind, flags := Type(first>>4), first&0x0F
	var want byte
	switch kind {
	case 0:
		return &Error{Reason: MalformedPacket, Detail: "packet type 0 is reserved"}
	case TypeConnack, TypeSuback, TypeUnsuback, TypePingresp:
		return &Error{Reason: ProtocolError, Detail: fmt.Sprintf("only a server sends packet type %d", kind)}
	case TypePublish:
		want = flags
	case TypePubrel, TypeSubscribe, TypeUnsubscribe:
		want = 2
	default:
	}
	switch {
	case flags != want && d.Version != V31: // MQTT 3.1 reserves none, and sets DUP on any packet that it repeats
		return &Error{Reason: MalformedPacket, Detail: "reserved flags are set in the fixed header"} // [MQTT-2.1.3-1]
	case d.Version == 0 && kind != TypeConnect:
		return &Error{Reason: ProtocolError, Detail: "the first packet is not CONNECT"} // [MQTT-3.1.0-1]
	case d.Version != 0 && kind == TypeConnect:
		return &Error{Reason: ProtocolError, Detail: "a second CONNECT"} // [MQTT-3.1.0-2]
	}
	return nil
}

func (d *Decoder) body(r *reader, flags byte, p *Packet) {
	switch p.Type {
	case TypeConnect:
		p.Connect = d.connect(r)
	case TypePublish:
		d.publish(r, flags, p)
	case TypePuback, TypePubrec:
		p.ID = r.packetID()
		p.Reason = d.reason(r, publishAckReasons, ackProperties, nil)
	case TypePubrel, TypePubcomp:
		p.ID = r.packetID()
		p.Reason = d.reason(r, releaseReasons, ackProperties, nil)
	case TypeSubscribe, TypeUnsubscribe:
		d.subscriptions(r, p)
	case TypeDisconnect:
		p.Reason = d.reason(r, disconnectReasons, disconnectProperties, func(found property) {
			if found.id == propSessionExpiry {
				p.SessionExpiry = new(found.number)
			}
		})
	case TypeAuth:
		d.auth(r, p)
	default:
	}
}

// reason reads a reason code and properties, each of which may be left out.
func (d *Decoder) reason(r *reader, valid string, allowed propertySet, visit func(property)) Reason {
	if d.Version != V5 || len(r.rest) == 0 {
		return Success
	}
	code := r.byte()
	if strings.IndexByte(valid, code) < 0 {
		r.fail(ProtocolError, fmt.Sprintf("a client cannot send reason code 0x%02X in this packet", code))
	}
	if len(r.rest) > 0 {
		r.properties(allowed, visit)
	}
	return Reason(code)
}

func (d *Decoder) publish(r *reader, flags byte, p *Packet) {
	m := &p.Message
	m.QoS, m.Retain = flags>>1&3, flags&1 != 0
	switch {
	case m.QoS == 3:
		r.fail(MalformedPacket, "QoS 3 does not exist") // [MQTT-3.3.1-4]
	case m.QoS == 0 && flags&8 != 0 && d.Version != V31:
		r.fail(MalformedPacket, "DUP is set at QoS 0") // [MQTT-3.3.1-2]
	}
	if topic := r.binary(); string(topic) != d.lastTopic {
		r.checkText(topic)
		d.lastTopic = string(topic)
		if strings.ContainsAny(d.lastTopic, "+#") {
			r.fail(TopicInvalid, "a topic cannot contain the wildcards + and #") // [MQTT-3.3.2-2]
		}
		if r.err != nil {
			d.lastTopic = "" // the stream may go on, and the same topic must not pass then
		}
	}
	m.Topic = d.lastTopic
	if m.QoS > 0 {
		p.ID = r.packetID()
	}
	forwarded := make([]byte, 0, usualPropertyBytes)
	if d.Version == V5 {
		r.properties(publishProperties, func(found property) {
			switch found.id {
			case propAlias:
				p.Alias = uint16(found.number)
			case propSubscriptionID:
				r.fail(ProtocolError, "a client cannot publish a subscription identifier") // [MQTT-3.3.4-6]
			default:
				forwarded = m.takeProperty(forwarded, found)
			}
		})
	}
	if m.Topic == "" && p.Alias == 0 {
		r.fail(ProtocolError, "a PUBLISH has neither topic nor alias")
	}
	m.keep(forwarded, r.take(len(r.rest)))
}

// takeProperty appends the property to forwarded, unless it is the expiry.
func (m *Message) takeProperty(forwarded []byte, found property) []byte {
	if found.id == propMessageExpiry {
		m.Expires, m.Expiry = true, found.number
		return forwarded
	}
	return append(forwarded, found.encoded...)
}

// keep copies the properties and the payload in one allocation.
func (m *Message) keep(properties, payload []byte) {
	n := len(properties)
	both := append(append(make([]byte, 0, n+len(payload)), properties...), payload...)
	m.Properties, m.Payload = both[:n:n], both[n:]
}

func (d *Decoder) subscriptions(r *reader, p *Packet) {
	p.ID = r.packetID()
	allowed, reserved := subscribeProperties, byte(0xC0)
	if p.Type == TypeUnsubscribe {
		allowed = unsubscribeProperties
	}
	var id uint32
	if d.Version == V5 {
		r.properties(allowed, func(found property) {
			if found.id == propSubscriptionID {
				id = found.number
			}
		})
	} else {
		reserved = 0xFC
	}
	if len(r.rest) == 0 {
		r.fail(ProtocolError, "the packet names no filter") // [MQTT-3.8.3-2] [MQTT-3.10.3-2]
	}
	for len(r.rest) > 0 {
		s := Subscription{Filter: string(r.text()), ID: id}
		if p.Type == TypeSubscribe {
			options := r.byte()
			s.QoS, s.NoLocal, s.RetainAsPublished = options&3, options&4 != 0, options&8 != 0
			s.RetainHandling = RetainHandling(options >> 4 & 3)
			switch {
			case options&reserved != 0:
				r.fail(MalformedPacket, "reserved subscription options are set") // [MQTT-3.8.3-5]
			case s.QoS == 3 || s.RetainHandling > RetainNever:
				r.fail(ProtocolError, "QoS and Retain Handling cannot be 3")
			case s.NoLocal && strings.HasPrefix(s.Filter, mqtt.SharePrefix):
				r.fail(ProtocolError, "a shared subscription cannot be No Local") // [MQTT-3.8.3-4]
			}
			if d.isBridge {
				s.NoLocal, s.RetainAsPublished = !strings.HasPrefix(s.Filter, mqtt.SharePrefix), true
			}
		}
		p.Subscriptions = append(p.Subscriptions, s)
	}
}
