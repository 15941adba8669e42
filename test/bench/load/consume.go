package load

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/eclipse/paho.golang/packets"
)

// Subscribe asks for a filter at QoS 1, and waits for the grant. Nothing may be on its way to the client yet.
func (c *Conn) Subscribe(ctx context.Context, filter string) error {
	defer c.closeWith(ctx)()
	c.queue(&packets.Subscribe{PacketID: 1, Properties: &packets.Properties{}, Subscriptions: []packets.SubOptions{{Topic: filter, QoS: 1}}})
	p, err := c.next()
	if err == nil {
		if suback, ok := p.decode().(*packets.Suback); ok && len(suback.Reasons) == 1 && suback.Reasons[0] == packets.SubackGrantedQoS1 {
			return nil
		}
		err = p.unexpected()
	}
	return fmt.Errorf("cannot subscribe to %s: %w", filter, err)
}

// Consume reads and acknowledges so many deliveries.
func (c *Conn) Consume(ctx context.Context, count int) error {
	defer c.closeWith(ctx)()
	for received := range count {
		p, err := c.next()
		if err == nil {
			err = c.acknowledge(p)
		}
		if err != nil {
			return fmt.Errorf("after %d of %d deliveries: %w", received, count, err)
		}
	}
	return c.flush()
}

func (c *Conn) acknowledge(p packet) error {
	if qos := p.header >> 1 & 3; p.kind() != packets.PUBLISH || qos != 1 || len(p.body) < 2 {
		return p.unexpected()
	}
	afterTopic := 2 + int(binary.BigEndian.Uint16(p.body))
	if len(p.body) < afterTopic+2 {
		return p.unexpected()
	}
	c.queueAck(packets.PUBACK<<4, binary.BigEndian.Uint16(p.body[afterTopic:]))
	return nil
}
