package bench

import (
	"flag"
	"fmt"
	"os"
	"testing"
	"text/tabwriter"

	"github.com/holdfast-mqtt/holdfast/test/site"
)

var (
	scale    = flag.Float64("scale", 1, "multiplies the numbers of messages and connections; the targets are meant for 1")
	rounds   = flag.Int("rounds", 3, "how often each rate is measured")
	profiles = flag.String("profiles", "", "an absolute folder for the profiles of each run of up")
)

// figures are the rows of the table that follows the benchmarks.
var figures []string

func TestMain(m *testing.M) {
	flag.Parse()
	if *scale <= 0 || *rounds < 1 {
		fmt.Fprintln(os.Stderr, "-scale and -rounds must be positive")
		os.Exit(2)
	}
	site.Main(m)
	if len(figures) == 0 {
		return
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintf(table, "\nMeasure, at scale %g\tFigure\tTarget\t\n", *scale)
	for _, row := range figures {
		_, _ = fmt.Fprintln(table, row)
	}
	_ = table.Flush()
}

// scaled is a multiple of the publishers, so that they have equal shares.
func scaled(count int) int { return max(1, int(float64(count)**scale)/publishers) * publishers }

// judgement is atLeast or under.
type judgement func(b *testing.B, measure, format string, figure, target float64)

func atLeast(b *testing.B, measure, format string, figure, target float64) {
	b.Helper()
	judge(b, measure, fmt.Sprintf(format, figure), "at least "+fmt.Sprintf(format, target), figure >= target)
}

func under(b *testing.B, measure, format string, figure, target float64) {
	b.Helper()
	judge(b, measure, fmt.Sprintf(format, figure), "under "+fmt.Sprintf(format, target), figure < target)
}

func judge(b *testing.B, measure, figure, target string, met bool) {
	b.Helper()
	verdict := "met"
	if !met {
		verdict = "MISSED"
		b.Errorf("%s: %s, and the target is %s", measure, figure, target)
	}
	figures = append(figures, measure+"\t"+figure+"\t"+target+"\t"+verdict)
}

// note adds a figure that has no target.
func note(measure, format string, figure float64) {
	figures = append(figures, measure+"\t"+fmt.Sprintf(format, figure)+"\t\t")
}
