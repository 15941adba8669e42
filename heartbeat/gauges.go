package heartbeat

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// databaseGauges describe the database's servers. They are absent where that is not known, as on
// SQLite or in an outage, so that no alert reads an old value.
type databaseGauges struct {
	healthy, primary, lag, diskUsed, diskSize *prometheus.Desc

	latest atomic.Pointer[servers]
}

type servers struct {
	members []store.Member
	disk    store.Disk
}

func newDatabaseGauges() *databaseGauges {
	describe := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(metricPrefix+"database_"+name, help, labels, nil)
	}
	return &databaseGauges{
		healthy:  describe("member_healthy", "1 while a member of the replica set is reachable and a primary, secondary or arbiter.", "member"),
		primary:  describe("member_primary", "1 for the primary.", "member"),
		lag:      describe("member_lag_seconds", "How far a secondary is behind the primary.", "member"),
		diskUsed: describe("disk_used_bytes", "Space in use on the primary's file system."),
		diskSize: describe("disk_size_bytes", "Size of the primary's file system."),
	}
}

func (g *databaseGauges) Describe(out chan<- *prometheus.Desc) {
	for _, description := range []*prometheus.Desc{g.healthy, g.primary, g.lag, g.diskUsed, g.diskSize} {
		out <- description
	}
}

func (g *databaseGauges) Collect(out chan<- prometheus.Metric) {
	latest := g.latest.Load()
	if latest == nil {
		return
	}
	gauge := func(description *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, value, labels...)
	}
	for _, m := range latest.members {
		serves := m.State == "PRIMARY" || m.State == "SECONDARY" || m.State == "ARBITER"
		gauge(g.healthy, oneIf(m.Healthy && serves), m.Name)
		gauge(g.primary, oneIf(m.State == "PRIMARY"), m.Name)
		gauge(g.lag, m.Lag.Seconds(), m.Name)
	}
	if latest.disk.Size > 0 {
		gauge(g.diskUsed, float64(latest.disk.Used))
		gauge(g.diskSize, float64(latest.disk.Size))
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

// measure sets the gauges that describe the whole store. During an outage the sizes keep their values.
func (w *Worker) measure(ctx context.Context) {
	stats, err := w.store.Stats(ctx)
	if err != nil {
		w.metrics.database.latest.Store(nil)
		w.metrics.groups.latest.Store(nil)
		return
	}
	groups, _ := w.store.GroupReports(ctx) // the gauges are absent while that fails
	w.metrics.groups.latest.Store(&groups)
	disk, _ := w.store.Disk(ctx) // a hosted database may hide it
	w.metrics.database.latest.Store(&servers{stats.Members, disk})
	var lag time.Duration
	if stats.Inbox.Batches > 0 {
		lag = max(0, time.Since(stats.Inbox.Oldest))
	}
	w.metrics.inboxLag.Set(lag.Seconds())
	for collection, size := range map[string]int64{"inbox": stats.Inbox.Messages, "messages": stats.Messages, "failed": stats.Failed} {
		w.metrics.sizes.WithLabelValues(collection).Set(float64(size))
	}
	w.countWorkers(stats.Workers)
}

// countWorkers leaves out dispatch while commands are off, so that no alert misses it then.
func (w *Worker) countWorkers(workers []store.WorkerStatus) {
	const dispatch = "dispatch"
	roles := []string{"ingest", "dedupe", "heartbeat"}
	if w.devices.Load().On {
		roles = append(roles, dispatch)
	} else {
		w.metrics.workers.DeleteLabelValues(dispatch)
		w.metrics.degraded.DeleteLabelValues(dispatch)
	}
	for _, role := range roles {
		var alive, degraded float64
		for _, worker := range workers {
			if worker.Role == role && worker.Alive {
				alive, degraded = alive+1, degraded+oneIf(worker.Problem != "")
			}
		}
		w.metrics.workers.WithLabelValues(role).Set(alive)
		w.metrics.degraded.WithLabelValues(role).Set(degraded)
	}
}
