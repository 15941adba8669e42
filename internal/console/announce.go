package console

import (
	"context"
	"crypto/rand"
	"net"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/base/release"
	"github.com/holdfast-mqtt/holdfast/internal/ops/status"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const announceInterval = store.AliveWithin / 3

// announcer lists the console in the store, so that any status has its version. It writes only while workers do,
// and so neither sets a store up nor disturbs a restore.
type announcer struct {
	store      Store
	hasWorkers atomic.Bool
}

// Stats passes on the store's, and learns from them whether workers run.
func (a *announcer) Stats(ctx context.Context) (store.Stats, error) {
	stats, err := a.store.Stats(ctx)
	isWorking := func(w store.WorkerStatus) bool { return w.Alive && w.Role != status.ConsoleRole }
	a.hasWorkers.Store(err == nil && slices.ContainsFunc(stats.Workers, isWorking))
	return stats, err
}

func (a *announcer) run(ctx context.Context, address string) {
	host, _ := os.Hostname()                 // only a hint for the operator
	_, port, _ := net.SplitHostPort(address) // the console listens there
	self := store.Worker{
		Role: status.ConsoleRole, Name: net.JoinHostPort(host, port), Instance: rand.Text(), Host: host,
		StartedAt: time.Now().UTC(), Version: release.Version(),
	}
	for store.Sleep(ctx, announceInterval) {
		if a.hasWorkers.Load() {
			_, _ = a.store.Beat(ctx, self) // a console that may not write is merely not listed
		}
	}
}
