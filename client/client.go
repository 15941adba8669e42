// Package client publishes a device's messages to Holdfast, so that each is stored exactly once or the
// caller is told that it may not have been.
//
// Publish writes a message to an outbox on disk. From there it goes to one broker after another, always
// with the same bytes, until a broker acknowledges it or the client gives up on it. A message that was
// given up on stays in the outbox, across restarts too, until the caller resends or discards it.
//
// With Options.Subscriptions the client also receives, from all brokers at once, and drops the copies.
//
// docs/device-library.md is the manual.
package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/holdfast-mqtt/holdfast/client/internal/outbox"
	"github.com/holdfast-mqtt/holdfast/client/internal/transport"
	"github.com/holdfast-mqtt/holdfast/envelope"
)

// outboxSlack is the waste that the outbox's file may always hold.
const outboxSlack = 1 << 20

// Client is safe for concurrent use.
type Client struct {
	tenant    envelope.ID
	name      string
	outbox    *outbox.Outbox
	transport *transport.Transport
	addresses []transport.Address
	listening bool
	recovered []*Receipt
	salvaged  error
	stop      context.CancelFunc
	running   sync.WaitGroup
}

// Open opens the outbox and starts sending what it holds. It does not wait for a broker:
// Status says whether one is connected, and why not.
func Open(options Options) (*Client, error) {
	s, err := options.resolve()
	if err != nil {
		return nil, err
	}
	box, entries, err := outbox.Open(s.Dir, outbox.Options{
		MaxMessages: s.MaxMessages,
		MaxBytes:    s.MaxBytes,
		Lifetime:    s.SessionExpiry,
		Slack:       min(outboxSlack, s.MaxBytes),
		Salvage:     s.Salvage,
		Logger:      s.Logger,
	})
	if err != nil {
		return nil, fmt.Errorf("cannot open the outbox in %q: %w", s.Dir, err)
	}
	past, err := s.recordFilters()
	if err != nil {
		return nil, errors.Join(err, box.Salvaged(), box.Close())
	}
	listener := s.listener(past.Retired)
	ctx, stop := context.WithCancel(context.Background())
	c := &Client{tenant: s.Tenant, name: s.name, outbox: box, addresses: s.addresses, listening: listener != nil, stop: stop}
	c.recovered = c.receipts(entries)
	c.salvaged = errors.Join(box.Salvaged(), past.Salvaged)
	c.transport = transport.New(box, transport.Options{
		Brokers:       s.addresses,
		TLS:           s.TLS,
		ClientID:      s.ClientID,
		UserName:      s.UserName,
		Password:      s.password,
		SessionExpiry: s.SessionExpiry,
		Timeout:       s.Timeout,
		Resuming:      len(entries) > 0 || box.Salvaged() != nil,
		Listener:      listener,
		Will:          s.will,
		Logger:        s.Logger,
	})
	if slices.ContainsFunc(entries, func(e *outbox.Entry) bool { return e.Broker != "" }) {
		c.transport.ConnectEverywhere()
	}
	c.running.Go(func() { c.transport.Run(ctx) })
	return c, nil
}

// Topic returns the device's usual topic, <tenant>/<name>/telemetry, followed by the given levels.
// The name is the certificate's, or without one the client ID.
func (c *Client) Topic(levels ...string) string {
	return strings.Join(append([]string{c.tenant.String(), c.name, "telemetry"}, levels...), "/")
}

// Publish returns once the message is synced to the outbox. The receipt tells what becomes of it.
// After an error the message is not in the outbox, and is not sent.
//
// While the outbox is full, Publish waits for room until ctx ends. Concurrent calls share a sync.
func (c *Client) Publish(ctx context.Context, message Message) (*Receipt, error) {
	receipts, err := c.PublishBatch(ctx, []Message{message})
	if err != nil {
		return nil, err
	}
	return receipts[0], nil
}

// PublishBatch is Publish for many messages with one sync. The outbox takes all of them, in order, or none.
func (c *Client) PublishBatch(ctx context.Context, messages []Message) ([]*Receipt, error) {
	if len(messages) == 0 {
		return nil, nil
	}
	sealed := make([]outbox.Message, len(messages))
	for i, message := range messages {
		one, err := message.seal(c.tenant)
		if err == nil {
			sealed[i] = one
			continue
		}
		if len(messages) > 1 {
			err = fmt.Errorf("number %d of the batch: %w", i+1, err)
		}
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return c.add(ctx, sealed)
}

// PublishAll is Publish with a copy for each broker, for a subscriber that may be able to reach only one.
// An installation that has commands needs only Publish for them.
// The copies have the same ID and bytes. Each has its own receipt and outcome, in the order of Options.Brokers.
// From the first call on, the client stays connected to every broker.
func (c *Client) PublishAll(ctx context.Context, message Message) ([]*Receipt, error) {
	sealed, err := message.seal(c.tenant)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	var copies []outbox.Message
	for _, address := range c.addresses {
		sealed.Broker = address.String()
		copies = append(copies, sealed)
	}
	c.transport.ConnectEverywhere()
	return c.add(ctx, copies)
}

func (c *Client) add(ctx context.Context, sealed []outbox.Message) ([]*Receipt, error) {
	entries, err := c.outbox.Add(ctx, sealed)
	if errors.Is(err, ErrOutboxFull) && ctx.Err() != nil {
		err = c.explain(err)
	}
	return c.receipts(entries), err
}

// Flush waits until every message published so far has its outcome. It returns nil only if the
// outbox then holds no message that was given up on, from this run or an earlier one.
func (c *Client) Flush(ctx context.Context) error {
	if err := c.outbox.Drain(ctx); err != nil {
		return c.explain(fmt.Errorf("%d messages are not acknowledged yet, and stay in the outbox: %w", c.outbox.Stats().Pending, err))
	}
	switch givenUp := c.GivenUp(); len(givenUp) {
	case 0:
		return nil
	case 1:
		return givenUp[0].outcome()
	default:
		return fmt.Errorf("%w (and %d more)", givenUp[0].outcome(), len(givenUp)-1)
	}
}

// Recovered returns a receipt for each message that Open found in the outbox, oldest first, whatever has
// become of it since. A message from an earlier run that is not among them was acknowledged or discarded,
// unless Salvaged says otherwise.
func (c *Client) Recovered() []*Receipt { return slices.Clone(c.recovered) }

// Salvaged returns nil unless Options.Salvage made this Open go past damage. Then the error matches ErrDamaged,
// and says what may be lost and where the damaged file is kept. The next Open no longer reports it.
func (c *Client) Salvaged() error { return c.salvaged }

// GivenUp returns the messages that were given up on, oldest first. Each takes room in the
// outbox until it is passed to Resend or Discard.
func (c *Client) GivenUp() []*Receipt { return c.receipts(c.outbox.GivenUp()) }

// Resend tries messages that were given up on for another session expiry, with the same IDs and bytes.
// It returns their new receipts.
func (c *Client) Resend(givenUp ...*Receipt) ([]*Receipt, error) {
	if len(givenUp) == 0 {
		return nil, nil
	}
	entries, err := c.outbox.Requeue(entriesOf(givenUp))
	return c.receipts(entries), err
}

// Discard deletes messages that were given up on. If it cannot write to the disk it says so,
// and they are gone all the same, but may be back after a restart.
func (c *Client) Discard(givenUp ...*Receipt) error {
	if len(givenUp) == 0 {
		return nil
	}
	return c.outbox.Discard(entriesOf(givenUp))
}

// Close waits for the handler, disconnects, and releases the outbox. Pending messages stay in it for the next Open;
// call Flush first to wait for them. With a will, Close waits up to Options.Timeout for a broker to accept a
// connection that is under way, and as long again for it to take the DISCONNECT that withdraws the will.
func (c *Client) Close() error {
	c.stop()
	c.running.Wait()
	return c.outbox.Close()
}

// Status is a client's state at one moment.
type Status struct {
	// Broker is the URL of the broker that published messages go to. It is empty while that is not connected.
	Broker string
	// Pending and GivenUp count the messages in the outbox.
	Pending, GivenUp int
	// Bytes is how much of Options.MaxBytes they take.
	Bytes int64
	// Lag is how long the oldest pending message has waited.
	Lag time.Duration
	// TotalAcknowledged and TotalGivenUp count the messages that have met each end since Open.
	TotalAcknowledged, TotalGivenUp uint64
	// Err has all that is wrong: brokers that failed and have not worked since, a disk that cannot be written,
	// a denied subscription, a failing handler, and channels whose retention has passed the client.
	Err error
}

// Status does not block on the network or the disk.
func (c *Client) Status() Status {
	stats := c.outbox.Stats()
	broker, err := c.transport.Status()
	return Status{
		Broker: broker, Pending: stats.Pending, GivenUp: stats.GivenUp, Bytes: stats.Bytes, Lag: stats.Lag,
		TotalAcknowledged: stats.Settled.Acknowledged, TotalGivenUp: stats.Settled.GivenUp, Err: errors.Join(err, stats.DiskErr),
	}
}

// explain adds the brokers' failures to the error of a wait that was cut short.
func (c *Client) explain(err error) error {
	if cause := c.transport.Failures(); cause != nil {
		return fmt.Errorf("%w (%w)", err, cause)
	}
	return err
}
