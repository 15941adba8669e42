package admission

import (
	"cmp"
	"crypto/tls"
	"net"
	"runtime"
	"slices"
)

// handshakeLimiter keeps TLS handshakes to half of the processors, so that open connections do not
// wait behind thousands of them. It holds a token for each handshake that is computing.
type handshakeLimiter chan struct{}

func newHandshakeLimiter() handshakeLimiter {
	return make(handshakeLimiter, max(runtime.GOMAXPROCS(0)/2, 1))
}

// awaitEarlier returns once the handshakes that are waiting for a token have had one. Starting a new
// handshake only then leaves the others time to finish, however slow the machine is.
func (l handshakeLimiter) awaitEarlier() {
	l <- struct{}{}
	<-l
}

// Handshake runs the server's side of a TLS handshake, within the share of the processors that handshakes have.
// It also returns the client's hello, if one came and the settings are from KeepingHellos.
func (p *Pending) Handshake(limited *LimitedConn, settings *tls.Config) (*tls.Conn, *tls.ClientHelloInfo, error) {
	limited.limiter, limited.settings = p.handshakes, settings
	secure := tls.Server(limited, settings)
	err := secure.Handshake()
	limited.release()
	hello := limited.hello
	limited.limiter, limited.hello, limited.settings = nil, nil, nil
	return secure, hello, err
}

// KeepingHellos returns a copy of the settings under which Handshake learns each client's hello. A copy
// for each connection would have its own keys for session tickets, and no session could be resumed.
func KeepingHellos(settings *tls.Config) *tls.Config {
	ownChoice := settings.GetConfigForClient
	settings = settings.Clone()
	settings.GetConfigForClient = func(hello *tls.ClientHelloInfo) (chosen *tls.Config, err error) {
		if ownChoice != nil {
			chosen, err = ownChoice(hello)
		}
		limited, ok := hello.Conn.(*LimitedConn)
		if !ok {
			return chosen, err
		}
		limited.hello = hello
		// A ticket holds the client's certificate, and is sent in one record of over a kilobyte.
		if AsksForSmallRecords(hello) {
			chosen = cmp.Or(chosen, limited.settings).Clone()
			chosen.SessionTicketsDisabled = true
		}
		return chosen, err
	}
	return settings
}

// AsksForSmallRecords reports whether a hello, which may be nil, has the extension max_fragment_length of RFC 6066.
func AsksForSmallRecords(hello *tls.ClientHelloInfo) bool {
	const maxFragmentLength = 1
	return hello != nil && slices.Contains(hello.Extensions, maxFragmentLength)
}

// LimitedConn takes a token after each read, and gives it back before the next read or write. So a
// handshake holds one only while it computes, and never while it waits for a slow client. The caller of Handshake sets Conn.
type LimitedConn struct {
	net.Conn
	limiter  handshakeLimiter // nil after the handshake
	holding  bool
	hello    *tls.ClientHelloInfo // nil after the handshake
	settings *tls.Config          // the same
}

func (c *LimitedConn) Read(buffer []byte) (int, error) {
	c.release()
	n, err := c.Conn.Read(buffer)
	if c.limiter != nil && n > 0 {
		c.limiter <- struct{}{}
		c.holding = true
	}
	return n, err
}

func (c *LimitedConn) Write(data []byte) (int, error) {
	c.release()
	return c.Conn.Write(data)
}

func (c *LimitedConn) release() {
	if c.holding {
		c.holding = false
		<-c.limiter
	}
}
