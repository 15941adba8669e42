package node

import (
	"context"
	"log/slog"
	"sync/atomic"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// standbyIngest stands in for ingest while the configuration has had no route and no commands. Ingest may then lack a
// certificate and a listener, so it is built only with the first of them. Its follower calls one setter at a time.
type standbyIngest struct {
	build  func(routes map[string]config.Route) (worker, error)
	worker atomic.Pointer[worker]
	built  chan struct{}
}

func (n *Node) newStandbyIngest(name string, database store.Store, log *slog.Logger) worker {
	s := &standbyIngest{built: make(chan struct{}), build: func(routes map[string]config.Route) (worker, error) {
		loaded, err := n.reread()
		if err != nil {
			return worker{}, err
		}
		loaded.Routes = routes
		return n.newIngest(loaded, name, database, log)
	}}
	return worker{Role: s, setRoutes: s.setRoutes, setBrokers: s.setBrokers, setCommands: s.setCommands}
}

// Run implements service.Role.
func (s *standbyIngest) Run(ctx context.Context) error {
	select {
	case <-s.built:
		return s.worker.Load().Run(ctx)
	case <-ctx.Done():
		return nil
	}
}

// Health implements service.Role.
func (s *standbyIngest) Health() error {
	if w := s.worker.Load(); w != nil {
		return w.Health()
	}
	return nil
}

func (s *standbyIngest) setRoutes(routes map[string]config.Route) error {
	if w := s.worker.Load(); w != nil {
		return w.setRoutes(routes)
	}
	if len(routes) == 0 {
		return nil
	}
	return s.start(routes)
}

func (s *standbyIngest) setCommands(c *config.Config) error {
	if w := s.worker.Load(); w != nil {
		return w.setCommands(c)
	}
	if !c.Commands.On() {
		return nil
	}
	return s.start(c.Routes)
}

func (s *standbyIngest) start(routes map[string]config.Route) error {
	w, err := s.build(routes)
	if err != nil {
		return err
	}
	s.worker.Store(&w)
	close(s.built)
	return nil
}

func (s *standbyIngest) setBrokers(c *config.Config) error {
	if w := s.worker.Load(); w != nil {
		return w.setBrokers(c)
	}
	return nil
}
