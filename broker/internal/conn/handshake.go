package conn

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/admission"
	"github.com/holdfast-mqtt/holdfast/broker/internal/login"
	"github.com/holdfast-mqtt/holdfast/internal/config"
)

// connectTimeout is how long a client has in all for its handshakes and for signing in.
func connectTimeout(on config.Listener) time.Duration {
	return cmp.Or(on.ConnectTimeout, config.DefaultConnectTimeout)
}

// handshake returns the stream that carries MQTT, and the TLS connection in it, which may be nil.
func (p *pendingClient) handshake(socket net.Conn) (stream net.Conn, secure *recordStream, err error) {
	defer context.AfterFunc(p.server.stopped, func() { _ = socket.Close() })()
	stream, on := socket, p.request.Listener
	if on.TLS != config.TLSNone {
		secure, err = p.startTLS(socket)
		if err != nil {
			return nil, nil, fmt.Errorf("TLS handshake: %w", err)
		}
		stream = secure
	}
	if on.Protocol == config.ProtocolWebSocket {
		stream, err = upgrade(stream, on.Origins)
	}
	return stream, secure, err
}

// startTLS leaves the handshake's own records whole. Mbed TLS 2 cannot join a message that is split
// between records, and BearSSL needs no room for one that is not encrypted.
func (p *pendingClient) startTLS(socket net.Conn) (*recordStream, error) {
	batching := &batchingSocket{Conn: socket}
	secure, hello, err := p.server.Pending.Handshake(batching, p.server.Settings().Providers.TLSFor(p.request.Listener))
	if refused, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		p.method = config.AuthX509
		return nil, fmt.Errorf("%s is refused: %w", login.Describe(refused.UnverifiedCertificates[0]), refused.Err)
	}
	if err != nil {
		return nil, explainMismatch(err, hello)
	}
	p.request.TLS = new(secure.ConnectionState())
	return &recordStream{Conn: secure, socket: batching, askedForSmall: admission.AsksForSmallRecords(hello)}, nil
}
