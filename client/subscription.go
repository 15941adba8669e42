package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast-mqtt/holdfast/client/internal/copies"
	"github.com/holdfast-mqtt/holdfast/client/internal/history"
	"github.com/holdfast-mqtt/holdfast/client/internal/transport"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
)

var errNoSubscriptions = errors.New("the client has no subscriptions; set Options.Subscriptions and Options.Handler")

// Subscription selects the messages that reach Options.Handler.
type Subscription struct {
	// Filter is an MQTT topic filter, or $share/<group>/<filter>. In it, {tenant} and {name} are the client's own.
	Filter string
	// FromEnd makes a new subscription leave out a channel's history, and retained messages.
	FromEnd bool
}

// Floor says that a broker's retention has removed records that this client had not read.
// That broker's channel delivers nothing more to it until it calls Seek.
type Floor struct {
	Broker, Channel string
	// Position is the offset that the client had come to, and Floor the oldest that is left.
	Position, Floor uint64
	// Missed counts the records between them, whether or not they matched a subscription.
	Missed uint64
	// Damaged says that the missed records are unreadable on the broker's disk. Floor is then the next one that
	// is readable, and a seek to "floor" goes on from there.
	Damaged bool
}

// WaitSubscribed returns nil once every broker has granted every subscription, and an error that matches
// ErrDenied as soon as one denies any. Deliveries do not wait for it, and the client goes on whatever it returns.
func (c *Client) WaitSubscribed(ctx context.Context) error {
	if !c.listening {
		return errNoSubscriptions
	}
	return c.transport.WaitSubscribed(ctx)
}

// Seek moves this client's position in a channel to "floor", "end", an offset, an RFC 3339 time, or a
// duration ago such as "1h". It acts on the given brokers, or with none on all, and waits for them until
// ctx ends. An offset needs exactly one broker. A refusal matches ErrDenied.
//
// Deliveries that were on their way may still reach the handler, ahead of those from the new position.
func (c *Client) Seek(ctx context.Context, channel, to string, brokers ...string) error {
	if !c.listening {
		return errNoSubscriptions
	}
	if err := cmp.Or(checkText("the channel", channel), filter.CheckTopic(channel)); err != nil {
		return fmt.Errorf("%.80q cannot be a channel's name: %w", channel, err)
	}
	addresses := c.addresses
	if len(brokers) > 0 {
		addresses = nil
	}
	for _, text := range brokers {
		address, err := transport.ParseAddress(text)
		if err != nil {
			return err
		}
		if !slices.Contains(c.addresses, address) {
			return fmt.Errorf("%s is not among Options.Brokers; give one that is, such as a Delivery's or a Floor's Broker", address)
		}
		addresses = append(addresses, address)
	}
	if _, err := strconv.ParseUint(strings.TrimSpace(to), 10, 64); err == nil && len(addresses) > 1 {
		return fmt.Errorf("each broker has its own offsets; say which one %s is from, or seek to a time", to)
	}
	return c.transport.Seek(ctx, channel, to, addresses)
}

func (s *settings) resolveSubscriptions() error {
	switch {
	case len(s.Subscriptions) > 0 && s.Handler == nil:
		return errors.New("nothing would take the subscriptions' deliveries; set Options.Handler")
	case len(s.Subscriptions) == 0 && (s.Handler != nil || s.OnFloor != nil):
		return errors.New(`nothing would be delivered; set Options.Subscriptions to filters such as "{tenant}/{name}/commands/#"`)
	case s.CopyWindow < 0:
		return fmt.Errorf("CopyWindow is %d; make it positive, or 0 for the default", s.CopyWindow)
	}
	for _, given := range s.Subscriptions {
		given.Filter = s.fillIn(given.Filter)
		if err := checkFilter(given.Filter); err != nil {
			return fmt.Errorf("cannot subscribe to %.200q: %w", given.Filter, err)
		}
		s.subscriptions = append(s.subscriptions, transport.Subscription(given))
	}
	return nil
}

// checkFilter refuses what a broker may answer by closing the connection, which would stop publishing too.
func checkFilter(text string) error {
	if err := checkText("it", text); err != nil {
		return err
	}
	if shared, ok := strings.CutPrefix(text, mqtt.SharePrefix); ok {
		group, inner, _ := strings.Cut(shared, "/")
		if group == "" || inner == "" || strings.ContainsAny(group, "+#") { // [MQTT-4.8.2-1, MQTT-4.8.2-2]
			return errors.New("write a shared subscription as $share/<group>/<filter>, with no wildcard in the group")
		}
		text = inner
	}
	return filter.Check(text)
}

// recordFilters needs the outbox to be open, since its lock covers the history too.
func (s *settings) recordFilters() (history.Past, error) {
	if len(s.subscriptions) == 0 {
		return history.Past{}, nil
	}
	var filters []string
	for _, subscription := range s.subscriptions {
		filters = append(filters, subscription.Filter)
	}
	past, err := history.Record(s.Dir, filters, history.Options{CheckFilter: checkFilter, Salvage: s.Salvage})
	if past.Salvaged != nil {
		s.Logger.Error("going on without the record of earlier subscriptions", "error", past.Salvaged)
	}
	return past, err
}

// listener is nil without subscriptions.
func (s *settings) listener(retired []string) *transport.Listener {
	if len(s.subscriptions) == 0 {
		return nil
	}
	r := &receiver{handler: s.Handler, onFloor: s.OnFloor, window: copies.New(s.CopyWindow)}
	for _, address := range s.addresses {
		r.brokers = append(r.brokers, address.String())
	}
	return &transport.Listener{Subscriptions: s.subscriptions, Retired: retired, Deliver: r.deliver, Floor: r.floor}
}
