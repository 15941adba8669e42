package conn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/admission"
	"github.com/holdfast-mqtt/holdfast/internal/config"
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

// admit serves a connection that its listener lets in.
func (s *Server) admit(socket net.Conn, listener string) {
	isHTTP := s.Settings().Listeners[listener].Protocol == config.ProtocolHTTP
	var polled polledSocket
	if !isHTTP {
		polled = s.loops.adopt(socket)
	}
	if polled != nil {
		socket = polled
	}
	screened, entry := s.screen(socket, listener)
	if entry == nil {
		_ = socket.Close()
		return
	}
	defer s.Pending.Remove(entry)
	if isHTTP {
		s.serveHTTP(screened, listener, entry)
		return
	}
	c := &client{connection: connection{server: s, socket: screened, polled: polled}}
	c.serve(listener, entry)
}

// screen applies what a listener decides before any handshake. It returns the client's connection and its
// entry among the pending ones, or nil if it has turned the client away.
func (s *Server) screen(socket net.Conn, listener string) (net.Conn, *admission.Entry) {
	client, on := socket, s.Settings().Listeners[listener]
	if on.Proxies.Contain(admission.AddressOf(socket)) {
		var err error
		client, err = s.unwrapProxy(socket)
		if err != nil {
			s.reject(socket, RejectedProxy, err)
			return nil, nil
		}
	}
	address := admission.AddressOf(client)
	if !on.Admits(address) {
		s.reject(client, RejectedAddress, fmt.Errorf("the allow and deny lists of the listener %s keep this address out", listener))
		return nil, nil
	}
	waiting, cancel := context.WithCancel(s.stopped)
	defer cancel()
	entry, err := s.Pending.Add(address, func() {
		cancel()
		_ = socket.Close()
	})
	if err != nil {
		s.reject(client, RejectedRate, err)
		return nil, nil
	}
	if err := s.Pending.AwaitTurn(waiting, entry, s.Settings().Limits.Rate.Connections); err != nil {
		s.Pending.Remove(entry)
		s.reject(client, RejectedRate, err)
		return nil, nil
	}
	return client, entry
}

func (s *Server) reject(socket net.Conn, reason Rejection, cause error) {
	// Load balancers probe a port by connecting and leaving.
	if !errors.Is(cause, io.EOF) && s.stopped.Err() == nil {
		s.Metrics.CountTurnedAway(reason)
		s.Logger.Info("turned a connection away", "address", socket.RemoteAddr().String(), "cause", cause)
	}
}
