package load

import (
	"context"
	"fmt"
	"io"
	"math"
	"sync"
	"time"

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

// Flood offers a number of messages a second until ctx ends, whatever the broker answers. What the
// socket does not take in time is offered late. The stream's QoS is 0 or 1.
func (c *Conn) Flood(ctx context.Context, stream Stream, perSecond int) error {
	const bursts = 100 // a second
	defer c.closeWith(ctx)()
	if err := c.socket.SetDeadline(time.Time{}); err != nil {
		return err
	}
	var reading sync.WaitGroup
	defer reading.Wait()
	defer func() { _ = c.socket.Close() }()
	reading.Go(func() { _, _ = io.Copy(io.Discard, c.in) })
	message, ticker := newTemplate(stream), time.NewTicker(time.Second/bursts)
	defer ticker.Stop()
	for sent := 0; ctx.Err() == nil; <-ticker.C {
		c.out = c.out[:0]
		for range perSecond / bursts {
			c.out, sent = message.appendNext(c.out, uint16(sent%math.MaxUint16+1)), sent+1
		}
		if _, err := c.socket.Write(c.out); err != nil {
			return err
		}
	}
	return ctx.Err()
}
