package conn

import (
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/events"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub"
	"github.com/holdfast-mqtt/holdfast/broker/internal/rights"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// client is a connection that has signed in.
type client struct {
	server *Server
	socket net.Conn
	in     *reader
	login  *openLogin
	// identity is the login's, kept here so that reading it takes no lock.
	identity rights.Identity
}

// relay passes packets to the hub, starting with the batch that holds CONNECT. It returns what the
// client did wrong, or nil if the connection just ended.
func (c *client) relay(batch *events.Batch) (violation *wire.Error) {
	keepAlive := time.Duration(hub.KeepAlive(c.server.Settings().Limits, batch.Packets[0].Connect)) * time.Second
	_ = c.socket.SetReadDeadline(time.Time{})
	c.in.recordsRefusals = func() bool { return c.server.Settings().Roles[c.identity.Role].OnRefusal == config.RefusalRecord }
	c.in.heard = func() {
		if keepAlive > 0 {
			_ = c.socket.SetReadDeadline(time.Now().Add(keepAlive * 3 / 2)) // [MQTT-3.1.2-22]
		}
	}
	var err error
	for batch != nil {
		var authentication *wire.Packet
		if last := &batch.Packets[len(batch.Packets)-1]; last.Type == wire.TypeAuth { // the reader ends a batch there
			authentication = new(*last)
		}
		c.throttle(batch)
		if authentication != nil && violation == nil {
			violation = c.login.reauthenticate(authentication)
		}
		if violation != nil {
			break
		}
		c.in.heard()
		batch, violation, err = c.in.next()
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return &wire.Error{Reason: wire.KeepAliveTimeout, Detail: fmt.Sprintf("no packet came within 1.5 times the keep-alive of %s", keepAlive)}
	}
	return violation
}
