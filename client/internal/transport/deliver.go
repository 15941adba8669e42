package transport

import (
	"context"
	"fmt"
	"strings"

	"github.com/eclipse/paho.golang/packets"

	"github.com/holdfast-mqtt/holdfast/internal/mqtt"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/frame"
)

// receiveMaximum bounds the deliveries from one broker that wait for the handler.
const receiveMaximum = 128

// Listener's functions are called from one goroutine for each broker.
type Listener struct {
	Subscriptions []Subscription
	// Retired are the filters of earlier runs, which a session may still have.
	Retired []string
	// Deliver gets the broker's place in the list. It is called again until it returns nil.
	Deliver func(ctx context.Context, broker int, packet *packets.Publish) error
	Floor   func(ctx context.Context, broker int, notice mqtt.FloorNotice)
}

type delivery struct {
	packet *packets.Publish
	link   *link
	// turn is from commandOrder.add.
	turn <-chan struct{}
}

func isFloorNotice(packet *packets.Publish) bool {
	return strings.HasPrefix(packet.Topic, mqtt.FloorPrefix)
}

// deliver hands a broker's deliveries to the listener. It runs apart from the link, so that
// a handler can publish or seek, and a slow one cannot delay a failover.
func (t *Transport) deliver(ctx context.Context, b *broker) {
	for {
		select {
		case d := <-b.deliveries:
			if t.handOver(ctx, b, d) && d.packet.QoS > 0 {
				select {
				case d.link.handled <- d.packet:
				case <-d.link.alive.Done():
				}
			}
		case <-ctx.Done():
			return
		}
	}
}

// handOver gives up when the delivery's link ends, since the next link brings it again.
func (t *Transport) handOver(ctx context.Context, b *broker, d delivery) (handled bool) {
	defer t.commands.remove(d)
	if isFloorNotice(d.packet) {
		t.tellFloor(ctx, b, d)
		return true
	}
	d.awaitTurn(ctx)
	for failures := 1; ctx.Err() == nil && d.link.alive.Err() == nil; failures++ {
		err := t.options.Listener.Deliver(ctx, b.index, d.packet)
		if err == nil {
			if b.handlerErr != nil { // Only this goroutine writes it.
				t.update(func() { b.handlerErr = nil })
			}
			return true
		}
		if ctx.Err() == nil && b.handlerErr == nil {
			t.options.Logger.Error("the handler failed; it gets the delivery again, and later ones wait", "broker", b.url, "topic", d.packet.Topic, "error", err)
		}
		t.update(func() { b.handlerErr = fmt.Errorf("%s: handling a delivery on %.200q: %w", b.url, d.packet.Topic, err) })
		sleep(ctx, pause(failures))
	}
	return false
}

// tellFloor passes a floor notice to the listener, with a context that ends with the link. Otherwise a
// seek on a broker that has just died would hold up the other brokers' deliveries.
func (t *Transport) tellFloor(ctx context.Context, b *broker, d delivery) {
	notice, err := readFloor(d.packet.Payload)
	if err != nil {
		return // The link has logged it.
	}
	linkCtx, cancel := context.WithCancel(d.link.alive)
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	t.options.Listener.Floor(linkCtx, b.index, notice)
}

// acknowledge answers for all that has been handled, so that the answers share a write.
func (l *link) acknowledge(packet *packets.Publish) {
	for waiting := len(l.handled); ; waiting-- {
		l.out.Write(frame.Ack(frame.AckType(packet.QoS), packet.PacketID))
		if waiting == 0 {
			return
		}
		packet = <-l.handled
	}
}
