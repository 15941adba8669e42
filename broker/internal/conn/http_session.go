package conn

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/events"
	"github.com/holdfast-mqtt/holdfast/broker/internal/httppub"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/conduct"
	"github.com/holdfast-mqtt/holdfast/broker/internal/login"
	"github.com/holdfast-mqtt/holdfast/broker/internal/rights"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

var stopping = &hub.Outcome{Reason: wire.ServerShuttingDown, Detail: "the broker is stopping"}

// httpSession is one login of an HTTP connection, and the hub.Link of its session.
type httpSession struct {
	server   *Server
	socket   net.Conn
	login    *openLogin
	identity rights.Identity
	// presented is the hash of the header that it signed in with.
	presented [sha256.Size]byte

	// outcomes has room for that of the one request under way, and for the session's end.
	outcomes chan *hub.Outcome
	// ended is done once the hub takes no more of its messages.
	ended     context.Context
	markEnded context.CancelFunc
	// release says that the connection has let go of the session.
	release context.CancelFunc
}

// openHTTPSession does not wait for the hub. If that refuses the session, its cause answers the first request.
func openHTTPSession(p *pendingClient, grant login.Grant, socket net.Conn, presented [sha256.Size]byte) (*httpSession, error) {
	s := &httpSession{server: p.server, socket: socket, identity: grant.Identity, presented: presented, outcomes: make(chan *hub.Outcome, 2)}
	s.ended, s.markEnded = context.WithCancel(p.server.stopped)
	origin := p.originOf(&grant)
	s.login = p.newLogin(grant, func(id rights.Identity) *hub.Conn { return hub.NewHTTPConn(s, id, origin) })
	if err := p.server.logins.track(s.login); err != nil {
		s.markEnded()
		return nil, err
	}
	sender := s.login.sender
	sender.Post(func(h *hub.Hub) { h.Handle(sender.Conn(), &wire.Packet{Type: wire.TypeConnect}) })

	released, release := context.WithCancel(context.Background())
	s.release = release
	context.AfterFunc(s.ended, func() { s.hangUpUnless(released) })
	return s, nil
}

// hangUpUnless closes a connection that no budget counts any more. A request that is on its way still gets its answer.
func (s *httpSession) hangUpUnless(released context.Context) {
	select {
	case <-released.Done():
	case <-time.After(linger):
		_ = s.socket.Close()
	}
}

func (s *httpSession) Backlog() int { return 0 }

// Send marks the end first, so that no further request is given to a session that will not answer it.
func (s *httpSession) Send(reply hub.Reply) {
	if reply.Close {
		s.markEnded()
	}
	if reply.Outcome != nil {
		s.outcomes <- reply.Outcome
	}
}

// isFor reports whether a request with these credentials may use the session.
func (s *httpSession) isFor(presented [sha256.Size]byte) bool {
	return subtle.ConstantTimeCompare(s.presented[:], presented[:]) == 1 && s.ended.Err() == nil && s.login.recheck() == nil
}

// publish returns once the outcome is durable. isWhole is false if some of the body is left unread.
func (s *httpSession) publish(r *http.Request, patience time.Duration) (_ *hub.Outcome, isWhole bool) {
	packet := httppub.Packet(r)
	body := httpBody{session: s, limit: int(s.server.Settings().Limits.MaxPacketSize), patience: patience}
	defer body.refund()
	if packet.Refusal == nil {
		packet.Refusal = body.read(r, &packet.Message)
	}
	isWhole = packet.Refusal == nil
	packet.Weight = conduct.PacketSize(&packet.Message, wire.V5)
	limiter := throttle{server: s.server, sender: s.login.sender, identity: &s.identity, socket: s.socket, ended: s.ended.Done()}
	limiter.post(events.NewBatch([]wire.Packet{packet}))
	return s.awaitOutcome(), isWhole
}

func (s *httpSession) awaitOutcome() *hub.Outcome {
	select {
	case outcome := <-s.outcomes:
		return outcome
	case <-s.server.stopped.Done():
	}
	select {
	case outcome := <-s.outcomes:
		return outcome
	default:
		return stopping
	}
}

func (s *httpSession) close() {
	s.release()
	s.markEnded()
	s.server.logins.forget(s.login)
	sender := s.login.sender
	sender.Post(func(h *hub.Hub) { h.Close(sender.Conn(), nil) })
}
