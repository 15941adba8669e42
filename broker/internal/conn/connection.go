package conn

import (
	"io"
	"net"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// connection is a socket that has been admitted, with its reader and its writer. Its parts are
// values, because among thousands of connections each further object costs a packet a miss of the processor's cache.
type connection struct {
	server *Server
	socket net.Conn
	// polled is the same socket, if an event loop has it.
	polled      polledSocket
	isWebSocket bool

	in reader
	// secure is unused without TLS.
	secure recordStream
	out    writer
}

// open makes the server wait for the connection until finish, since a parked one has no goroutine to wait for.
func (c *connection) open(stream net.Conn) {
	s := c.server
	s.goroutines.Add(1)
	c.in = reader{stream: stream, decoder: wire.Decoder{MaxSize: int(s.Settings().Limits.MaxPacketSize)}}
	c.out = writer{server: s, socket: c.socket, polled: c.polled, stream: stream}
	c.out.closed.Add(1)
	s.writers.add(&c.out)
}

// finish waits until the last reply has been written, and closes the socket.
func (c *connection) finish() {
	defer c.server.goroutines.Done()
	if c.polled != nil {
		c.polled.Watch(nil)
	}
	// Closing with unread input resets the connection, and the client might never see the last packets.
	// A WebSocket's closing handshake reads that input itself.
	_ = c.socket.SetReadDeadline(time.Time{})
	if !c.isWebSocket {
		_, _ = io.Copy(io.Discard, c.socket)
	}
	c.out.wait()
	c.server.writers.remove(&c.out)
	_ = c.socket.Close()
}
