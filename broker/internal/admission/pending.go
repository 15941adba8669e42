// Package admission bounds the memory and processor time that connections can take before they have
// proved who they are.
package admission

import (
	"container/list"
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/ratelimit"
	"github.com/holdfast-mqtt/holdfast/internal/base/origin"
)

const (
	// Timeout is how long a client of the admin API has for its handshake.
	Timeout = 10 * time.Second
	// maxWait is how long a new connection may wait for limits.rate.connections.
	maxWait = 30 * time.Second
	// connectionBurst is short, since a burst of handshakes delays the traffic of open connections.
	connectionBurst = 100 * time.Millisecond
)

var (
	// ErrFull refuses an address that already has its share of a full set.
	ErrFull        = errors.New("too many connections from this address have yet to sign in")
	errConnectRate = errors.New("it waited too long for its handshake; the broker is at limits.rate.connections, or short of processors")
)

// Pending is a bounded set of connections that have not signed in. Addresses take turns, so that one
// which floods a port keeps no other out.
type Pending struct {
	capacity   int
	handshakes handshakeLimiter

	mutex   sync.Mutex
	entries list.List // the oldest first
	sources map[netip.Prefix]*source
	rate    ratelimit.Bucket
}

// NewPending returns an empty set with room for capacity connections.
func NewPending(capacity int) *Pending {
	return &Pending{capacity: capacity, handshakes: newHandshakeLimiter(), sources: map[netip.Prefix]*source{}}
}

// source is one IPv4 address or one IPv6 /64.
type source struct {
	origin  netip.Prefix
	entries int
	// turn lets one of its connections at a time wait for the connection rate.
	turn chan struct{}
}

// Entry is one connection in the set.
type Entry struct {
	source *source
	place  *list.Element
	evict  func()
}

// Add lists a connection. A full set makes room by removing its oldest entry and calling that
// entry's evict, which has to end its wait and its connection.
func (p *Pending) Add(address netip.Addr, evict func()) (*Entry, error) {
	from := origin.Of(address)
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.entries.Len() >= p.capacity {
		if own := p.sources[from]; own != nil && own.entries*len(p.sources) >= p.capacity {
			return nil, ErrFull
		}
		oldest := p.entries.Front().Value.(*Entry)
		p.remove(oldest)
		oldest.evict()
	}
	if p.sources[from] == nil {
		p.sources[from] = &source{origin: from, turn: make(chan struct{}, 1)}
	}
	e := &Entry{source: p.sources[from], evict: evict}
	e.source.entries++
	e.place = p.entries.PushBack(e)
	return e, nil
}

// Remove takes an entry out, if it is still in the set.
func (p *Pending) Remove(e *Entry) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.remove(e)
}

func (p *Pending) remove(e *Entry) {
	if e.place == nil {
		return
	}
	p.entries.Remove(e.place)
	e.place = nil
	e.source.entries--
	if e.source.entries == 0 {
		delete(p.sources, e.source.origin)
	}
}

// AwaitTurn returns when the connection may start its handshake.
func (p *Pending) AwaitTurn(ctx context.Context, e *Entry, perSecond int) error {
	latest := time.Now().Add(maxWait)
	ctx, cancel := context.WithDeadline(ctx, latest)
	defer cancel()
	select {
	case e.source.turn <- struct{}{}:
		defer func() { <-e.source.turn }()
	case <-ctx.Done():
		return errConnectRate
	}
	p.handshakes.awaitEarlier()
	return p.awaitRate(ctx, perSecond, latest)
}

// AwaitSignIn counts a further sign-in on an open connection as a new connection.
func (p *Pending) AwaitSignIn(ctx context.Context, perSecond int) error {
	return p.awaitRate(ctx, perSecond, time.Now().Add(maxWait))
}

func (p *Pending) awaitRate(ctx context.Context, perSecond int, latest time.Time) error {
	at, ok := p.reserve(perSecond, latest)
	if !ok {
		return errConnectRate
	}
	select {
	case <-time.After(time.Until(at)):
		return nil
	case <-ctx.Done():
		return errConnectRate
	}
}

// reserve books the next time that the connection rate allows, if that is before latest.
func (p *Pending) reserve(perSecond int, latest time.Time) (at time.Time, ok bool) {
	cost := ratelimit.Cost(1, int64(perSecond))
	p.mutex.Lock()
	defer p.mutex.Unlock()
	at = p.rate.Earliest(time.Now(), cost, connectionBurst)
	if !at.Before(latest) {
		return at, false
	}
	p.rate.Take(at, cost)
	return at, true
}

// AddressOf is the remote IP address of a TCP connection, and the zero address for any other.
func AddressOf(socket net.Conn) netip.Addr {
	if tcp, ok := socket.RemoteAddr().(*net.TCPAddr); ok {
		return tcp.AddrPort().Addr()
	}
	return netip.Addr{}
}
