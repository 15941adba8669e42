package heartbeat

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	// Counting reads an entry for each device and pending command. So the pause after a count is countShare times as
	// long as the count took, from measureInterval up to slowestCount.
	countShare   = 500
	slowestCount = time.Minute
)

// Devices says what heartbeat counts of devices and their commands.
type Devices struct {
	// On is set where the installation has commands. Without it nothing is counted.
	On bool
	// Expect has, by role, the longest that a device should go without a message.
	Expect map[string]time.Duration
}

// SetDevices replaces Options.Devices while the worker runs.
func (w *Worker) SetDevices(devices Devices) {
	w.devices.Store(&devices)
	select {
	case w.devicesChanged <- struct{}{}:
	default:
	}
}

type deviceCounts struct {
	known, online int64
	silent        map[string]int64
	commands      store.CommandStats
}

// countDevices keeps the gauges up to date until ctx ends. No scrape reads the store.
func (w *Worker) countDevices(ctx context.Context) {
	for ctx.Err() == nil {
		began := time.Now()
		var counts *deviceCounts
		if devices := w.devices.Load(); devices.On {
			counts, _ = w.count(ctx, devices.Expect) // the gauges are absent while that fails
		}
		w.metrics.devices.latest.Store(counts)
		pause := measureInterval
		if counts != nil {
			pause = min(max(countShare*time.Since(began), measureInterval), slowestCount)
		}
		select {
		case <-time.After(pause):
		case <-w.devicesChanged:
		case <-ctx.Done():
		}
	}
}

func (w *Worker) count(ctx context.Context, expect map[string]time.Duration) (_ *deviceCounts, err error) {
	counts := deviceCounts{silent: map[string]int64{}}
	counts.known, err = w.store.CountDevices(ctx, store.DeviceQuery{})
	if err != nil {
		return nil, err
	}
	counts.online, err = w.store.CountDevices(ctx, store.DeviceQuery{Online: true})
	if err != nil {
		return nil, err
	}
	for role, longest := range expect {
		counts.silent[role], err = w.store.CountDevices(ctx, store.DeviceQuery{Overdue: map[string]time.Time{role: time.Now().Add(-longest)}})
		if err != nil {
			return nil, err
		}
	}
	counts.commands, err = w.store.CommandStats(ctx)
	if err != nil {
		return nil, err
	}
	return &counts, nil
}

// deviceGauges describe the devices and their commands. They are absent in an outage, and while commands are off.
type deviceGauges struct {
	known, online, silent, pending, oldest *prometheus.Desc

	latest atomic.Pointer[deviceCounts]
}

func newDeviceGauges() *deviceGauges {
	describe := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(metricPrefix+name, help, labels, nil)
	}
	return &deviceGauges{
		known:   describe("devices_known", "Devices that have ever connected."),
		online:  describe("devices_online", "Devices that a broker has connected."),
		silent:  describe("devices_silent", "Devices that have sent nothing for longer than their role's expect.", "role"),
		pending: describe("commands_pending", "Commands that wait for their devices."),
		oldest:  describe("commands_oldest_seconds", "Age of the oldest pending command."),
	}
}

func (g *deviceGauges) Describe(out chan<- *prometheus.Desc) {
	for _, description := range []*prometheus.Desc{g.known, g.online, g.silent, g.pending, g.oldest} {
		out <- description
	}
}

func (g *deviceGauges) Collect(out chan<- prometheus.Metric) {
	latest := g.latest.Load()
	if latest == nil {
		return
	}
	gauge := func(description *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, value, labels...)
	}
	gauge(g.known, float64(latest.known))
	gauge(g.online, float64(latest.online))
	for role, count := range latest.silent {
		gauge(g.silent, float64(count), store.ValidText(role))
	}
	gauge(g.pending, float64(latest.commands.Pending))
	var age time.Duration
	if oldest := latest.commands.OldestPending; !oldest.IsZero() {
		age = max(0, time.Since(oldest))
	}
	gauge(g.oldest, age.Seconds())
}
