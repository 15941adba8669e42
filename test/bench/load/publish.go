package load

import (
	"context"
	"fmt"

	"github.com/eclipse/paho.golang/packets"
)

// Stream is what one publisher sends.
type Stream struct {
	Topic, Tenant string
	Messages      int
	PayloadBytes  int
	// QoS is 1 or 2.
	QoS byte
	// InFlight counts a message until its flow is complete. The broker's Receive Maximum caps it.
	InFlight int
}

func (s Stream) check(maximumQoS byte) error {
	switch {
	case s.QoS < 1 || s.QoS > maximumQoS:
		return fmt.Errorf("the QoS is %d; with this broker, give from 1 to %d", s.QoS, maximumQoS)
	case s.PayloadBytes < MinPayloadBytes || s.PayloadBytes > maxPacketBytes:
		return fmt.Errorf("the payload has %d bytes; give from %d to %d", s.PayloadBytes, MinPayloadBytes, maxPacketBytes)
	case s.InFlight < 1:
		return fmt.Errorf("%d messages may be in flight; allow at least one", s.InFlight)
	}
	return nil
}

// Publish returns once the flow of every message is complete. A refusal is an error.
func (c *Conn) Publish(ctx context.Context, stream Stream) error {
	if err := stream.check(c.maximumQoS); err != nil {
		return err
	}
	defer c.closeWith(ctx)()
	message := newTemplate(stream)
	sent := min(stream.InFlight, c.receiveMaximum, stream.Messages)
	for id := range sent {
		c.out = message.appendNext(c.out, uint16(id+1))
	}
	for completed := 0; completed < stream.Messages; {
		p, err := c.next()
		switch id, ok := p.accepted(); {
		case err != nil:
		case ok && p.kind() == packets.PUBREC:
			c.queueAck(packets.PUBREL<<4|2, id)
		case ok && (p.kind() == packets.PUBCOMP || p.kind() == packets.PUBACK):
			if completed++; sent < stream.Messages {
				c.out, sent = message.appendNext(c.out, id), sent+1
			}
		default:
			err = p.unexpected()
		}
		if err != nil {
			return fmt.Errorf("after %d of %d messages on %s: %w", completed, stream.Messages, stream.Topic, err)
		}
	}
	return nil
}
