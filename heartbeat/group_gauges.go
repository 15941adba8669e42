package heartbeat

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// groupGauges describe the processor groups. They are absent in an outage, and end with a group's report.
type groupGauges struct {
	instances, lag, setAside, holds *prometheus.Desc

	latest atomic.Pointer[[]store.GroupStatus]
	waits  *groupWaits
}

func newGroupGauges(waits *groupWaits) *groupGauges {
	describe := func(name, help string) *prometheus.Desc {
		return prometheus.NewDesc(metricPrefix+"processor_"+name, help, []string{"group", "state"}, nil)
	}
	return &groupGauges{
		instances: describe("instances", "Instances of a processor group that run."),
		lag:       describe("lag_seconds", "How long a group's oldest message has waited; if the group does not run, the time since it last read."),
		setAside:  describe("set_aside", "Messages that a group has set aside."),
		holds:     describe("holds_retention", "1 while expired messages stay because the group has not read them."),
		waits:     waits,
	}
}

func (g *groupGauges) Describe(out chan<- *prometheus.Desc) {
	for _, description := range []*prometheus.Desc{g.instances, g.lag, g.setAside, g.holds} {
		out <- description
	}
}

func (g *groupGauges) Collect(out chan<- prometheus.Metric) {
	latest := g.latest.Load()
	if latest == nil {
		return
	}
	for _, group := range *latest {
		// The store gives each ID once and in valid UTF-8, so this cannot panic.
		gauge := func(description *prometheus.Desc, value float64) {
			out <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, value, group.Name, group.State)
		}
		gauge(g.instances, float64(len(group.Running())))
		gauge(g.lag, group.Lag().Seconds())
		gauge(g.setAside, float64(group.SetAside))
		gauge(g.holds, oneIf(g.waits.waitsFor(group.GroupID)))
	}
}
