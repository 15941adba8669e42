//go:build long && unix

package commands

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"time"

	v5 "github.com/eclipse/paho.golang/packets"
	v3 "github.com/eclipse/paho.mqtt.golang/packets"
)

// patience is how long a client waits for a broker's answer before it turns to the other broker.
const patience = 3 * time.Second

// login is how a client connects.
type login struct {
	name       string
	tls        *tls.Config
	isV5       bool
	persistent bool
}

// connection speaks MQTT 3.1.1 or 5 through another maker's codecs. A whole client library would hide the
// moment between a command and its acknowledgement, which is what the tests are about.
type connection struct {
	net.Conn
	reader *bufio.Reader
	isV5   bool
	// resumed is the Session Present flag.
	resumed bool
}

// packet is what the tests need of a packet of either version.
type packet struct {
	kind, qos, reason byte
	id                uint16
	topic, payload    string
	resumed           bool
}

func (l login) dial(ctx context.Context, address string) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	socket, err := (&tls.Dialer{Config: l.tls}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	c := &connection{Conn: socket, reader: bufio.NewReader(socket), isV5: l.isV5}
	err = l.writeConnect(c)
	var answer packet
	if err == nil {
		answer, err = c.expect(v5.CONNACK)
	}
	if err != nil {
		c.drop()
		return nil, err
	}
	c.resumed = answer.resumed
	return c, nil
}

func (l login) writeConnect(c *connection) error {
	if !l.isV5 {
		return (&v3.ConnectPacket{
			FixedHeader: v3.FixedHeader{MessageType: v3.Connect}, ProtocolName: "MQTT", ProtocolVersion: 4, ClientIdentifier: l.name, CleanSession: !l.persistent,
		}).Write(c)
	}
	var expiry uint32
	if l.persistent {
		expiry = 3600
	}
	return c.write(&v5.Connect{
		ProtocolName: "MQTT", ProtocolVersion: 5, ClientID: l.name, CleanStart: !l.persistent, Properties: &v5.Properties{SessionExpiryInterval: &expiry},
	})
}

// write sends an MQTT 5 packet in one piece.
func (c *connection) write(p io.WriterTo) error {
	buffer := bufio.NewWriter(c)
	if _, err := p.WriteTo(buffer); err != nil {
		return err
	}
	return buffer.Flush()
}

// drop ends the connection with no DISCONNECT.
func (c *connection) drop() { _ = c.Close() }

func (c *connection) subscribe(filter string, qos byte) error {
	if c.isV5 {
		return c.write(&v5.Subscribe{PacketID: 1, Properties: &v5.Properties{}, Subscriptions: []v5.SubOptions{{Topic: filter, QoS: qos}}})
	}
	return (&v3.SubscribePacket{FixedHeader: v3.FixedHeader{MessageType: v3.Subscribe, Qos: 1}, MessageID: 1, Topics: []string{filter}, Qoss: []byte{qos}}).Write(c)
}

// report publishes at QoS 0.
func (c *connection) report(topic, payload string) error {
	if c.isV5 {
		return c.write(&v5.Publish{Topic: topic, Payload: []byte(payload), Properties: &v5.Properties{}})
	}
	return (&v3.PublishPacket{FixedHeader: v3.FixedHeader{MessageType: v3.Publish}, TopicName: topic, Payload: []byte(payload)}).Write(c)
}

// publish completes an MQTT 5 flow at QoS 1 or 2. Nothing else may be on its way to the client.
func (c *connection) publish(p *v5.Publish) error {
	if err := c.write(p); err != nil {
		return err
	}
	if p.QoS == 1 {
		_, err := c.expect(v5.PUBACK)
		return err
	}
	if _, err := c.expect(v5.PUBREC); err != nil {
		return err
	}
	if err := c.answer(v5.PUBREL, p.PacketID); err != nil {
		return err
	}
	_, err := c.expect(v5.PUBCOMP)
	return err
}

// answer sends a PUBACK, PUBREC, PUBREL or PUBCOMP, whose short form both versions share. Only MQTT 5 has a reason.
func (c *connection) answer(kind byte, id uint16, reason ...byte) error {
	head := kind << 4
	if kind == v5.PUBREL {
		head |= 2
	}
	_, err := c.Write(append([]byte{head, byte(2 + len(reason)), byte(id >> 8), byte(id)}, reason...))
	return err
}

func (c *connection) ping() error {
	_, err := c.Write([]byte{v5.PINGREQ << 4, 0})
	return err
}

// isQuietFor reports whether no packet begins within a time.
func (c *connection) isQuietFor(wait time.Duration) bool {
	_ = c.SetReadDeadline(time.Now().Add(wait)) // reading reports a closed socket
	_, err := c.reader.Peek(1)
	timeout, isNetwork := err.(net.Error) //nolint:errorlint // the socket's error comes unwrapped
	return isNetwork && timeout.Timeout()
}

func (c *connection) expect(kind byte) (packet, error) {
	p, err := c.read()
	if err == nil && (p.kind != kind || p.reason >= 0x80) {
		err = fmt.Errorf("got %+v, and wanted a success of type %d", p, kind)
	}
	return p, err
}

func (c *connection) read() (packet, error) {
	if err := c.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return packet{}, err
	}
	if c.isV5 {
		return readV5(c.reader)
	}
	return readV3(c.reader)
}

func readV5(from io.Reader) (packet, error) {
	read, err := v5.ReadPacket(from)
	if err != nil {
		return packet{}, err
	}
	p := packet{kind: read.Type, id: read.PacketID()}
	switch content := read.Content.(type) {
	case *v5.Connack:
		p.reason, p.resumed = content.ReasonCode, content.SessionPresent
	case *v5.Publish:
		p.qos, p.topic, p.payload = content.QoS, content.Topic, string(content.Payload)
	case *v5.Puback:
		p.reason = content.ReasonCode
	case *v5.Pubrec:
		p.reason = content.ReasonCode
	}
	return p, nil
}

func readV3(from io.Reader) (packet, error) {
	read, err := v3.ReadPacket(from)
	if err != nil {
		return packet{}, err
	}
	p := packet{id: read.Details().MessageID}
	switch content := read.(type) {
	case *v3.ConnackPacket:
		p.kind, p.resumed = v5.CONNACK, content.SessionPresent
		if content.ReturnCode != v3.Accepted {
			err = v3.ConnErrors[content.ReturnCode]
		}
	case *v3.PublishPacket:
		p.kind, p.qos, p.topic, p.payload = v5.PUBLISH, content.Qos, content.TopicName, string(content.Payload)
	case *v3.PubrelPacket:
		p.kind = v5.PUBREL
	case *v3.SubackPacket:
		p.kind = v5.SUBACK
	}
	return p, err
}
