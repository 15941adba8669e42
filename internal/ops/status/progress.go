package status

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// Announced is nil once the store knows a running worker of this name for each of the roles.
func Announced(ctx context.Context, database Database, name string, roles ...string) error {
	stats, err := stats(ctx, database)
	if err != nil {
		return err
	}
	for _, role := range roles {
		if !slices.ContainsFunc(stats.Workers, func(w store.WorkerStatus) bool { return w.Role == role && w.Name == name && w.Alive && !w.Stopped }) {
			return fmt.Errorf("%s has not reported to the database yet", role)
		}
	}
	return nil
}

// AwaitStored reports whether all that the brokers had taken before the call reached messages, failed,
// commands or devices. It gives up when ctx ends, and at once if a source does not answer.
func AwaitStored(ctx context.Context, sources Sources) bool {
	const poll = 20 * time.Millisecond
	called := time.Now()
	for waiting := true; waiting; waiting = store.Sleep(ctx, poll) {
		// The brokers come first, so that a message on the move is seen in at least one place.
		waited := time.Since(called)
		lag, err := sources.Fleet.LagWithBuiltIns(ctx)
		if err != nil {
			return false
		}
		stats, err := sources.Store.Stats(ctx)
		if err != nil {
			return false
		}
		if lag <= waited && (stats.Inbox.Batches == 0 || stats.Inbox.Oldest.After(called)) {
			return true
		}
	}
	return false
}
