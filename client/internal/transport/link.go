package transport

import (
	"bytes"
	"context"
	"sync"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/holdfast-mqtt/holdfast/client/internal/outbox"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/frame"
)

// disconnectTimeout bounds the wait for a broker to take the DISCONNECT.
const disconnectTimeout = 250 * time.Millisecond

// link runs the flows over a connection. Reading and writing have their own goroutines,
// so that neither can block the other, or the time-outs of both.
type link struct {
	*flows
	timing
	transport *Transport
	conn      *conn
	// alive ends with the link.
	alive   context.Context
	handled chan *packets.Publish

	isActive bool
}

type incoming struct {
	packet *packets.ControlPacket
	err    error
}

func newLink(t *Transport, b *broker, c *conn) *link {
	l := &link{flows: newFlows(b, c.grant, t.outbox, t.options.Logger), timing: newTiming(), transport: t, conn: c}
	if l.listening() {
		l.handled = make(chan *packets.Publish, receiveMaximum)
		l.subscribe()
	}
	return l
}

func (l *link) listening() bool { return l.transport.options.Listener != nil }

func (l *link) hasWill() bool { return l.transport.options.Will != nil }

func (l *link) run(ctx context.Context) error {
	var endLink context.CancelFunc
	l.alive, endLink = context.WithCancel(context.WithoutCancel(ctx))
	reads, writes := make(chan incoming, 256), make(chan []byte)
	var reader, writer sync.WaitGroup
	reader.Go(func() { l.read(reads) })
	writer.Go(func() {
		for data := range writes {
			// The reader reports the failure, since it may learn the cause from a DISCONNECT.
			_, _ = l.conn.Write(data)
		}
	})

	err := l.serve(ctx, reads, writes)
	endLink()
	l.end()

	if ctx.Err() == nil && l.leaving == nil {
		_ = l.conn.Close()
	}
	if len(l.handled) > 0 {
		l.acknowledge(<-l.handled)
	}
	_ = l.conn.SetDeadline(time.Now().Add(l.disconnectPatience(ctx)))
	writes <- append(l.out.Bytes(), disconnectPacket...)
	close(writes)
	writer.Wait()
	// The broker closes first. Closing on unread input would reset the connection, and could lose the last answers.
	reader.Wait()
	_ = l.conn.Close()
	return err
}

// disconnectPatience is longer at Close with a will, which the broker publishes if the DISCONNECT does not reach it.
func (l *link) disconnectPatience(ctx context.Context) time.Duration {
	if ctx.Err() != nil && l.hasWill() {
		return max(l.transport.options.Timeout, disconnectTimeout)
	}
	return disconnectTimeout
}

// read goes on until the connection fails, also once the link has ended.
func (l *link) read(reads chan<- incoming) {
	for {
		packet, err := readPacket(l.conn.in, l.listening())
		select {
		case reads <- incoming{packet, err}:
		case <-l.alive.Done():
		}
		if err != nil {
			return
		}
		if publish, ok := packet.Content.(*packets.Publish); ok && l.listening() {
			d := delivery{publish, l, l.transport.commands.add(publish)}
			// Only QoS 0, or a broker that ignores Receive Maximum, fills this queue.
			select {
			case l.broker.deliveries <- d:
			case <-l.alive.Done():
				l.transport.commands.remove(d)
			}
		}
	}
}

func (l *link) serve(ctx context.Context, reads <-chan incoming, writes chan<- []byte) error {
	timer := time.NewTimer(l.transport.options.Timeout)
	defer timer.Stop()
	for {
		now := time.Now()
		if len(l.open) == 0 {
			if err := l.whileIdle(now); err != nil {
				return err
			}
		}
		l.startRequest()
		if becomingActive := !l.isActive && l.transport.active.Load() == l.broker; !becomingActive && !now.Before(l.pausedUntil) {
			if err := l.fill(l.takes); err != nil {
				return err
			}
		}
		next, err := l.check(now)
		if err != nil {
			l.broker.silences++
			return err
		}
		timer.Reset(next.Sub(now))

		var ready chan<- []byte
		if l.out.Len() > 0 {
			ready = writes
		}
		var seeks <-chan *request
		if len(l.requests) == 0 {
			seeks = l.broker.seeks
		}
		select {
		case ready <- l.out.Bytes():
			l.out = bytes.Buffer{}
		case first := <-reads:
			if err := l.receive(first, reads); err != nil {
				return err
			}
		case packet := <-l.handled:
			l.acknowledge(packet)
		case seek := <-seeks:
			l.requests = append(l.requests, seek)
		case <-l.broker.wake:
		case <-timer.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// whileIdle does what has to wait until no flow is open: it gives up or takes over the active role,
// and then reads the outbox from its start again.
func (l *link) whileIdle(now time.Time) error {
	if l.leaving != nil {
		needsLink := l.listening() || l.hasWill()
		if !needsLink || l.broker.unsure {
			return l.leaving
		}
		// A broker that takes no messages still delivers, and still watches over a will.
		l.pausedUntil = now.Add(l.transport.failed(l.broker, l.leaving))
		l.startOver(now)
	}
	if !l.isActive && l.transport.active.Load() == l.broker {
		l.isActive, l.last = true, nil
	}
	l.moved = now
	if !l.pinged {
		l.heard = now
	}
	return nil
}

// startOver resets the link after a refusal: it is not active, and has yet to show that it works.
func (l *link) startOver(now time.Time) {
	l.leaving = nil
	l.last = nil
	l.isActive = false
	l.works = false
	l.began = now
	l.outcomes = 0
}

// takes reports whether a message goes out on this link. One for a broker that has left the list may go to any.
func (l *link) takes(e *outbox.Entry) bool {
	return e.Broker == l.broker.url || l.isActive && l.transport.find(e.Broker) == nil
}

// receive handles all that has arrived, so that the answers share a write.
func (l *link) receive(in incoming, reads <-chan incoming) error {
	answers := l.answers
	defer func() {
		l.heard, l.pinged = time.Now(), false
		if l.answers > answers {
			l.moved = l.heard
		}
		if l.outcomes > 0 {
			l.noteWorking()
		}
	}()
	for waiting := len(reads); ; waiting-- {
		if in.err != nil {
			return in.err
		}
		if err := l.dispatch(in.packet); err != nil || waiting == 0 {
			return err
		}
		in = <-reads
	}
}

// dispatch leaves deliveries unanswered without a listener, so that they stay in the session for a client that wants them.
func (l *link) dispatch(packet *packets.ControlPacket) error {
	switch p := packet.Content.(type) {
	case *packets.Publish:
		if isFloorNotice(p) {
			l.noteFloor(p.Payload)
		}
	case *packets.Pubrel:
		// Another program may have left a QoS 2 subscription in the session.
		l.out.Write(frame.Ack(packets.PUBCOMP, p.PacketID))
	default:
		return l.handle(packet)
	}
	return nil
}
