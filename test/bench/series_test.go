package bench

import (
	"fmt"
	"slices"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/testkit/target"
)

// series has each measure's figure from each round.
type series map[string][]float64

func (s series) record(name string, figure float64) { s[name] = append(s[name], figure) }

// add is record for a figure that the benchmark's own line shows too.
func (s series) add(b *testing.B, name, unit string, figure float64) {
	s.record(name, figure)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(figure, unit)
}

// note reports the median and the range of a measure, if it was run.
func (s series) note(measure, name, format string) {
	if figures := s[name]; figures != nil {
		target.Note(fmt.Sprintf("%s, from "+format+" to "+format, measure, slices.Min(figures), slices.Max(figures)), format, median(figures))
	}
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
