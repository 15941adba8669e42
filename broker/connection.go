package broker

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/auth"
	"github.com/holdfast-mqtt/holdfast/broker/internal/session"
	"github.com/holdfast-mqtt/holdfast/broker/internal/wire"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
)

// connectTimeout is how long a client has for its handshakes and its CONNECT.
const connectTimeout = 10 * time.Second

// serve runs one connection from its handshake to its end.
func (b *Broker) serve(socket net.Conn, on config.Listener) {
	defer func() { _ = socket.Close() }()
	_ = socket.SetDeadline(time.Now().Add(connectTimeout))
	stream, identity, refusal, err := b.handshake(socket, on)
	if err != nil {
		b.logRefusal(socket, err)
		return
	}
	out := newWriter(b, socket, stream)
	out.conn = session.NewConn(out, identity, socket.RemoteAddr().String())
	defer context.AfterFunc(b.stopped, func() { out.Send(session.Reply{Close: true}) })()

	in := &reader{stream: stream, decoder: wire.Decoder{MaxSize: int(b.options.Limits.MaxPacketSize)}}
	batch, violation, err := in.next()
	if batch != nil && refusal == nil {
		cause := b.relay(socket, in, out.conn, batch, violation)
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
		secure := tls.Server(socket, b.options.TLS)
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

// relay passes packets to the hub, starting with the batch that holds CONNECT. It returns what the
// client did wrong, or nil if the connection just ended.
func (b *Broker) relay(socket net.Conn, in *reader, conn *session.Conn, batch *packetBatch, violation *wire.Error) *wire.Error {
	keepAlive := time.Duration(session.KeepAlive(b.options.Limits, batch.packets[0].Connect)) * time.Second
	_ = socket.SetReadDeadline(time.Time{})
	var err error
	queued := make(chan struct{}, queuedBatches)
	for batch != nil && b.postPackets(event{conn: conn, packets: batch, queued: queued}) && violation == nil {
		if keepAlive > 0 {
			_ = socket.SetReadDeadline(time.Now().Add(keepAlive * 3 / 2)) // [MQTT-3.1.2-22]
		}
		batch, violation, err = in.next()
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return &wire.Error{Reason: wire.KeepAliveTimeout, Detail: fmt.Sprintf("no packet came within 1.5 times the keep-alive of %s", keepAlive)}
	}
	return violation
}
