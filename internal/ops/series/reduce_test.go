package series

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestNoPeakIsLost(t *testing.T) {
	type reading struct {
		at    int64
		value float64
	}
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		since, length, most := random.Int64N(1<<41)-1<<40, 1+random.Int64N(1<<random.IntN(40)), 1+random.IntN(60)
		r := newReducer(newGrid(since, since+length, most))
		readings := make([]reading, random.IntN(400))
		for i := range readings {
			scale := []float64{1, 1, 1e-300, math.MaxFloat64}[random.IntN(4)]
			readings[i] = reading{since + random.Int64N(length), (2*random.Float64() - 1) * scale}
			r.add(readings[i].at, readings[i].value)
		}
		buckets := r.from(since)
		var total int64
		for i, b := range buckets {
			total += b.Count
			areReal := slices.Contains(readings, reading{b.MinAt, b.Min}) && slices.Contains(readings, reading{b.MaxAt, b.Max})
			if !areReal || b.Last-b.First >= r.grid.width || i > 0 && b.First <= buckets[i-1].Last {
				t.Fatalf("seed %d: bucket %d is %+v", seed, i, b)
			}
		}
		if len(buckets) > most || total != int64(len(readings)) {
			t.Fatalf("seed %d: %d buckets of %d have %d readings of %d", seed, len(buckets), most, total, len(readings))
		}
		for _, one := range readings {
			covers := func(b Bucket) bool {
				return b.First <= one.at && one.at <= b.Last && b.Min <= one.value && one.value <= b.Max
			}
			if !slices.ContainsFunc(buckets, covers) {
				t.Fatalf("seed %d: %+v is lost", seed, one)
			}
		}
	}
}

func TestWhichSilencesAreGaps(t *testing.T) {
	every := func(step, from, to int64) (times []int64) {
		for at := from; at < to; at += step {
			times = append(times, at)
		}
		return times
	}
	for name, test := range map[string]struct{ times, resumed []int64 }{
		"steady and sparse":         {every(5000, 0, 100_000), nil},
		"one reading missed":        {[]int64{0, 5000, 10_000, 20_000, 25_000}, nil},
		"an outage":                 {slices.Concat(every(10, 0, 30_000), every(10, 60_000, 100_000)), []int64{60_000}},
		"shorter than a bucket":     {slices.Concat(every(10, 0, 29_800), every(10, 30_200, 100_000)), nil},
		"two bursts":                {slices.Concat(every(1, 0, 50), every(1, 90_000, 90_050)), []int64{90_000}},
		"one reading in an outage":  {slices.Concat(every(2000, 0, 20_000), []int64{50_000}, every(2000, 80_000, 100_000)), []int64{50_000, 80_000}},
		"several in each moment":    {slices.Repeat(every(5000, 0, 100_000), 3), nil},
		"only one reading in total": {[]int64{7}, nil},
	} {
		r := newReducer(newGrid(0, 100_000, 100))
		for _, at := range test.times {
			r.add(at, 1)
		}
		var resumed []int64
		for _, bucket := range r.from(0) {
			if bucket.AfterGap {
				resumed = append(resumed, bucket.First)
			}
		}
		if !slices.Equal(resumed, test.resumed) {
			t.Errorf("%s: the line resumes at %v, want %v", name, resumed, test.resumed)
		}
	}
}
