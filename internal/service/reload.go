package service

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// Reloader is a role that can take a changed configuration while it runs. It logs the outcome.
type Reloader interface {
	Reload(context.Context) error
}

// onHangUp returns a function that reloads the group at each SIGHUP, until its context ends. A
// signal that comes before it is called is kept.
func (g Group) onHangUp() func(context.Context) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGHUP)
	return func(ctx context.Context) {
		for {
			select {
			case <-ctx.Done():
				return
			case <-signals:
				g.reload(ctx)
			}
		}
	}
}

func (g Group) reload(ctx context.Context) {
	for _, stage := range g {
		for _, part := range stage {
			if role, ok := part.Role.(Reloader); ok {
				_ = role.Reload(ctx) // it has said why, and goes on as before
			}
		}
	}
}
