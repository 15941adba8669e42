// Package traffic describes how large clients' messages are, and where the clients depart from the
// conventions. It informs, and refuses nothing.
package traffic

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// Report covers what brokers have received since they started.
type Report struct {
	MaxPacketSize int `json:"maxPacketSize"`
	// Sizes are those of the PUBLISH packets within the limit, the smallest first.
	Sizes   []Bucket `json:"sizes"`
	Largest int      `json:"largest"`
	// TooLarge counts the packets over the limit.
	TooLarge      uint64         `json:"tooLarge"`
	Nonconformers []Nonconformer `json:"strays"`
	// Incomplete is set where more clients have broken a convention than a broker remembers.
	Incomplete bool `json:"incomplete"`

	// allHabits is set by Cut, and has the habits of all pages.
	allHabits []string
}

// Nonconformer is an identity that has broken a convention, with the client ID that it last used.
type Nonconformer struct {
	Tenant   string    `json:"tenant"`
	Name     string    `json:"name"`
	ClientID string    `json:"clientId"`
	Last     time.Time `json:"last"`
	Habits   []Finding `json:"habits"`
}

// Finding counts the messages or connections that had a habit.
type Finding struct {
	Habit string `json:"habit"`
	Count uint64 `json:"count"`
}

// Merge joins the reports of several brokers. The nonconformers that were seen last come last.
func Merge(reports []Report) Report {
	merged, sizes, places := Report{Sizes: []Bucket{}, Nonconformers: []Nonconformer{}}, map[int]uint64{}, map[[2]string]int{}
	for _, r := range reports {
		merged.MaxPacketSize = min(cmp.Or(merged.MaxPacketSize, r.MaxPacketSize), r.MaxPacketSize)
		merged.Largest = max(merged.Largest, r.Largest)
		merged.TooLarge += r.TooLarge
		merged.Incomplete = merged.Incomplete || r.Incomplete
		for _, bucket := range r.Sizes {
			sizes[bucket.UpTo] += bucket.Count
		}
		for _, client := range r.Nonconformers {
			who := [2]string{client.Tenant, client.Name}
			if i, known := places[who]; known {
				merged.Nonconformers[i].add(client)
			} else {
				places[who] = len(merged.Nonconformers)
				merged.Nonconformers = append(merged.Nonconformers, client)
			}
		}
	}
	for _, upTo := range slices.Sorted(maps.Keys(sizes)) {
		merged.Sizes = append(merged.Sizes, Bucket{upTo, sizes[upTo]})
	}
	slices.SortFunc(merged.Nonconformers, func(a, b Nonconformer) int { return cmp.Or(a.Last.Compare(b.Last), cmp.Compare(a.Name, b.Name)) })
	return merged
}

func (s *Nonconformer) add(other Nonconformer) {
	if other.Last.After(s.Last) {
		s.Last, s.ClientID = other.Last, other.ClientID
	}
	for _, found := range other.Habits {
		if i := slices.IndexFunc(s.Habits, func(f Finding) bool { return f.Habit == found.Habit }); i >= 0 {
			s.Habits[i].Count += found.Count
		} else {
			s.Habits = append(s.Habits, found)
		}
	}
}
