// Package conn serves clients' connections, by MQTT and by HTTP. It accepts them, runs their handshakes, signs them in,
// and then carries packets between each socket and the broker's loop. Whatever may have to wait happens
// here, on a goroutine of the connection's own, so that it never holds up the loop. On Linux, a connection
// has such a goroutine only while it needs one, and is otherwise read by an event loop.
package conn

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/admission"
	"github.com/holdfast-mqtt/holdfast/broker/internal/events"
	"github.com/holdfast-mqtt/holdfast/broker/internal/login"
	"github.com/holdfast-mqtt/holdfast/broker/internal/ratelimit"
	"github.com/holdfast-mqtt/holdfast/internal/config"
)

// Settings are what a reload can change. They are replaced whole, and never modified.
type Settings struct {
	Listeners map[string]config.Listener
	Limits    config.Limits
	Roles     map[string]config.Role
	Tenants   map[string]config.Tenant
	Providers *login.Providers
}

// Metrics counts what happens to connections.
type Metrics interface {
	CountTurnedAway(reason Rejection)
	CountLogin(method config.AuthMethod, accepted bool)
	CountThrottled(scope ratelimit.Scope, wait time.Duration)
}

// Options are what a Server needs of its broker.
type Options struct {
	// Settings returns those in force.
	Settings func() *Settings
	Queue    *events.Queue
	// Pending holds each connection until it has signed in.
	Pending *admission.Pending
	Metrics Metrics
	Logger  *slog.Logger
}

// Server serves the connections of all listeners.
type Server struct {
	Options
	stopped    context.Context
	logins     logins
	writers    writers
	meters     ratelimit.Meters
	loops      eventLoops
	goroutines sync.WaitGroup
}

// NewServer returns a server whose connections end when stopped does.
func NewServer(stopped context.Context, options Options) *Server {
	return &Server{
		Options: options, stopped: stopped,
		logins: logins{open: map[*openLogin]time.Time{}}, writers: writers{open: map[*writer]struct{}{}},
	}
}

// Run accepts connections on the listeners, which go by their names, once ready is closed. It returns
// after the listeners are closed, stopped has ended, and every connection is gone.
func (s *Server) Run(listeners map[string]net.Listener, ready <-chan struct{}) {
	s.loops = startEventLoops(s.Logger)
	defer s.loops.stop()
	s.watchLogins()
	<-ready
	for name, listener := range listeners {
		s.goroutines.Go(func() { s.accept(listener, name) })
	}
	<-s.stopped.Done()
	s.writers.stop()
	s.goroutines.Wait()
}
