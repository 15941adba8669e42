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

// handshake returns the stream that carries MQTT. It fills secure in if the listener has TLS.
func (p *pendingClient) handshake(socket net.Conn, secure *recordStream) (stream net.Conn, err error) {
	defer context.AfterFunc(p.server.stopped, func() { _ = socket.Close() })()
	stream, on := socket, p.request.Listener
	if on.TLS != config.TLSNone {
		if err := p.startTLS(socket, secure); err != nil {
			return nil, fmt.Errorf("TLS handshake: %w", err)
		}
		stream = secure
	}
	if on.Protocol == config.ProtocolWebSocket {
		stream, err = upgrade(stream, on.Origins)
	}
	return stream, err
}

// startTLS leaves the handshake's own records whole. Mbed TLS 2 cannot join a message that is split
// between records, and BearSSL needs no room for one that is not encrypted.
func (p *pendingClient) startTLS(socket net.Conn, stream *recordStream) error {
	stream.socket.Conn = socket
	stream.limited.Conn = &stream.socket
	secure, hello, err := p.server.Pending.Handshake(&stream.limited, p.server.Settings().Providers.TLSFor(p.request.Listener))
	if refused, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		p.method = config.AuthX509
		return fmt.Errorf("%s is refused: %w", login.Describe(refused.UnverifiedCertificates[0]), refused.Err)
	}
	if err != nil {
		return explainMismatch(err, hello)
	}
	p.request.TLS = new(secure.ConnectionState())
	stream.Conn, stream.askedForSmall = secure, admission.AsksForSmallRecords(hello)
	return nil
}
