// Package target judges the benchmarks' figures. Each target is reported as met or missed, and a benchmark
// fails only if its figure is worse than the floor. So a known miss hides no regression.
package target

import (
	"fmt"
	"io"
	"os"
	"text/tabwriter"
)

// Benchmark is what judging needs of a testing.B.
type Benchmark interface {
	Helper()
	Errorf(format string, args ...any)
}

// rows wait for Print.
var rows []string

// AtLeast judges a figure that should be high. format prints it with its unit.
func AtLeast(b Benchmark, measure, format string, figure, target float64) {
	b.Helper()
	floor := floorOf(measure, target)
	judge(b, verdict{
		measure: measure, figure: fmt.Sprintf(format, figure), target: "at least " + fmt.Sprintf(format, target), floor: fmt.Sprintf(format, floor),
		isMet: figure >= target, isWithinFloor: figure >= floor,
	})
}

// Under judges a figure that should be low. Its floor is the highest that it may get.
func Under(b Benchmark, measure, format string, figure, target float64) {
	b.Helper()
	floor := floorOf(measure, target)
	judge(b, verdict{
		measure: measure, figure: fmt.Sprintf(format, figure), target: "under " + fmt.Sprintf(format, target), floor: fmt.Sprintf(format, floor),
		isMet: figure < target, isWithinFloor: figure < floor,
	})
}

// Holds judges a statement that has to be true.
func Holds(b Benchmark, measure string, holds bool) {
	b.Helper()
	judge(b, verdict{measure: measure, figure: fmt.Sprint(holds), target: "true", floor: "true", isMet: holds, isWithinFloor: holds})
}

// Note adds a figure that has no target.
func Note(measure, format string, figure float64) {
	rows = append(rows, measure+"\t"+fmt.Sprintf(format, figure)+"\t\t\t")
}

type verdict struct {
	measure, figure, target, floor string
	isMet, isWithinFloor           bool
}

func judge(b Benchmark, v verdict) {
	b.Helper()
	outcome := "missed"
	if v.isMet {
		outcome = "met"
	}
	if !v.isWithinFloor {
		outcome += ", WORSE THAN ITS FLOOR"
		b.Errorf("%s: %s, which is worse than its floor of %s", v.measure, v.figure, v.floor)
	}
	rows = append(rows, v.measure+"\t"+v.figure+"\t"+v.target+"\t"+v.floor+"\t"+outcome)
}

// Print writes a table of the figures since its last call.
func Print() { printTo(os.Stdout) }

func printTo(out io.Writer) {
	if len(rows) == 0 {
		return
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "\nMeasure\tFigure\tTarget\tFloor\t")
	for _, row := range rows {
		_, _ = fmt.Fprintln(table, row)
	}
	_ = table.Flush()
	rows = nil
}
