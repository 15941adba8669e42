package wire

import (
	"bytes"

	"github.com/holdfast-mqtt/holdfast/internal/mqtt"
)

const (
	flagReserved   = 1 << 0
	flagCleanStart = 1 << 1
	flagWill       = 1 << 2
	flagWillQoS    = 3 << 3
	flagWillRetain = 1 << 5
	flagPassword   = 1 << 6
	flagUserName   = 1 << 7
)

// levelBridge is the bit of an MQTT 3 protocol level with which a Mosquitto bridge asks not to get its own
// messages back, and to get the others' with their RETAIN flag.
const levelBridge = 0x80

func (d *Decoder) protocol(r *reader) {
	name, level := string(r.binary()), r.byte()
	version, isBridge := Version(level&^levelBridge), level&levelBridge != 0
	switch {
	case name == "MQIsdp" && version == V31, name == "MQTT" && (version == V311 || version == V5 && !isBridge):
		d.Version, d.isBridge = version, isBridge
	case name == "MQTT" || name == "MQIsdp":
		// The refusal goes in the nearest form that the client can read.
		d.Version = V311
		if name == "MQTT" && version >= V5 {
			d.Version = V5
		}
		r.fail(UnsupportedVersion, "only MQTT 5, 3.1.1 and 3.1 are supported") // [MQTT-3.1.2-2]
	default:
		r.fail(MalformedPacket, "the protocol name is not MQTT") // [MQTT-3.1.2-1]
	}
}

func (d *Decoder) connect(r *reader) *Connect {
	d.protocol(r)
	flags := r.byte()
	if d.Version == V31 { // it leaves unused what later versions forbid
		flags &^= flagReserved
		if flags&flagWill == 0 {
			flags &^= flagWillQoS | flagWillRetain
		}
	}
	switch {
	case flags&flagReserved != 0:
		r.fail(MalformedPacket, "the reserved CONNECT flag is set") // [MQTT-3.1.2-3]
	case flags&flagWillQoS == flagWillQoS:
		r.fail(MalformedPacket, "the will's QoS is 3") // [MQTT-3.1.2-12]
	case flags&flagWill == 0 && flags&(flagWillQoS|flagWillRetain) != 0:
		r.fail(MalformedPacket, "will flags are set without a will") // [MQTT-3.1.2-11] [MQTT-3.1.2-13]
	case d.Version != V5 && flags&(flagPassword|flagUserName) == flagPassword:
		r.fail(MalformedPacket, "MQTT 3 allows no password without a user name")
	}
	c := &Connect{
		Version:        d.Version,
		CleanStart:     flags&flagCleanStart != 0,
		KeepAlive:      r.uint16(),
		ReceiveMaximum: 65535,
		WantsProblems:  d.Version == V5,
	}
	if d.Version == V5 {
		connectOptions(r, c)
	} else if !c.CleanStart {
		c.SessionExpiry = NeverExpires
	}
	c.ClientID = string(r.text())
	if flags&flagWill != 0 {
		c.Will = d.will(r, flags)
	}
	// In MQTT 3.1 the packet may end before the credentials that its flags announce.
	has := func(flag byte) bool { return flags&flag != 0 && (d.Version != V31 || len(r.rest) > 0) }
	if has(flagUserName) {
		c.UserName = string(r.text())
	}
	if has(flagPassword) {
		c.Password = bytes.Clone(r.binary())
	}
	d.authMethod = c.AuthMethod
	return c
}

func connectOptions(r *reader, c *Connect) {
	var seen propertySet
	r.properties(connectProperties, func(found property) {
		seen |= 1 << found.id
		switch found.id {
		case propSessionExpiry:
			c.SessionExpiry = found.number
		case propReceiveMaximum:
			c.ReceiveMaximum = uint16(found.number)
		case propMaxPacketSize:
			c.MaxPacketSize = found.number
		case propAliasMaximum:
			c.AliasMaximum = uint16(found.number)
		case propRequestProblems:
			c.WantsProblems = found.number == 1
		case propAuthMethod:
			c.AuthMethod = string(found.value)
		case propAuthData:
			c.AuthData = bytes.Clone(found.value)
		case propUser:
			c.WantsFirstMarks = c.WantsFirstMarks || string(found.name) == mqtt.PropertyFirst
		}
	})
	switch {
	case seen.has(propAuthData) && !seen.has(propAuthMethod):
		r.fail(ProtocolError, "authentication data without a method")
	case seen.has(propAuthMethod) && c.AuthMethod == "":
		r.fail(BadAuthMethod, "the authentication method is empty")
	}
}

func (d *Decoder) auth(r *reader, p *Packet) {
	if d.authMethod == "" {
		r.fail(ProtocolError, "AUTH without an authentication method in CONNECT") // [MQTT-4.12.0-7]
	}
	var sameMethod bool
	p.Auth = &Auth{}
	p.Reason = d.reason(r, authReasons, authProperties, func(found property) {
		switch found.id {
		case propAuthMethod:
			sameMethod = string(found.value) == d.authMethod
		case propAuthData:
			p.Auth.Data = bytes.Clone(found.value)
		}
	})
	if !sameMethod {
		r.fail(ProtocolError, "AUTH must name the authentication method of CONNECT") // [MQTT-4.12.0-5] [MQTT-4.12.1-1]
	}
}

func (d *Decoder) will(r *reader, flags byte) *Will {
	will := &Will{Message: Message{QoS: flags & flagWillQoS >> 3, Retain: flags&flagWillRetain != 0}}
	var forwarded []byte
	if d.Version == V5 {
		r.properties(willProperties, func(found property) {
			if found.id == propWillDelay {
				will.Delay = found.number
			} else {
				forwarded = will.Message.takeProperty(forwarded, found)
			}
		})
	}
	will.Message.Topic = string(r.text())
	will.Message.keep(forwarded, r.binary())
	return will
}
