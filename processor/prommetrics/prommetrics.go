// Package prommetrics exports a processor to Prometheus. It is apart from package processor, so that a
// program which does not import it does not link Prometheus.
package prommetrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/holdfast-mqtt/holdfast/internal/group"
	"github.com/holdfast-mqtt/holdfast/internal/group/groupmetrics"
	"github.com/holdfast-mqtt/holdfast/processor"
)

// New returns a collector that reads the processor's Status at each scrape. To register those of several
// processors, give each a label of its own with prometheus.WrapRegistererWith.
func New(p *processor.Processor) prometheus.Collector {
	return groupmetrics.New(func() group.Status { return group.Status(p.Status()) })
}
