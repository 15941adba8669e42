package broker

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/auth"
	"github.com/holdfast-mqtt/holdfast/broker/internal/session"
	"github.com/holdfast-mqtt/holdfast/broker/internal/wire"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
)

// connectTimeout is how long a client has for its handshakes and its CONNECT.
const connectTimeout = 10 * time.Second

// serve runs one connection from its handshake to its end. It calls signedIn once the client is known.
func (b *Broker) serve(socket net.Conn, listener string, signedIn func()) {
	on := b.current().Listeners[listener]
	defer func() { _ = socket.Close() }()
	_ = socket.SetDeadline(time.Now().Add(connectTimeout))
	stream, identity, refusal, err := b.handshake(socket, on)
	if err != nil {
		b.logRefusal(socket, err)
		return
	}
	out := newWriter(b, socket, stream)
	out.conn = session.NewConn(out, identity, session.Origin{Address: socket.RemoteAddr().String()})
	defer context.AfterFunc(b.stopped, func() { out.Send(session.Reply{Close: true}) })()

	in := &reader{stream: stream, decoder: wire.Decoder{MaxSize: int(b.current().Limits.MaxPacketSize)}}
	batch, violation, err := in.next()
	if batch != nil && refusal == nil {
		signedIn()
		cause := b.relay(client{socket: socket, in: in, conn: out.conn, identity: identity}, batch, violation)
		b.post(event{run: func(h *session.Hub) { h.Close(out.conn, cause) }})
	} else {
		var connack []byte
		if batch == nil {
			refusal = violation
		}
		if refusal != nil {
			connack, err = wire.Encoder{Version: in.decoder.Version}.Refuse(nil, refusal), refusal
		}
		b.logRefusal(socket, err)
		out.Send(session.Reply{Data: connack, Close: true})
	}
	// Closing with unread input resets the connection, and the client might never see our last words.
	_ = socket.SetReadDeadline(time.Time{})
	if on.Protocol != config.ProtocolWebSocket {
		_, _ = io.Copy(io.Discard, socket)
	}
	out.wait()
}

// handshake returns the stream that carries MQTT, and who is at its other end. A client whose
// certificate is genuine but unusable gets a refusal that it can read.
func (b *Broker) handshake(socket net.Conn, on config.Listener) (stream net.Conn, id auth.Identity, refusal *wire.Error, err error) {
	defer context.AfterFunc(b.stopped, func() { _ = socket.Close() })()
	stream, id = socket, auth.Anonymous
	if on.TLS != config.TLSNone {
		secure := tls.Server(socket, b.current().TLS)
		if err := secure.Handshake(); err != nil {
			return nil, id, nil, fmt.Errorf("TLS handshake: %w", err)
		}
		state := secure.ConnectionState()
		if id, err = identify(&state); err != nil {
			refusal = &wire.Error{Reason: wire.NotAuthorized, Detail: err.Error()}
		}
		stream = secure
	}
	if on.Protocol == config.ProtocolWebSocket {
		stream, err = upgrade(stream, on.Origins)
		return stream, id, refusal, err
	}
	return stream, id, refusal, nil
}

func identify(state *tls.ConnectionState) (auth.Identity, error) {
	id, err := pki.IdentityOf(state.PeerCertificates[0])
	return auth.Identity{Tenant: id.Tenant, Name: id.Name, Role: id.Role}, err
}

func (b *Broker) logRefusal(socket net.Conn, err error) {
	// Load balancers probe a port by connecting and leaving.
	if !errors.Is(err, io.EOF) && b.stopped.Err() == nil {
		b.options.Logger.Info("refused a connection", "address", socket.RemoteAddr().String(), "cause", err)
	}
}
