// Package transport keeps the links to the brokers: it sends what the outbox holds, and receives deliveries.
package transport

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast-mqtt/holdfast/client/internal/outbox"
)

const (
	firstPause = 100 * time.Millisecond
	maxPause   = 5 * time.Second
	// steadyAfter is how long an idle link has to last to count as a recovery.
	steadyAfter = 10 * time.Second
	// expiryLogInterval keeps a long outage from filling a device's log.
	expiryLogInterval = 10 * time.Minute
)

// Options has no defaults.
type Options struct {
	Brokers       []Address
	TLS           *tls.Config
	ClientID      string
	UserName      string
	Password      func(context.Context) (string, error)
	SessionExpiry time.Duration
	Timeout       time.Duration
	// Resuming says that an earlier run may have left flows open.
	Resuming bool
	// Listener is nil for a client that only publishes.
	Listener *Listener
	// Will is nil for a client that leaves none.
	Will   *Will
	Logger *slog.Logger
}

// Transport has one goroutine for each broker. One broker at a time is active, and gets the messages
// that may go to any. The others are not dialed unless the client stays connected everywhere.
type Transport struct {
	commands commandOrder

	options    Options
	outbox     *outbox.Outbox
	brokers    []*broker
	everywhere atomic.Bool
	stopped    chan struct{}

	mu sync.Mutex
	// active changes under mu, and only while the active broker has no message in flight.
	active atomic.Pointer[broker]
	// changed is closed and replaced when a broker's condition changes.
	changed chan struct{}
}

// New returns a Transport that does nothing until it is run.
func New(box *outbox.Outbox, options Options) *Transport {
	t := &Transport{options: options, outbox: box, stopped: make(chan struct{}), changed: make(chan struct{})}
	for index, address := range options.Brokers {
		t.brokers = append(t.brokers, &broker{
			Address: address, url: address.String(), index: index, unsure: options.Resuming,
			wake: make(chan struct{}, 1), seeks: make(chan *request),
		})
	}
	t.active.Store(t.brokers[0])
	// A broker that the client has left for another would publish its will, unless the client comes back.
	t.everywhere.Store(options.Listener != nil || options.Will != nil)
	return t
}

// Run returns when the context ends.
func (t *Transport) Run(ctx context.Context) {
	defer close(t.stopped)
	// The links outlast the handlers, so that what a handler finishes at the last moment is acknowledged.
	linkCtx, endLinks := context.WithCancel(context.WithoutCancel(ctx))
	var handlers, others sync.WaitGroup
	for _, b := range t.brokers {
		if t.options.Listener != nil {
			b.deliveries = make(chan delivery, 2*receiveMaximum)
			handlers.Go(func() { t.deliver(ctx, b) })
		}
		others.Go(func() { t.stayConnected(linkCtx, b) })
	}
	others.Go(func() { t.expire(ctx) })
	for ctx.Err() == nil {
		select {
		case <-t.outbox.Available():
			t.wakeWanted()
		case <-ctx.Done():
		}
	}
	handlers.Wait()
	endLinks()
	others.Wait()
}

// ConnectEverywhere keeps a link to every broker from now on.
func (t *Transport) ConnectEverywhere() {
	if !t.everywhere.Swap(true) {
		t.wakeWanted()
	}
}

func (t *Transport) wanted(b *broker) bool { return t.everywhere.Load() || t.active.Load() == b }

func (t *Transport) wakeWanted() {
	for _, b := range t.brokers {
		if t.wanted(b) {
			select {
			case b.wake <- struct{}{}:
			default:
			}
		}
	}
}

// find returns nil for a URL that is not on the list.
func (t *Transport) find(url string) *broker {
	if index := slices.IndexFunc(t.brokers, func(b *broker) bool { return b.url == url }); index >= 0 {
		return t.brokers[index]
	}
	return nil
}

func (t *Transport) stayConnected(ctx context.Context, b *broker) {
	for ctx.Err() == nil {
		if !t.wanted(b) {
			select {
			case <-b.wake:
			case <-ctx.Done():
			}
		} else if err := t.runLink(ctx, b); ctx.Err() == nil {
			sleep(ctx, t.failed(b, err))
		}
	}
}

func (t *Transport) runLink(ctx context.Context, b *broker) error {
	c, err := connect(ctx, b.Address, t.options)
	if err != nil {
		return err
	}
	t.connected(b)
	defer t.update(func() { b.linkState = linkState{} })
	t.options.Logger.Debug("connected", "broker", b.url, "qos", c.grant.MaximumQoS, "window", c.grant.ReceiveMaximum, "resumed", c.grant.Resumed)
	return newLink(t, b, c).run(ctx)
}

func (t *Transport) expire(ctx context.Context) {
	var logAfter time.Time
	for {
		detail := fmt.Sprintf("no broker acknowledged it in %s", t.options.SessionExpiry)
		if err := t.Failures(); err != nil {
			detail += " (" + err.Error() + ")"
		}
		expired, next := t.outbox.Expire(detail)
		if expired > 0 && time.Now().After(logAfter) {
			logAfter = time.Now().Add(expiryLogInterval)
			t.options.Logger.Warn("gave up on messages, which stay in the outbox until collected", "messages", t.outbox.Stats().GivenUp, "cause", detail)
		}
		// The lower bound on the pause lets messages that expire close together share a sync.
		if !sleep(ctx, max(next, min(t.options.SessionExpiry/100, time.Second))) {
			return
		}
	}
}

// pause is jittered, so that a fleet does not come back all at once.
func pause(failures int) time.Duration {
	limit := min(firstPause<<min(failures-1, 10), maxPause)
	return limit/2 + rand.N(limit/2)
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
