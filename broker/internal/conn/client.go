package conn

import (
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/admission"
	"github.com/holdfast-mqtt/holdfast/broker/internal/events"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub"
	"github.com/holdfast-mqtt/holdfast/broker/internal/rights"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// client is a connection with its login. One goroutine at a time reads it: an event loop, or one of its own.
type client struct {
	// sender and identity are the login's, kept here so that reading them takes no lock.
	sender    *events.Sender
	keepAlive time.Duration
	// unlimitedUnder are the last settings that were found to give the client no rate.
	unlimitedUnder *Settings
	connection
	identity rights.Identity
	login    *openLogin
}

// serve runs the handshakes and the sign-in, and removes the entry after those. It may return before the connection has ended.
func (c *client) serve(listener string, entry *admission.Entry) {
	s := c.server
	p := s.newPendingClient(c.socket, listener)
	p.in, p.out = &c.in, &c.out
	_ = c.socket.SetDeadline(p.deadline)
	stream, err := p.handshake(c.socket, &c.secure)
	if err != nil {
		p.logRefusal(err)
		_ = c.socket.Close()
		return
	}
	c.isWebSocket = p.request.Listener.Protocol == config.ProtocolWebSocket
	c.open(stream)

	open, connect := p.signIn()
	if open == nil {
		c.finish()
		return
	}
	s.Pending.Remove(entry)
	c.login, c.sender, c.identity = open, open.sender, open.current().Identity
	if rights.Of(c.identity, s.Settings().Roles).Type == config.ClientApplication {
		c.secure.allowLarge()
	}
	c.start(connect)
}

// start takes the batch that holds CONNECT, and goes on as relay.
func (c *client) start(connect *events.Batch) {
	c.keepAlive = time.Duration(hub.KeepAlive(c.server.Settings().Limits, connect.Packets[0].Connect)) * time.Second
	_ = c.socket.SetReadDeadline(time.Time{})
	c.in.sender, c.in.recordsRefusals, c.in.heard = c.sender, c.recordsRefusals, c.heard
	// The WebSocket library cannot go on with a frame after a read has failed.
	if c.polled != nil && !c.isWebSocket {
		c.out.writeAtOnce()
		c.polled.Watch(c)
	}
	c.relay(arrival{batch: connect})
}

func (c *client) recordsRefusals() bool {
	return c.server.Settings().Roles[c.identity.Role].OnRefusal == config.RefusalRecord
}

func (c *client) heard() {
	if c.keepAlive > 0 {
		_ = c.socket.SetReadDeadline(time.Now().Add(c.keepAlive * 3 / 2)) // [MQTT-3.1.2-22]
	}
}

func (c *client) end(cause *wire.Error) {
	c.server.logins.forget(c.login)
	c.sender.Post(func(h *hub.Hub) { h.Close(c.sender.Conn(), cause) })
	c.finish()
}
