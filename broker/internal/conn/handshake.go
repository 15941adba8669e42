package conn

import (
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
func connectTimeout(config.Listener) time.Duration { return admission.Timeout }

// handshake returns the stream that carries MQTT.
func (p *pendingClient) handshake(socket net.Conn) (stream net.Conn, err error) {
	defer context.AfterFunc(p.server.stopped, func() { _ = socket.Close() })()
	stream, on := socket, p.request.Listener
	if on.TLS != config.TLSNone {
		secure, err := p.server.Pending.Handshake(socket, p.server.Settings().Providers.TLSFor(on))
		if refused, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
			p.method = config.AuthX509
			return nil, fmt.Errorf("TLS handshake: %s is refused: %w", login.Describe(refused.UnverifiedCertificates[0]), refused.Err)
		}
		if err != nil {
			return nil, fmt.Errorf("TLS handshake: %w", err)
		}
		stream, p.request.TLS = secure, new(secure.ConnectionState())
	}
	if on.Protocol == config.ProtocolWebSocket {
		return upgrade(stream, on.Origins)
	}
	return stream, nil
}
