// Package series finds the numbers in a device's payloads, and reduces them to what a chart can show.
package series

import (
	"cmp"
	"slices"
)

// gapFactor is how many of its usual intervals a line must be silent for, to have a gap.
const gapFactor = 3

// Bucket sums up the values of one slice of the span. Its times are in milliseconds since 1970.
type Bucket struct {
	// First and Last are the times of its earliest and its latest value.
	First int64 `json:"first"`
	Last  int64 `json:"last"`
	Count int64 `json:"count"`
	// Min and Max are the least and the greatest value, which came at MinAt and MaxAt.
	Min   float64 `json:"min"`
	MinAt int64   `json:"minAt"`
	Max   float64 `json:"max"`
	MaxAt int64   `json:"maxAt"`
	// AfterGap is set if no line should be drawn from the bucket before it.
	AfterGap bool `json:"afterGap,omitempty"`
}

func (b *Bucket) add(at int64, value float64) {
	if b.Count == 0 {
		*b = Bucket{First: at, Last: at, Min: value, MinAt: at, Max: value, MaxAt: at}
	}
	b.Count++
	b.First, b.Last = min(b.First, at), max(b.Last, at)
	if value < b.Min {
		b.Min, b.MinAt = value, at
	}
	if value > b.Max {
		b.Max, b.MaxAt = value, at
	}
}

// grid cuts the span from since up to until into slices of one width, all in milliseconds.
type grid struct{ since, until, width int64 }

func newGrid(since, until int64, buckets int) grid {
	return grid{since, until, (until - since + int64(buckets) - 1) / int64(buckets)}
}

func (g grid) index(at int64) int { return int((at - g.since) / g.width) }

// behind is the start of the slice that follows the one with a time.
func (g grid) behind(at int64) int64 { return min(g.until, g.since+int64(g.index(at)+1)*g.width) }

// reducer takes values in any order. Its size does not depend on their number.
type reducer struct {
	grid    grid
	buckets []Bucket
}

func newReducer(g grid) *reducer { return &reducer{g, make([]Bucket, g.index(g.until-1)+1)} }

func (r *reducer) add(at int64, value float64) {
	if at >= r.grid.since && at < r.grid.until {
		r.buckets[r.grid.index(at)].add(at, value)
	}
}

// from returns the buckets with values, of those that start at a time or later.
func (r *reducer) from(start int64) []Bucket {
	filled := []Bucket{}
	for _, bucket := range r.buckets {
		if bucket.Count > 0 && bucket.First >= start {
			filled = append(filled, bucket)
		}
	}
	// A silence that is narrower than a bucket could not be seen.
	longest := max(gapFactor*usualInterval(filled), float64(r.grid.width))
	for i := 1; i < len(filled); i++ {
		filled[i].AfterGap = float64(filled[i].First-filled[i-1].Last) > longest
	}
	return filled
}

// usualInterval is the median time between two values, where those of one bucket count as evenly spread.
func usualInterval(buckets []Bucket) float64 {
	type interval struct {
		length float64
		times  int64
	}
	var intervals []interval
	var total int64
	note := func(length, times int64) {
		if length > 0 {
			intervals = append(intervals, interval{float64(length) / float64(times), times})
			total += times
		}
	}
	for i, bucket := range buckets {
		note(bucket.Last-bucket.First, bucket.Count-1)
		if i > 0 {
			note(bucket.First-buckets[i-1].Last, 1)
		}
	}
	slices.SortFunc(intervals, func(a, b interval) int { return cmp.Compare(a.length, b.length) })
	var passed int64
	for _, one := range intervals {
		passed += one.times
		if 2*passed >= total {
			return one.length
		}
	}
	return 0
}
