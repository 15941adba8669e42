package traffic

import (
	"slices"

	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/model"
)

// Query asks for a page of the nonconformers, by tenant and name. Their Last would not do for an order, since
// each message changes it. An empty field selects all.
type Query struct {
	Tenant string
	// Search is a part of the name or of the client ID, in any case.
	Search string
	// After is the key of the point at which the page before has ended.
	After string
	Limit int
}

// Point is where a nonconformer stands in the list.
func (s Nonconformer) Point() paging.Point { return paging.Point{Key: s.Tenant + "\x00" + s.Name} }

// Cut returns the report with one page of its nonconformers. End is nil if that is the last.
func (r Report) Cut(query Query) (_ Report, end *paging.Point) {
	search := model.NewSearch(query.Search)
	r.Nonconformers = slices.DeleteFunc(slices.Clone(r.Nonconformers), func(s Nonconformer) bool {
		return !model.SelectsTenant(query.Tenant, s.Tenant) || !search.Finds(s.Name, s.ClientID)
	})
	var habits []string
	for _, advice := range r.Advice() {
		habits = append(habits, advice.Habit)
	}
	r.AllHabits = habits
	r.Nonconformers, end = paging.Cut(r.Nonconformers, Nonconformer.Point, paging.Request{Order: paging.Ascending, After: &paging.Point{Key: query.After}, Limit: query.Limit})
	return r, end
}
