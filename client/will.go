package client

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/holdfast-mqtt/holdfast/client/internal/outbox"
	"github.com/holdfast-mqtt/holdfast/client/internal/transport"
	"github.com/holdfast-mqtt/holdfast/internal/document/payload"
)

// defaultWillDelay outlasts the longest pause between connections and a slow handshake, so that
// a broker's restart publishes no will.
const defaultWillDelay = 30 * time.Second

// Will is a message that a broker publishes when it has lost the client, as after a power cut. Close causes none.
//
// A client with a will stays connected to every broker, and each broker speaks for itself: a client that
// dies leaves one will on each. Every connection's will has its own ID, and the time of connecting as its creation time.
type Will struct {
	// Topic must be one that the client's role may publish to. In it, {tenant} and {name} are the client's own.
	Topic string
	// Body is as in Message, without the keys "i" and "c". Open reads it once.
	Body any
	// Version is that of the body's schema, 1.0.0 by default.
	Version Version
	// Delay is how long a broker waits for the client to come back before it publishes the will.
	// The default is 30 s, or Options.SessionExpiry if that is less.
	Delay time.Duration
}

func (s *settings) resolveWill() error {
	given := s.Will
	if given == nil {
		return nil
	}
	if err := checkInterval("Will.Delay", given.Delay); err != nil {
		return err
	}
	if given.Delay > s.SessionExpiry {
		return fmt.Errorf("Will.Delay is %s, but a broker publishes the will when the session ends, after %s; shorten it, or raise Options.SessionExpiry",
			given.Delay, s.SessionExpiry)
	}
	body, err := payload.Template(given.Body)
	if err != nil {
		return fmt.Errorf("cannot use Options.Will: %w", err)
	}
	message := Message{Topic: s.fillIn(given.Topic), Body: body, Version: given.Version}
	tenant := s.Tenant
	seal := func() (outbox.Message, error) {
		sealed, err := message.seal(tenant)
		if err == nil && len(sealed.Payload) > math.MaxUint16 {
			err = fmt.Errorf("its payload has %d bytes, and MQTT takes 65,535; shorten its body", len(sealed.Payload))
		}
		if err != nil {
			return sealed, fmt.Errorf("cannot use Options.Will: %w", err)
		}
		return sealed, nil
	}
	s.will = &transport.Will{Seal: seal, Delay: cmp.Or(given.Delay, min(defaultWillDelay, s.SessionExpiry))}
	_, err = seal()
	return err
}
