package transport

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/holdfast-mqtt/holdfast/internal/mqtt"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/dial"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/frame"
)

const (
	idleKeepAlive = 60 * time.Second
	// maxWindow bounds the packet IDs that a broker can ever hold for this client. It must never shrink.
	maxWindow  = 1024
	readBuffer = 4 << 10
)

// conn is a connection that a broker has accepted.
type conn struct {
	*dial.Conn
	in *frame.Reader
	// grant is what the broker allows, within the client's own limits.
	grant dial.Grant
}

func connect(ctx context.Context, address Address, options Options) (*conn, error) {
	ctx, cancel := context.WithTimeout(ctx, options.Timeout)
	defer cancel()
	password, err := options.Password(ctx)
	if err != nil {
		return nil, err
	}
	endpoint := dial.Endpoint{Address: address.hostPort()}
	if address.TLS {
		endpoint.TLS = options.TLS
	}
	dialed, err := endpoint.Dial(ctx, options.Timeout)
	if err != nil {
		return nil, err
	}
	if options.Will != nil {
		// Only a DISCONNECT withdraws a will, so Close must not cut a CONNECT short. The time-out still holds.
		deadline, _ := ctx.Deadline()
		ctx, cancel = context.WithDeadline(context.WithoutCancel(ctx), deadline)
		defer cancel()
	}
	c := &conn{Conn: dialed, in: frame.NewReader(dialed, readBuffer)}
	if err := c.openSession(ctx, options, password); err != nil {
		_ = c.Close()
		return nil, err
	}
	return c, nil
}

func (c *conn) openSession(ctx context.Context, options Options, password string) error {
	request := connectPacket(options, password)
	if options.Will != nil {
		if err := options.Will.addTo(&request); err != nil {
			return err
		}
	}
	grant, err := c.Connect(ctx, request, c.in, maxControlPacket)
	switch {
	case err != nil && ctx.Err() != nil:
		return fmt.Errorf("no answer to CONNECT in %s; check the address, or raise Options.Timeout on a slow network", options.Timeout)
	case options.Will != nil && mayBlameWill(err):
		return fmt.Errorf("%w; the cause may be the topic or the size of Options.Will", explainConnect(err))
	case err != nil:
		return explainConnect(err)
	case grant.MaximumQoS == 0 || grant.ReceiveMaximum == 0:
		_, _ = c.Write(disconnectPacket) // It withdraws the will.
		return errors.New("it acknowledges no messages; allow QoS 1 or 2 in its configuration")
	}
	grant.ReceiveMaximum = min(grant.ReceiveMaximum, maxWindow)
	if grant.KeepAlive == 0 || grant.KeepAlive > idleKeepAlive {
		grant.KeepAlive = idleKeepAlive
	}
	c.grant = grant
	return nil
}

// connectPacket leaves Clean Start off, because the session may hold messages for the device.
func connectPacket(options Options, password string) packets.Connect {
	properties := &packets.Properties{SessionExpiryInterval: new(Seconds(options.SessionExpiry))}
	if options.Listener != nil {
		properties.ReceiveMaximum = new(uint16(receiveMaximum))
		properties.MaximumPacketSize = new(uint32(maxDelivery))
		// A broker whose journal has gone back in time sends records again. This asks it to mark those
		// from before its start that are no replay, so that the client can drop them as copies.
		properties.User = []packets.User{{Key: mqtt.PropertyFirst, Value: "1"}}
	}
	return packets.Connect{
		ClientID:     options.ClientID,
		UsernameFlag: options.UserName != "",
		Username:     options.UserName,
		PasswordFlag: password != "",
		Password:     []byte(password),
		KeepAlive:    uint16(idleKeepAlive / time.Second),
		Properties:   properties,
	}
}

func explainConnect(err error) error {
	if refused, ok := errors.AsType[dial.RefusedError](err); ok {
		return fmt.Errorf("it refused the connection: %w", reason{refused.Connack.ReasonCode, refused.Connack.Properties.ReasonString})
	}
	if unexpected, ok := errors.AsType[dial.UnexpectedError](err); ok {
		return fmt.Errorf("it answered CONNECT with %s; check that this is an MQTT 5 broker", unexpected.Packet.PacketType())
	}
	cure := "check that the address and its scheme are those of an MQTT 5 listener"
	invalid, isInvalid := errors.AsType[x509.CertificateInvalidError](err)
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	op, isOp := errors.AsType[*net.OpError](err)
	switch {
	case isInvalid && invalid.Reason == x509.Expired:
		cure = "check this device's clock, then the broker's certificate"
	case unverified:
		cure = "trust the CA that issued the broker's certificate, and use a host name that it lists"
	case isOp && op.Op == "remote error":
		cure = "check that this device's certificate is current, and comes from a CA that the broker trusts"
	case errors.Is(err, io.EOF):
		err = errHungUp
	}
	return fmt.Errorf("%w; %s", err, cure)
}

// Seconds rounds up, so that a short interval does not become 0.
func Seconds(d time.Duration) uint32 { return uint32((d + time.Second - 1) / time.Second) }
