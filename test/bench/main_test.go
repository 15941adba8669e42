package bench

import (
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/testkit/target"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

var (
	scale    = flag.Float64("scale", 1, "multiplies the numbers of messages and connections; the targets are meant for 1")
	rounds   = flag.Int("rounds", 3, "how often each rate is measured")
	profiles = flag.String("profiles", "", "an absolute folder for the profiles of each run of up, and of the fleet's broker")
)

func TestMain(m *testing.M) {
	flag.Parse()
	if *scale <= 0 || *rounds < 1 {
		fmt.Fprintln(os.Stderr, "-scale and -rounds must be positive")
		os.Exit(2)
	}
	site.Main(m)
	target.Print()
}

// scaled is a multiple of the publishers, so that they have equal shares.
func scaled(count int) int { return max(1, int(float64(count)**scale)/publishers) * publishers }
