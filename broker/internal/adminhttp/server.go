// Package adminhttp serves a broker's admin API. internal/admin has its paths and its client.
package adminhttp

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/accesscopy"
	"github.com/holdfast-mqtt/holdfast/broker/internal/admission"
	"github.com/holdfast-mqtt/holdfast/broker/internal/drops"
	"github.com/holdfast-mqtt/holdfast/broker/internal/events"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub"
	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/broker/internal/rights"
	"github.com/holdfast-mqtt/holdfast/internal/model"
)

const requestTimeout = 30 * time.Second

// Options are what the handlers need of their broker.
type Options struct {
	Name string
	// ReadOnly leaves out the routes that only a serving broker has.
	ReadOnly bool
	Queue    *events.Queue
	Journal  *journal.Journal
	Ledger   *drops.Ledger
	Access   *accesscopy.Copy
	// Pending holds each connection until its handshake has ended.
	Pending *admission.Pending
	Logger  *slog.Logger

	// TLS returns the configuration in force.
	TLS func() *tls.Config
	// Identify says whose certificate a request came with.
	Identify    func(*tls.ConnectionState) (rights.Identity, error)
	Status      func(context.Context) (model.Status, error)
	Reload      func(context.Context) (model.Reloaded, error)
	NoteBackups func(context.Context, model.Backups) (model.Backups, error)
	// AcceptLink answers another broker, and may take its connection over.
	AcceptLink func(http.ResponseWriter, *http.Request, rights.Identity)
}

type server struct {
	Options
	stopped            context.Context
	mux                *http.ServeMux
	walks, checkpoints slots
	lister             hub.Lister
}

// Serve answers requests on the port. It returns once the port is closed, stopped has ended, and no
// handler reads the journal any more.
func Serve(stopped context.Context, port net.Listener, options Options) {
	s := &server{
		Options: options, stopped: stopped, mux: http.NewServeMux(),
		walks: make(slots, maxWalks), checkpoints: make(slots, maxCheckpoints),
	}
	s.addRoutes()
	listener := newTLSListener(s, port)
	web := &http.Server{
		Handler: s.mux, ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 16 << 10,
		ErrorLog: slog.NewLogLogger(s.Logger.Handler(), slog.LevelDebug),
	}
	if err := web.Serve(listener); !errors.Is(err, net.ErrClosed) {
		s.Logger.Error("the admin API has stopped", "error", err)
	}
	_ = web.Close()

	// The HTTP server does not wait for its handlers, and the journal must not close under one.
	<-stopped.Done()
	s.walks.takeAll()
	s.checkpoints.takeAll()
	listener.handshakes.Wait()
}

// slots bounds the handlers that read the journal at once. It holds a token for each.
type slots chan struct{}

// takeAll waits for the handlers that hold a slot, and leaves none for later ones.
func (s slots) takeAll() {
	for range cap(s) {
		s <- struct{}{}
	}
}
