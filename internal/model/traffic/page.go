package traffic

import (
	"slices"

	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/model"
)

// Query asks one broker for its report.
type Query struct {
	// Tenant selects among the nonconformers, unless it is empty.
	Tenant string
	Walk   model.Walk
}

// Answer is one broker's report. It has the nonconformers of all pages, since a name can stray on several
// brokers, and only their answers together tell its place and its counts.
type Answer struct {
	Report
	// Recalled says that the broker remembers the walk that the query resumes.
	Recalled bool `json:"recalled,omitempty"`
	// Ranks then has the Last of each nonconformer at the first page, in Unix nanoseconds and by its Digest.
	Ranks map[uint64]int64 `json:"ranks,omitempty"`
}

// Digest stands for the nonconformer's identity.
func (s Nonconformer) Digest() uint64 { return model.Digest(s.Tenant, s.Name) }

// Only returns the report with the nonconformers of one tenant, or of all if that is empty.
func (r Report) Only(tenant string) Report {
	r.Nonconformers = slices.DeleteFunc(slices.Clone(r.Nonconformers), func(s Nonconformer) bool { return !model.SelectsTenant(tenant, s.Tenant) })
	return r
}

// RanksNow returns where the nonconformers stand now, as in Answer.
func (r Report) RanksNow() map[uint64]int64 {
	ranks := make(map[uint64]int64, len(r.Nonconformers))
	for _, s := range r.Nonconformers {
		ranks[s.Digest()] = s.Last.UnixNano()
	}
	return ranks
}

// Cut merges the answers, and keeps one page of the nonconformers that the search finds by name or client ID. They
// go by their Last at the walk's first page, which leaves out those that came later. End is nil on the last page.
func Cut(answers []Answer, search model.Search, page paging.Request) (_ Report, end *paging.Point) {
	var reports []Report
	ranks := map[uint64]int64{}
	for _, answer := range answers {
		reports = append(reports, answer.Report)
		if !answer.Recalled {
			answer.Ranks = answer.RanksNow()
		}
		for digest, rank := range answer.Ranks {
			ranks[digest] = max(ranks[digest], rank)
		}
	}
	r := Merge(reports)
	r.Nonconformers = slices.DeleteFunc(r.Nonconformers, func(s Nonconformer) bool {
		_, wasThere := ranks[s.Digest()]
		return !wasThere || !search.Finds(s.Name, s.ClientID)
	})
	for _, advice := range r.Advice() {
		r.allHabits = append(r.allHabits, advice.Habit)
	}
	pointOf := func(s Nonconformer) paging.Point {
		return paging.Point{Rank: ranks[s.Digest()], Key: s.Name + "\x00" + s.Tenant}
	}
	r.Nonconformers, end = paging.Cut(r.Nonconformers, pointOf, page)
	return r, end
}
