package ingest

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/eclipse/paho.golang/packets"
)

// A connection is a subscriber's life on one link, from CONNECT to DISCONNECT.
type connection struct {
	*subscriber
	link      *link
	grant     grant
	publishes publishReader
	// subscription is the filter in the SUBSCRIBE.
	subscription string
	subscribed   chan struct{}
	unsubscribed chan *packets.Unsuback
}

// connect makes one connection and says why it ended. After ctx ends, it stays until the writer
// is done.
func (s *subscriber) connect(ctx context.Context) error {
	t := s.worker.tuning
	socket, err := (&net.Dialer{Timeout: t.silence}).DialContext(ctx, "tcp", s.endpoint.address)
	if err != nil {
		return networkFault(err)
	}
	// Closing the socket itself never blocks, which closing a TLS connection can.
	hangUp := func() { _ = socket.Close() }
	var running sync.WaitGroup
	open, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer func() {
		stop()
		hangUp()
		running.Wait()
	}()

	conn, err := s.secure(ctx, socket)
	if err != nil {
		return networkFault(err)
	}
	c := &connection{
		subscriber:   s,
		link:         newLink(conn, t.silence),
		subscribed:   make(chan struct{}),
		unsubscribed: make(chan *packets.Unsuback, 1),
	}
	writeEnded, readEnded := make(chan error, 1), make(chan error, 1)
	running.Go(func() { writeEnded <- c.link.writeLoop(open) })

	keep := context.AfterFunc(ctx, hangUp)
	err = c.greet()
	keep()
	if err != nil {
		return err
	}

	intake, stopIntake := context.WithCancel(open)
	defer stopIntake()
	running.Go(func() { readEnded <- c.receive(intake) })
	var stalled <-chan struct{}
	if s.broker.External {
		running.Go(func() { c.dropOldSubscriptions(intake) })
	} else {
		stalled = s.stalled
	}

	ping := time.NewTicker(c.grant.pingInterval(t.ping))
	defer ping.Stop()
	for err == nil {
		select {
		case <-ping.C:
			err = c.link.send(&packets.Pingreq{})
		case readErr := <-readEnded:
			return readErr
		case writeErr := <-writeEnded:
			// The broker may have said why before it hung up.
			stopIntake()
			select {
			case readErr := <-readEnded:
				return readErr
			case <-time.After(t.goodbye):
				return networkFault(writeErr)
			}
		case <-stalled:
			err = errStoodDown
		case <-s.written:
			err = errStopped
		}
	}

	// Closing a socket with unread data resets it, and the broker may then lose acknowledgements
	// that it has not read yet. So read on until it hangs up.
	stopIntake()
	if c.link.send(&packets.Disconnect{Properties: &packets.Properties{}}) == nil {
		select {
		case <-readEnded:
		case <-time.After(t.goodbye):
		}
	}
	return err
}

func (s *subscriber) secure(ctx context.Context, socket net.Conn) (net.Conn, error) {
	if s.endpoint.tls == nil {
		return socket, nil
	}
	ctx, cancel := context.WithTimeout(ctx, s.worker.tuning.silence)
	defer cancel()
	settings := s.endpoint.tls.Clone()
	if s.endpoint.roots != nil {
		settings.RootCAs = s.endpoint.roots()
	}
	conn := tls.Client(socket, settings)
	return conn, conn.HandshakeContext(ctx)
}

// greet resumes the session and asks for the subscription. It sets no Maximum Packet Size, since a
// broker drops in silence what is larger [MQTT-3.1.2-25].
func (c *connection) greet() error {
	window := uint16(receiveMaximum)
	if c.broker.External {
		window = externalReceiveMaximum
	}
	err := c.link.send(&packets.Connect{
		ProtocolName:    "MQTT",
		ProtocolVersion: 5,
		ClientID:        c.clientID,
		KeepAlive:       keepAlive,
		Properties:      &packets.Properties{SessionExpiryInterval: new(uint32(sessionExpiry)), ReceiveMaximum: &window},
	})
	if err != nil {
		return err
	}
	packet, err := c.link.next()
	if err != nil {
		return networkFault(err)
	}
	connack, ok := packet.(*packets.Connack)
	if !ok {
		return protocolFault(fmt.Errorf("%T in place of CONNACK", packet))
	}
	if connack.ReasonCode >= firstFailure {
		return connackFault(connack)
	}
	c.grant = grantOf(connack)
	return c.subscribe()
}

// receive reads until the link fails. Once intake ends, it takes no more messages.
func (c *connection) receive(intake context.Context) error {
	for {
		kind, err := c.link.nextKind()
		switch {
		case err != nil:
			err = networkFault(err)
		case kind == packets.PUBLISH || kind == packets.PUBREL:
			err = c.receiveFlow(intake, kind)
		default:
			err = c.receiveOther()
		}
		if err != nil {
			return err
		}
	}
}

func (c *connection) receiveFlow(intake context.Context, kind byte) error {
	header, body, err := readBody(c.link.in)
	switch {
	case err != nil:
		return networkFault(err)
	case kind == packets.PUBLISH:
		d, err := c.publishes.decode(header, body)
		if err != nil {
			return protocolFault(err)
		}
		c.queue.put(intake, c.link, &d)
	case len(body) < 2:
		return protocolFault(errors.New("a PUBREL without a packet ID"))
	default:
		// Also for an ID from before a restart: the broker has let go of that message.
		c.link.answer(packets.PUBCOMP, binary.BigEndian.Uint16(body))
	}
	return nil
}

func (c *connection) receiveOther() error {
	packet, err := c.link.next()
	if err != nil {
		return networkFault(err)
	}
	switch p := packet.(type) {
	case *packets.Suback:
		return c.onSuback(p)
	case *packets.Unsuback:
		select {
		case c.unsubscribed <- p:
		default:
		}
	case *packets.Disconnect:
		return disconnectFault(p, c.worker.name, c.clientID)
	case *packets.Pingresp:
	default:
		return protocolFault(fmt.Errorf("an unexpected %T", packet))
	}
	return nil
}
