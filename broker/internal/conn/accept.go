package conn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/admission"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub"
	"github.com/holdfast-mqtt/holdfast/broker/internal/login"
	"github.com/holdfast-mqtt/holdfast/broker/internal/rights"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// acceptPause keeps a process that is out of file descriptors from spinning.
const acceptPause = 100 * time.Millisecond

// Rejection is why a connection is closed before its handshake.
type Rejection string

// The rejections, spelled as the metrics label them.
const (
	RejectedProxy   Rejection = "proxy"
	RejectedAddress Rejection = "address"
	RejectedRate    Rejection = "rate"
)

func (s *Server) accept(listener net.Listener, name string) {
	for {
		socket, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			s.Logger.Warn("cannot accept a connection", "listener", name, "error", err)
			time.Sleep(acceptPause)
		default:
			s.goroutines.Go(func() { s.admit(socket, name) })
		}
	}
}

// admit applies what a listener decides before any handshake, and then serves the connection.
func (s *Server) admit(socket net.Conn, listener string) {
	defer func() { _ = socket.Close() }()
	client, on := socket, s.Settings().Listeners[listener]
	if on.Proxies.Contain(admission.AddressOf(socket)) {
		var err error
		client, err = s.unwrapProxy(socket)
		if err != nil {
			s.reject(socket, RejectedProxy, err)
			return
		}
	}
	address := admission.AddressOf(client)
	if !on.Admits(address) {
		s.reject(client, RejectedAddress, fmt.Errorf("the allow and deny lists of the listener %s keep this address out", listener))
		return
	}
	waiting, cancel := context.WithCancel(s.stopped)
	entry, err := s.Pending.Add(address, func() {
		cancel()
		_ = socket.Close()
	})
	if err == nil {
		defer s.Pending.Remove(entry)
		err = s.Pending.AwaitTurn(waiting, entry, s.Settings().Limits.Rate.Connections)
	}
	cancel()
	if err != nil {
		s.reject(client, RejectedRate, err)
		return
	}
	s.serve(client, listener, entry)
}

func (s *Server) reject(socket net.Conn, reason Rejection, cause error) {
	// Load balancers probe a port by connecting and leaving.
	if !errors.Is(cause, io.EOF) && s.stopped.Err() == nil {
		s.Metrics.CountTurnedAway(reason)
		s.Logger.Info("turned a connection away", "address", socket.RemoteAddr().String(), "cause", cause)
	}
}

// serve runs one connection from its handshake to its end. It removes the entry once the client has signed in.
func (s *Server) serve(socket net.Conn, listener string, entry *admission.Entry) {
	defer func() { _ = socket.Close() }()
	on := s.Settings().Listeners[listener]
	p := &pendingClient{
		server: s, deadline: time.Now().Add(connectTimeout(on)),
		request: login.Request{ListenerName: listener, Listener: on, Address: socket.RemoteAddr().String()},
	}
	_ = socket.SetDeadline(p.deadline)
	stream, secure, err := p.handshake(socket)
	if err != nil {
		p.logRefusal(err)
		return
	}
	isWebSocket := on.Protocol == config.ProtocolWebSocket
	in := &reader{stream: stream, decoder: wire.Decoder{MaxSize: int(s.Settings().Limits.MaxPacketSize)}}
	out := newWriter(s, socket, stream)
	defer context.AfterFunc(s.stopped, func() { out.Send(hub.Reply{Close: true}) })()

	p.in, p.out = in, out
	if open, connect := p.signIn(); open != nil {
		s.Pending.Remove(entry)
		in.sender = open.sender
		c := client{server: s, socket: socket, in: in, login: open, identity: open.current().Identity}
		if secure != nil && rights.Of(c.identity, s.Settings().Roles).Type == config.ClientApplication {
			secure.allowLarge()
		}
		cause := c.relay(connect)
		s.logins.forget(open)
		open.sender.Post(func(h *hub.Hub) { h.Close(open.sender.Conn(), cause) })
	}
	// Closing with unread input resets the connection, and the client might never see the last packets.
	// A WebSocket's closing handshake reads that input itself.
	_ = socket.SetReadDeadline(time.Time{})
	if !isWebSocket {
		_, _ = io.Copy(io.Discard, socket)
	}
	out.wait()
}
