package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/client/internal/transport"
	"github.com/holdfast-mqtt/holdfast/envelope"
)

const (
	defaultSessionExpiry = time.Hour
	defaultTimeout       = 6 * time.Second
	defaultMaxMessages   = 100_000
	defaultMaxBytes      = 64 << 20
	defaultCopyWindow    = 100_000
	// largestOutbox keeps a frame's length within 32 bits.
	largestOutbox = 1 << 30
)

// Options needs Brokers, Dir and, for mqtts, TLS. A zero field has its default.
type Options struct {
	// Brokers are tried in turn, from the first: mqtts://host:port, host:port (the same), or mqtt://host:port without TLS.
	Brokers []string
	// TLS holds the device's certificate and the CA to trust. See LoadTLS.
	TLS *tls.Config
	// UserName and Password sign in on a listener that takes passwords.
	UserName, Password string
	// Token gives the password anew before each connection, as a JWT needs. It has to return when its context
	// ends, and may be called for several brokers at once. An error counts as a failed connection.
	Token func(context.Context) (string, error)
	// Dir is the outbox's directory, which Open creates. It has to survive a reboot.
	Dir string

	// ClientID is the certificate's common name by default, or else UserName. Clients that run at once need different ones.
	ClientID string
	// Tenant is the certificate's organization by default.
	Tenant envelope.ID

	// SessionExpiry is how long a broker keeps the session, and how long a message is tried before it is
	// given up on: an hour by default. For the second, only time with the client open counts.
	SessionExpiry time.Duration
	// Timeout is how long a broker may take to accept a connection, or stay silent while messages wait,
	// before the next is tried: 6 s by default. One that answers pings but acknowledges nothing gets twice that.
	Timeout time.Duration

	// MaxMessages and MaxBytes bound the outbox, which is held in memory too: 100,000 and 64 MiB by default.
	MaxMessages int
	MaxBytes    int64
	// Salvage makes Open go on with the intact messages of a damaged outbox, where it would return
	// ErrDamaged. It logs an error, keeps a copy of the damaged file in Dir, and reports the loss through Client.Salvaged.
	Salvage bool

	// Subscriptions are made on every broker, since the brokers do not pass messages to each other.
	// A filter of an earlier run with this Dir ends when it is left out, unless all are.
	Subscriptions []Subscription
	// Handler gets the deliveries one at a time, possibly before Open returns. A delivery is acknowledged once
	// it returns nil. After an error it gets the same one again, and that broker's later ones wait.
	// It may publish and seek. Close ends its context and waits for it, so it must not call Close.
	Handler func(context.Context, Delivery) error
	// OnFloor is called as Handler is, on each connection until the client seeks. Its context ends with that connection.
	OnFloor func(context.Context, Floor)
	// CopyWindow is how many of the latest messages are remembered, in memory, to drop their copies: 100,000 by default.
	CopyWindow int

	// Will is published by a broker that loses the client. It is nil for none.
	Will *Will

	// Logger is slog.Default() by default.
	Logger *slog.Logger
}

// settings are options that have been checked and completed.
type settings struct {
	Options
	addresses     []transport.Address
	name          string
	subscriptions []transport.Subscription
	will          *transport.Will
}

func (o Options) resolve() (settings, error) {
	s := settings{Options: o}
	s.SessionExpiry = cmp.Or(o.SessionExpiry, defaultSessionExpiry)
	s.Timeout = cmp.Or(o.Timeout, defaultTimeout)
	s.MaxMessages = cmp.Or(o.MaxMessages, defaultMaxMessages)
	s.MaxBytes = cmp.Or(o.MaxBytes, defaultMaxBytes)
	s.CopyWindow = cmp.Or(o.CopyWindow, defaultCopyWindow)
	s.Logger = cmp.Or(o.Logger, slog.Default())
	switch {
	case len(o.Brokers) == 0:
		return s, errors.New("no brokers are given; set Options.Brokers to addresses such as mqtts://host:8883")
	case o.Dir == "":
		return s, errors.New("no outbox is given; set Options.Dir to a directory that survives a reboot")
	case o.Password != "" && o.Token != nil:
		return s, errors.New("both Options.Password and Options.Token are set; a connection has one password, so keep one of them")
	case len(o.Password) > math.MaxUint16:
		return s, errors.New("the password is over MQTT's limit of 65,535 bytes; check Options.Password")
	case s.MaxMessages < 0:
		return s, fmt.Errorf("MaxMessages is %d; make it positive, or 0 for the default", s.MaxMessages)
	case s.MaxBytes < 0 || s.MaxBytes > largestOutbox:
		return s, fmt.Errorf("MaxBytes is %d; make it positive and at most 1 GiB, or 0 for the default", s.MaxBytes)
	}
	for _, text := range o.Brokers {
		address, err := transport.ParseAddress(text)
		if err != nil {
			return s, err
		}
		if address.TLS && o.TLS == nil {
			return s, fmt.Errorf("%s needs a certificate, or at least a CA to trust; set Options.TLS from LoadTLS", address)
		}
		if slices.Contains(s.addresses, address) {
			return s, fmt.Errorf("%s is in Options.Brokers twice; list each broker once", address)
		}
		s.addresses = append(s.addresses, address)
	}
	if err := cmp.Or(checkInterval("SessionExpiry", o.SessionExpiry), checkInterval("Timeout", o.Timeout)); err != nil {
		return s, err
	}
	err := s.identify()
	if err == nil {
		err = cmp.Or(s.resolveSubscriptions(), s.resolveWill())
	}
	return s, err
}

// fillIn puts the client's own tenant and name into a topic or a filter.
func (s *settings) fillIn(text string) string {
	return strings.NewReplacer("{tenant}", s.Tenant.String(), "{name}", s.name).Replace(text)
}

func (s *settings) identify() error {
	subject, err := subjectOf(s.TLS)
	if err != nil {
		return err
	}
	s.ClientID = cmp.Or(s.ClientID, subject.CommonName, s.UserName)
	s.name = cmp.Or(subject.CommonName, s.ClientID)
	if s.ClientID == "" {
		return errors.New("no certificate gives the device a name; set Options.ClientID to one that stays the same across restarts")
	}
	if s.Tenant.IsZero() {
		if len(subject.Organization) != 1 {
			return errors.New("no certificate gives the device one tenant; set Options.Tenant")
		}
		s.Tenant, err = envelope.ParseTenant(subject.Organization[0])
		if err != nil {
			return fmt.Errorf("use a device's certificate or set Options.Tenant, since this one's organization is no tenant: %w", err)
		}
	}
	return cmp.Or(checkText("the user name", s.UserName), checkText("the client ID", s.ClientID))
}

func (s *settings) password(ctx context.Context) (string, error) {
	if s.Token == nil {
		return s.Password, nil
	}
	token, err := s.Token(ctx)
	if err == nil && (token == "" || len(token) > math.MaxUint16) {
		err = fmt.Errorf("it has %d bytes, and MQTT takes from 1 to 65,535", len(token))
	}
	if err != nil {
		return "", fmt.Errorf("no token came from Options.Token: %w", err)
	}
	return token, nil
}

// checkInterval refuses less than a millisecond, because a bare 3600 compiles, and means nanoseconds.
func checkInterval(name string, d time.Duration) error {
	if d != 0 && (d < time.Millisecond || d > math.MaxUint32*time.Second) {
		return fmt.Errorf("%s is %s; give from 1 ms to 136 years, such as 30 * time.Second, or 0 for the default", name, d)
	}
	return nil
}
