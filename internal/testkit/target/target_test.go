package target

import (
	"strings"
	"testing"
)

type failures int

func (*failures) Helper()                 {}
func (f *failures) Errorf(string, ...any) { *f++ }

func TestOnlyAFigureBeyondItsFloorFails(t *testing.T) {
	recorded := floors[0]
	for _, c := range []struct {
		check          func(Benchmark, string, string, float64, float64)
		measure        string
		figure, target float64
		outcome        string
		failed         failures
	}{
		{AtLeast, recorded.ending, 100, 100, "  met\n", 0},
		{AtLeast, "Case: " + recorded.ending, recorded.floor, 100, "  missed\n", 0},
		{AtLeast, recorded.ending, recorded.floor - 0.01, 100, "  missed, WORSE THAN ITS FLOOR\n", 1},
		{AtLeast, "no floor", 99, 100, "  missed, WORSE THAN ITS FLOOR\n", 1},
		{Under, recorded.ending, recorded.floor - 0.01, 0, "  missed\n", 0},
		{Under, recorded.ending, recorded.floor, 0, "  missed, WORSE THAN ITS FLOOR\n", 1},
		{Under, "no floor", 99, 100, "  met\n", 0},
	} {
		var failed failures
		var table strings.Builder
		c.check(&failed, c.measure, "%.2f", c.figure, c.target)
		printTo(&table)
		if failed != c.failed || !strings.HasSuffix(table.String(), c.outcome) {
			t.Errorf("%d failures, want %d and %q:%s", failed, c.failed, c.outcome, &table)
		}
	}
}
