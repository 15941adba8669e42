package broker

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
)

// maxAdminGuests bounds the admin port's connections that have not finished their handshake.
const maxAdminGuests = 256

var (
	errSlowHandshake = fmt.Errorf("the client did not finish it within %s", connectTimeout)
	errEvicted       = errors.New("too many connections have yet to finish theirs, and this was the oldest")
)

// adminDoor is the admin port with TLS. Its lobby is its own, so that no MQTT flood keeps operators out.
type adminDoor struct {
	net.Listener
	broker *Broker
	secure *tls.Config
	lobby  *lobby
}

func (b *Broker) newAdminDoor() adminDoor {
	return adminDoor{b.adminPort, b, &tls.Config{
		MinVersion:         tls.VersionTLS12,
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return b.current().TLS, nil },
	}, newLobby(maxAdminGuests)}
}

func (d adminDoor) Accept() (net.Conn, error) {
	for {
		socket, err := d.Listener.Accept()
		if err != nil {
			return nil, err
		}
		secure, err := d.letIn(socket)
		if err == nil {
			return secure, nil
		}
		d.logRefusal(socket, err)
		_ = socket.Close()
	}
}

// letIn starts the handshake. The HTTP server's own call joins it, and gets the same result.
func (d adminDoor) letIn(socket net.Conn) (*tls.Conn, error) {
	staying, evict := context.WithCancelCause(d.broker.stopped)
	g, err := d.lobby.enter(addressOf(socket), func() { evict(errEvicted) })
	if err != nil {
		evict(err)
		return nil, err
	}
	secure := tls.Server(socket, d.secure)
	d.broker.goroutines.Go(func() {
		defer evict(nil)
		ctx, cancel := context.WithTimeoutCause(staying, connectTimeout, errSlowHandshake)
		defer cancel()
		err := secure.HandshakeContext(ctx)
		if d.lobby.leave(g); err != nil {
			d.logRefusal(socket, fmt.Errorf("TLS handshake: %w", cmp.Or(context.Cause(ctx), err)))
		}
	})
	return secure, nil
}

func (d adminDoor) logRefusal(socket net.Conn, cause error) {
	// Load balancers probe a port by connecting and leaving.
	if !errors.Is(cause, io.EOF) && d.broker.stopped.Err() == nil {
		d.broker.options.Logger.Info("refused an admin connection", "address", socket.RemoteAddr().String(), "cause", cause)
	}
}
