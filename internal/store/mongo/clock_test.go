package mongo

import (
	"testing"
	"time"
)

func TestAnOffsetNeedsProof(t *testing.T) {
	const ms = time.Millisecond
	asked := time.Unix(1790000000, 0)
	for name, c := range map[string]struct{ before, took, server, want time.Duration }{
		"one machine":             {0, 9 * ms, 2 * ms, 0},
		"a server that is ahead":  {0, 9 * ms, 105 * ms, 101 * ms},
		"a server that is behind": {0, 9 * ms, -95 * ms, -99 * ms},
		"a slow answer":           {100 * ms, 900 * ms, 500 * ms, 100 * ms},
		"a clock that was mended": {100 * ms, 9 * ms, 2 * ms, 0},
	} {
		last := &clockReading{offset: c.before}
		if got := last.next(asked, asked.Add(c.took), asked.Add(c.server)).offset; got != c.want {
			t.Errorf("%s: the offset is %s, want %s", name, got, c.want)
		}
	}
}
