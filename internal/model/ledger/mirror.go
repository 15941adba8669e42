package ledger

import (
	"cmp"
	"maps"
	"slices"
)

// Mark is a moment in the life of one broker's ledger. The zero Mark is before all.
type Mark struct {
	// Run changes when the broker starts.
	Run      uint64 `cbor:"1,keyasint"`
	Revision uint64 `cbor:"2,keyasint"`
}

// Changes bring a copy of one broker's ledger from one Mark to the next.
type Changes struct {
	Mark    Mark       `cbor:"1,keyasint"`
	Entries []Numbered `cbor:"2,keyasint"`
	// With Pruned, every entry is gone that is neither among Entries nor numbered in Kept.
	Pruned bool     `cbor:"3,keyasint"`
	Kept   []uint64 `cbor:"4,keyasint"`
	// Past answers a walk that resumes. It is nil if the broker has forgotten the walk, or is of an earlier release.
	Past *Past `cbor:"5,keyasint,omitempty"`
}

// Past leads from a ledger as it is to how it was when a walk began.
type Past struct {
	// LastNumber is that of the newest entry then.
	LastNumber uint64 `cbor:"1,keyasint"`
	// Entries have changed or gone since.
	Entries []Numbered `cbor:"2,keyasint"`
}

// Numbered is an entry with the number that it has in its broker's ledger.
type Numbered struct {
	Number uint64 `cbor:"0,keyasint"`
	Entry
}

// Mirror is a copy of one broker's ledger. The zero Mirror is empty.
type Mirror struct {
	Mark    Mark
	entries map[uint64]*Entry
}

// Apply brings the mirror up to date, and reports whether that changed it. The entries that it keeps
// share their strings with changes.
func (m *Mirror) Apply(broker string, changes *Changes) (changed bool) {
	if changes.Pruned || m.entries == nil {
		kept := make(map[uint64]*Entry, len(changes.Kept)+len(changes.Entries))
		for _, number := range changes.Kept {
			if e := m.entries[number]; e != nil {
				kept[number] = e
			}
		}
		m.entries = kept
	}
	brokers := []string{broker}
	for _, numbered := range changes.Entries {
		numbered.Brokers = brokers
		m.entries[numbered.Number] = new(numbered.Entry) // a copy, so that one entry does not keep the whole list alive
	}
	changed = m.Mark != changes.Mark
	m.Mark = changes.Mark
	return changed
}

// Before returns a copy of the mirror as it was in the past, or nil if nothing has changed since.
func (m *Mirror) Before(broker string, past *Past) *Mirror {
	earlier := &Mirror{entries: maps.Clone(m.entries)}
	maps.DeleteFunc(earlier.entries, func(number uint64, _ *Entry) bool { return number > past.LastNumber })
	if len(earlier.entries) == len(m.entries) && len(past.Entries) == 0 {
		return nil
	}
	earlier.Apply(broker, &Changes{Entries: past.Entries})
	return earlier
}

// Merge joins the entries that several brokers have for one key.
func Merge(mirrors []*Mirror) View {
	// With the time beside each pointer, sorting seldom has to follow one.
	type timed struct {
		last  Time
		entry *Entry
	}
	var size, lastSize int
	for _, m := range mirrors {
		size, lastSize = size+len(m.entries), len(m.entries)
	}
	all, places := make([]timed, 0, size), make(map[Key]int, size-lastSize)
	for n, m := range mirrors {
		for _, e := range m.entries {
			if i, known := places[e.Key]; known {
				sum := all[i].entry.merge(e)
				all[i] = timed{sum.Last, sum}
				continue
			}
			if n < len(mirrors)-1 {
				places[e.Key] = len(all)
			}
			all = append(all, timed{e.Last, e})
		}
	}
	slices.SortFunc(all, func(a, b timed) int {
		if a.last != b.last {
			return cmp.Compare(b.last, a.last)
		}
		return compareKeys(&a.entry.Key, &b.entry.Key)
	})
	view := make(View, len(all))
	for i := range all {
		view[i] = all[i].entry
	}
	return view
}
