package link

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/hub"
	"github.com/holdfast-mqtt/holdfast/internal/base/logging"
	"github.com/holdfast-mqtt/holdfast/internal/model"
)

const (
	// retryInterval and dialTimeout together leave most of five seconds for catching up after a cut.
	retryInterval = 500 * time.Millisecond
	dialTimeout   = 2 * time.Second
	// refusedInterval is for a peer that answers and says no, and logs that each time. One that gets the link calls at once.
	refusedInterval = 10 * time.Second
	// shortestPause keeps a peer that calls again and again from making this broker do the same.
	shortestPause = 20 * time.Millisecond
)

// peer keeps up the link to one broker, with one connection at a time.
type peer struct {
	options   *Options
	name, url string
	stopped   context.Context
	stop      context.CancelFunc
	done      chan struct{}
	// retry ends the pause between attempts, and accepted has a connection that the peer has made.
	retry    chan struct{}
	accepted chan *connection
	// isAsked says that the peer has been asked to connect, and has not yet. Only run touches it.
	isAsked bool

	mutex   sync.Mutex
	current *connection
	isUp    bool
	since   time.Time
	problem error
	// failedAt is when the last attempt that failed began.
	failedAt   time.Time
	clockAhead time.Duration
}

func newPeer(stopped context.Context, options *Options, name, url string) *peer {
	p := &peer{
		options: options, name: name, url: url, since: time.Now(),
		done: make(chan struct{}), retry: make(chan struct{}, 1), accepted: make(chan *connection),
	}
	p.stopped, p.stop = context.WithCancel(stopped)
	return p
}

// connects reports whether it is this broker's part to make the connection.
func (p *peer) connects() bool { return p.options.Name < p.name }

func (p *peer) retryNow() { signal(p.retry) }

func (p *peer) run() {
	defer close(p.done)
	for p.stopped.Err() == nil {
		began := time.Now()
		c, err := p.dial()
		if c != nil {
			err = p.serve(c)
		}
		for c = p.pause(began, err); c != nil; c = p.pause(began, err) {
			began = time.Now()
			err = p.serve(c)
		}
	}
}

// pause follows an attempt. It returns when the next is due, or with a connection that the peer has made.
func (p *peer) pause(began time.Time, failure error) *connection {
	interval := retryInterval
	if failure != nil {
		p.noteFailure(began, failure)
	}
	if errors.Is(failure, errNoLink) || errors.Is(failure, errUnknown) {
		_ = p.options.Queue.Call(p.stopped, func(h *hub.Hub) { h.Peering().Forget(p.name) }) // it fails only at the end
	}
	if errors.Is(failure, errNoLink) || errors.Is(failure, errRefused) {
		interval = refusedInterval
	}
	select {
	case c := <-p.accepted:
		return c
	case <-p.retry:
		time.Sleep(time.Until(began.Add(shortestPause)))
	case <-time.After(time.Until(began.Add(interval))):
	case <-p.stopped.Done():
	}
	return nil
}

// take hands over a connection that the peer has made. That it has shows that any earlier one is dead.
func (p *peer) take(c *connection) {
	p.mutex.Lock()
	if p.current != nil {
		p.current.end(errors.New("the peer has connected again"))
	}
	p.mutex.Unlock()
	select {
	case p.accepted <- c:
	case <-time.After(silenceLimit):
		c.discard()
	case <-p.stopped.Done():
		c.discard()
	}
}

// serve returns why the connection has ended.
func (p *peer) serve(c *connection) error {
	p.isAsked = false
	p.mutex.Lock()
	p.current = c
	p.mutex.Unlock()
	err := c.run()
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.current = nil
	return err
}

// recheck ends the connection if the peer's certificate no longer holds.
func (p *peer) recheck() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.current == nil {
		return
	}
	if err := p.checkCertificate(p.current); err != nil {
		p.current.end(err)
	}
}

// checkCertificate says why the connection's other end is not this peer, or may no longer be trusted.
func (p *peer) checkCertificate(c *connection) error {
	id, err := p.options.Identify(&c.state)
	if err != nil {
		return fmt.Errorf("its certificate does not hold: %w", err)
	}
	if !isBroker(id, p.name) {
		return fmt.Errorf("%s has the certificate of %.100q; correct the admin_url of broker %s", p.url, id.Name, p.name)
	}
	return nil
}

const (
	logDown   = "the link to a peer is down, and this broker will keep trying"
	logNoLink = "a peer has no link, so live subscribers and retained values stay each broker's own; upgrade it, set link: true and reload it"
)

func (p *peer) noteUp() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.isUp, p.since, p.problem = true, time.Now(), nil
	p.options.Logger.Info("the link to a peer is up", slog.String("peer", p.name), logging.Ends(logDown))
}

// noteFailure logs only a change, so an absent peer is named once.
func (p *peer) noteFailure(began time.Time, failure error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	switch hasNoLink := errors.Is(failure, errNoLink); {
	case p.stopped.Err() != nil:
	case hasNoLink && !errors.Is(p.problem, errNoLink):
		p.options.Logger.Warn(logNoLink, "peer", p.name)
	case p.isUp:
		p.options.Logger.Warn(logDown, "peer", p.name, "error", failure)
	case p.problem == nil:
		p.options.Logger.Info("the link to a peer is not up yet", "peer", p.name, "error", failure)
	}
	if p.isUp {
		p.since = time.Now()
	}
	p.isUp, p.problem, p.failedAt = false, failure, began
}

func (p *peer) noteClock(ahead time.Duration) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if ahead.Abs() > model.MaxClockDifference && p.clockAhead.Abs() <= model.MaxClockDifference {
		p.options.Logger.Warn("a peer's clock differs from this broker's; run NTP on both hosts", "peer", p.name, "ahead", ahead.Round(time.Millisecond))
	}
	p.clockAhead = ahead
}

func (p *peer) isSettledSince(began time.Time) bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.isUp || !p.failedAt.Before(began)
}

func (p *peer) describe(status *model.LinkPeer) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	status.Up = status.Up && p.isUp
	status.Since = p.since.UTC()
	status.ClockAheadSeconds = p.clockAhead.Round(time.Millisecond).Seconds()
	if p.problem != nil {
		status.Problem = p.problem.Error()
	}
}
