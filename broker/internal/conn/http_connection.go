package conn

import (
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/admission"
	"github.com/holdfast-mqtt/holdfast/broker/internal/httppub"
	"github.com/holdfast-mqtt/holdfast/broker/internal/login"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt"
)

const (
	// maxHeaderBytes bounds a request's line and headers. The HTTP server allows 4 KiB more.
	maxHeaderBytes = 16 << 10
	// httpIdleTimeout is longer than that of common clients and load balancers, so that they close first.
	httpIdleTimeout = 2 * time.Minute
)

// httpConnection serves the requests of one connection, one at a time. It is always either among the pending
// connections, or has a session that the hub counts, or is about to end.
type httpConnection struct {
	server   *Server
	socket   net.Conn
	listener string
	secure   recordStream
	tls      *tls.ConnectionState

	// first is the client until its first request, whose headers have to come before firstDue fires.
	first    *pendingClient
	firstDue *time.Timer
	entry    *admission.Entry
	session  *httpSession // nil without a login
}

// serveHTTP returns once the connection has ended.
func (s *Server) serveHTTP(socket net.Conn, listener string, entry *admission.Entry) {
	defer func() { _ = socket.Close() }()
	p := s.newPendingClient(socket, listener)
	c := &httpConnection{server: s, socket: socket, listener: listener, first: p, entry: entry}
	_ = socket.SetDeadline(p.deadline)
	stream, err := p.handshake(socket, &c.secure)
	if err != nil {
		p.logRefusal(err)
		return
	}
	c.tls = p.request.TLS
	c.firstDue = time.AfterFunc(time.Until(p.deadline), c.hangUp)
	defer c.firstDue.Stop()
	c.serve(stream, connectTimeout(p.request.Listener))
	c.signOut()
	if c.first != nil && time.Now().After(p.deadline) {
		p.logRefusal(os.ErrDeadlineExceeded)
	}
}

func (c *httpConnection) hangUp() { _ = c.socket.Close() }

// serve gives the connection an HTTP server of its own, since admission and the handshake come before
// that, and the time-outs are those that its listener has now.
func (c *httpConnection) serve(stream net.Conn, timeout time.Duration) {
	closed := make(chan struct{})
	server := &http.Server{
		Handler: c, DisableGeneralOptionsHandler: true, Protocols: new(http.Protocols), MaxHeaderBytes: maxHeaderBytes,
		ReadHeaderTimeout: timeout, ReadTimeout: timeout, WriteTimeout: writeTimeout, IdleTimeout: httpIdleTimeout,
		ErrorLog: slog.NewLogLogger(c.server.Logger.Handler(), slog.LevelError),
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				close(closed)
			}
		},
	}
	server.Protocols.SetHTTP1(true)
	_ = server.Serve(&singleListener{next: stream, address: stream.LocalAddr()}) // it returns at once
	select {
	case <-closed:
	case <-c.server.stopped.Done():
		defer time.AfterFunc(linger, c.hangUp).Stop()
		server.SetKeepAlivesEnabled(false) // this closes it if it is idle
		<-closed
	}
}

// ServeHTTP answers on every path, because the server takes silence for a success.
func (c *httpConnection) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.firstDue.Stop()
	p := c.first
	c.first = nil
	if p == nil {
		p = c.server.newPendingClient(c.socket, c.listener)
		p.request.TLS = c.tls
	}
	answer, goesOn := c.handle(p, r)
	if !goesOn {
		w.Header().Set("Connection", "close")
	}
	_ = c.socket.SetWriteDeadline(time.Now().Add(writeTimeout))
	answer.Write(w, p.request.Listener)
	if !goesOn {
		// Closing with unread input resets the connection, and the client might never see the answer.
		_ = http.NewResponseController(w).Flush()
		_ = c.socket.SetReadDeadline(time.Now().Add(linger))
		_, _ = io.Copy(io.Discard, r.Body)
	}
}

// handle ends the connection of a stranger, so that each guess at a password costs a new one, as with MQTT.
func (c *httpConnection) handle(p *pendingClient, r *http.Request) (_ *httppub.Answer, goesOn bool) {
	if answer := httppub.Screen(r); answer != nil {
		p.logRefusal(errors.New(answer.Cause()))
		return answer, false
	}
	if err := c.signIn(p, r); err != nil {
		p.logRefusal(err)
		return httppub.LoginRefused(login.IsUndecided(err) || errors.Is(err, errNoTurn) || c.server.stopped.Err() != nil), false
	}
	outcome, isWhole := c.session.publish(r, connectTimeout(p.request.Listener))
	return httppub.AnswerTo(outcome), isWhole && c.session.ended.Err() == nil
}

var errNoTurn = errors.New("no turn to sign in again")

// signIn keeps the last request's login for one with the same credentials. A proxy may send
// several users' requests over one connection, so others get a login and a session of their own.
func (c *httpConnection) signIn(p *pendingClient, r *http.Request) (err error) {
	presented := sha256.Sum256([]byte(strings.Join(r.Header.Values("Authorization"), "\n")))
	if c.session != nil && c.session.isFor(presented) {
		return nil
	}
	if c.session != nil {
		c.signOut()
		if err := c.server.Pending.AwaitSignIn(c.server.stopped, c.server.Settings().Limits.Rate.Connections); err != nil {
			return fmt.Errorf("%w: %w", errNoTurn, err)
		}
	}
	p.request.ClientID = mqtt.HTTPClientID
	p.request.UserName, p.request.Password, err = httppub.Credentials(r)
	if err != nil {
		p.method = login.NoMethod
		return err
	}
	defer clear(p.request.Password)
	grant, err := p.checkRequest()
	if err != nil {
		return err
	}
	c.session, err = openHTTPSession(p, grant, c.socket, presented)
	if err != nil {
		return err
	}
	c.server.Metrics.CountLogin(p.method, true)
	c.server.Pending.Remove(c.entry)
	return nil
}

func (c *httpConnection) signOut() {
	if c.session != nil {
		c.session.close()
		c.session = nil
	}
}

// singleListener hands out one connection, and is closed after that.
type singleListener struct {
	next    net.Conn
	address net.Addr
}

func (l *singleListener) Accept() (net.Conn, error) {
	next := l.next
	if next == nil {
		return nil, net.ErrClosed
	}
	l.next = nil
	return next, nil
}

func (l *singleListener) Close() error { return nil }

func (l *singleListener) Addr() net.Addr { return l.address }
