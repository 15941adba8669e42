package store

import (
	"context"
	"crypto/rand"
	"log/slog"
	"os"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/base/release"
)

const (
	beatInterval = 2 * time.Second
	// AliveWithin is how recent a worker's last beat must be for it to count as alive.
	AliveWithin = 10 * time.Second
	// lastBeatTimeout bounds how long an absent database delays a worker's exit.
	lastBeatTimeout = time.Second
)

// Worker is what a worker says about itself.
type Worker struct {
	// Role is ingest, dedupe or heartbeat.
	Role string
	Name string
	// Instance tells two processes with one name apart.
	Instance  string
	Host      string
	StartedAt time.Time
	// Problem is why the worker is not healthy, if it is not.
	Problem string
	// Stopped means that it shut down in good order.
	Stopped bool
	// Version is empty for a worker that is too old to report it.
	Version string
}

// WorkerStatus is a worker as the database last saw it.
type WorkerStatus struct {
	Worker
	LastSeen time.Time
	Alive    bool
}

// Liveness is the part of a store that Announce needs.
type Liveness interface {
	// Beat records the worker as seen now, and returns the instance that last beat under its
	// role and name, if any.
	Beat(ctx context.Context, worker Worker) (previous string, err error)
}

// Announce records a worker as alive, with what health returns, until ctx ends, and then as
// stopped. It logs a clash of names, but leaves it to the worker to report an absent database.
func Announce(ctx context.Context, registry Liveness, role, name string, health func() error, logger *slog.Logger) {
	host, _ := os.Hostname() // only a hint for the operator
	self := Worker{Role: role, Name: name, Instance: rand.Text(), Host: host, StartedAt: time.Now().UTC(), Version: release.Version()}
	var known bool
	var namesake string
	for running := true; running; running = Sleep(ctx, beatInterval) {
		self.Problem = ""
		if err := health(); err != nil {
			self.Problem = ValidText(err.Error())
		}
		previous, err := registry.Beat(ctx, self)
		if err != nil {
			continue
		}
		// Before the first beat, another instance is just this worker's predecessor.
		if known && previous != "" && previous != self.Instance && previous != namesake {
			namesake = previous
			logger.Warn("another running worker has this name; give each its own --name", "role", role, "name", name)
		}
		known = true
	}
	if known {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastBeatTimeout)
		defer cancel()
		self.Stopped, self.Problem = true, ""
		_, _ = registry.Beat(ctx, self) // without it, the worker merely falls silent
	}
}

// Sleep waits for d, and returns false if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
