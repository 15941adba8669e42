package bench

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

var chartFile = flag.String("chart", "", "a file for the chart of BenchmarkSpeed's medians, as SVG")

// chart draws a bar for each measure that was run.
func (s series) chart(b *testing.B) {
	const width, labelWidth, barWidth, rowHeight = 760, 330, 350, 28
	const ours, theirs = "#1f6feb", "#8c959f"
	bars := []struct{ label, name, colour string }{
		{"Mosquitto and a subscriber, into MongoDB", "baseline", theirs},
		{"Holdfast, into MongoDB", "workload", ours},
		{"Holdfast, into SQLite", "embedded", ours},
		{"Inserts straight into MongoDB", "ceiling", theirs},
		{"Mosquitto alone", "relay-mosquitto", theirs},
		{"Holdfast's broker alone", "relay-holdfast", ours},
	}
	var longest float64
	for _, bar := range bars {
		if s[bar.name] == nil {
			b.Fatalf("the chart needs the measure %s", bar.name)
		}
		longest = max(longest, median(s[bar.name]))
	}
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="14" fill="#1f2328">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="%d" y="22" font-weight="bold">Messages a second, on the same two cores</text>
`, width, (len(bars)+2)*rowHeight, labelWidth)
	for i, bar := range bars {
		rate, y := median(s[bar.name]), (i+1)*rowHeight+12
		length := int(rate / longest * barWidth)
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%d" height="20" fill="%s"/><text x="%d" y="%d">%.0f,000</text>`+"\n",
			labelWidth-10, y+15, bar.label, labelWidth, y, length, bar.colour, labelWidth+length+8, y+15, rate/1000)
	}
	must(b, os.WriteFile(*chartFile, []byte(svg.String()+"</svg>\n"), 0o644))
}
