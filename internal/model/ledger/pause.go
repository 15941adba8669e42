package ledger

import (
	"slices"
	"time"
)

const (
	// maxPauses bounds an entry's memory.
	maxPauses = 12
	// shortestRun keeps a flood from changing an entry's pauses with each drop.
	shortestRun = Time(time.Second)
)

// Pause is a time in which an entry had no drop. The drops between two pauses are a run. An entry without pauses,
// such as one of an earlier release, is a single run.
type Pause struct {
	// From is the last drop before it, and Until the first behind it.
	From  Time `cbor:"1,keyasint"`
	Until Time `cbor:"2,keyasint"`
	// Drops and Acknowledged are the entry's counts at From.
	Drops        uint64 `cbor:"3,keyasint"`
	Acknowledged uint64 `cbor:"4,keyasint,omitempty"`
}

// run is drops of which only the first and the last have a known time.
type run struct {
	first, last         Time
	drops, acknowledged uint64
}

// run returns the drops before the pause i, or with len(e.Pauses) those behind the last.
func (e *Entry) run(i int) run {
	before, after := Pause{Until: e.First}, Pause{From: e.Last, Drops: e.Drops, Acknowledged: e.Acknowledged}
	if i > 0 {
		before = e.Pauses[i-1]
	}
	if i < len(e.Pauses) {
		after = e.Pauses[i]
	}
	return run{before.Until, after.From, after.Drops - before.Drops, after.Acknowledged - before.Acknowledged}
}

// pausesWith returns the pauses that the entry has once it counts other too.
func (e *Entry) pausesWith(other *Entry) []Pause {
	// Drops come out of order when entries are folded, and when the clock steps back.
	if i := slices.IndexFunc(e.Pauses, func(p Pause) bool { return p.Until > other.First }); i >= 0 {
		return e.Pauses[:i]
	}
	if e.Drops == 0 || other.First <= e.Last || other.First-e.run(len(e.Pauses)).first < shortestRun {
		return e.Pauses
	}
	grown := Entry{First: e.First, Last: other.Last, Pauses: slices.Concat(e.Pauses, []Pause{{e.Last, other.First, e.Drops, e.Acknowledged}})}
	if len(grown.Pauses) <= maxPauses {
		return grown.Pauses
	}
	i := grown.leastTellingPause()
	return slices.Concat(grown.Pauses[:i], grown.Pauses[i+1:])
}

// leastTellingPause is the one without which the joined run is shortest for its age. So recent drops keep the finest times.
func (e *Entry) leastTellingPause() (least int) {
	var leastRatio float64
	for i := range e.Pauses {
		first, last := e.run(i).first, e.run(i+1).last
		if ratio := float64(last-first) / float64(e.Last-first); i == 0 || ratio < leastRatio {
			least, leastRatio = i, ratio
		}
	}
	return least
}

// period is from since up to but not including until. A zero time is no bound.
type period struct{ since, until time.Time }

func (p period) has(at Time) bool { return p.reaches(at, at) }

func (p period) reaches(first, last Time) bool {
	return (p.since.IsZero() || !last.UTC().Before(p.since)) && (p.until.IsZero() || first.UTC().Before(p.until))
}

// within returns the entry with only the runs that reach into the period, or nil if none does.
func (e *Entry) within(p period) *Entry {
	if p.has(e.First) && p.has(e.Last) {
		return e
	}
	if !p.reaches(e.First, e.Last) {
		return nil
	}
	sum := Entry{Key: e.Key}
	for _, own := range e.ofEachBroker() {
		if part := own.runsWithin(p); part.Drops > 0 {
			sum.add(&part)
		}
	}
	if sum.Drops == 0 {
		return nil
	}
	return &sum
}

func (e *Entry) runsWithin(p period) Entry {
	part := *e
	part.Drops, part.Acknowledged, part.Pauses = 0, 0, nil
	for i := range len(e.Pauses) + 1 {
		r := e.run(i)
		if r.drops == 0 || !p.reaches(r.first, r.last) {
			continue
		}
		if part.Drops == 0 {
			part.First = r.first
		}
		part.Last = r.last
		part.Drops += r.drops
		part.Acknowledged += r.acknowledged
		if !p.has(r.first) || !p.has(r.last) {
			part.Uncertain += r.drops
		}
	}
	return part
}
