package load

import (
	"context"
	"fmt"

	"github.com/eclipse/paho.golang/packets"

	"github.com/holdfast-mqtt/holdfast/internal/mqtt/frame"
)

// Subscribe asks for a filter, and waits for the grant. Nothing may be on its way to the client yet.
func (c *Conn) Subscribe(ctx context.Context, filter string, qos byte) error {
	defer c.socket.CloseWith(ctx)()
	isGranted := granted
	if c.is311 {
		c.queueSubscribe311(filter, qos)
		isGranted = granted311
	} else {
		c.queue(&packets.Subscribe{PacketID: 1, Properties: &packets.Properties{}, Subscriptions: []packets.SubOptions{{Topic: filter, QoS: qos}}})
	}
	answer, err := c.next()
	if err == nil && !isGranted(answer, qos) {
		err = unexpected(answer)
	}
	if err != nil {
		return fmt.Errorf("cannot subscribe to %s: %w", filter, err)
	}
	return nil
}

// Delivery is a PUBLISH, whose properties are still encoded.
type Delivery frame.Publish

// AppendAck appends the PUBACK or PUBREC that it is owed.
func (d Delivery) AppendAck(out []byte) []byte {
	if d.QoS == 0 {
		return out
	}
	return append(out, frame.Ack(frame.AckType(d.QoS), d.PacketID)...)
}

// Consume reads and acknowledges so many deliveries.
func (c *Conn) Consume(ctx context.Context, count int) error {
	return c.Receive(ctx, count, func(d Delivery) { c.out = d.AppendAck(c.out) })
}

// Receive visits so many deliveries, each valid only during its visit, and acknowledges none.
func (c *Conn) Receive(ctx context.Context, count int, visit func(Delivery)) error {
	defer c.socket.CloseWith(ctx)()
	if c.in.Buffered() == 0 {
		c.in = frame.NewReader(c.socket, 64<<10)
	}
	for received := 0; received < count; {
		f, err := c.next()
		if id, ok := accepted(f); err == nil && ok && f.Type() == packets.PUBREL {
			c.out = append(c.out, frame.Ack(packets.PUBCOMP, id)...)
			continue
		}
		publish, ok := f.Publish()
		if err == nil && !ok {
			err = unexpected(f)
		}
		if err != nil {
			return fmt.Errorf("after %d of %d deliveries: %w", received, count, err)
		}
		visit(Delivery(publish))
		received++
	}
	return c.flush()
}

// Acknowledge sends what AppendAck made. It may be called while another goroutine is in Receive.
func (c *Conn) Acknowledge(acks []byte) error {
	_, err := c.socket.Write(acks)
	return err
}
