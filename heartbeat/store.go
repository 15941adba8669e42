package heartbeat

import (
	"context"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// Store is what heartbeat needs of a store.Store.
type Store interface {
	store.Checker
	store.Liveness
	store.Indexer

	// For expired leases.
	ClaimExpired(ctx context.Context, worker string, term time.Duration) (*store.Lease, error)
	Renew(ctx context.Context, lease *store.Lease, term time.Duration) error
	Release(ctx context.Context, lease *store.Lease, delay time.Duration) error
	Complete(ctx context.Context, lease *store.Lease, duplicates int) error
	Enqueue(ctx context.Context, batch store.Batch) error
	SavedRoute(ctx context.Context, name string) (route config.Route, found bool, err error)
	AddFailures(ctx context.Context, failures []store.Failure) error

	// For retention.
	Backlog(ctx context.Context) (store.Backlog, error)
	Places(ctx context.Context) (store.Places, error)
	HasExpired(ctx context.Context, expiry store.Expiry) (bool, error)
	GroupReports(ctx context.Context) ([]store.GroupStatus, error)
	Prune(ctx context.Context, expiry store.Expiry, limit int) (store.Pruned, error)
	ForgetWorkers(ctx context.Context, silence time.Duration) error

	// For canaries.
	SaveCanary(ctx context.Context, canary store.Canary) error
	Canaries(ctx context.Context) ([]store.Canary, error)

	// For the gauges.
	Stats(ctx context.Context) (store.Stats, error)
	Disk(ctx context.Context) (store.Disk, error)
	CountDevices(ctx context.Context, query store.DeviceQuery) (int64, error)
	CommandStats(ctx context.Context) (store.CommandStats, error)
}
