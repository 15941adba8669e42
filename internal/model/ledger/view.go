package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
)

// View is the entries of some brokers at one moment, merged, the latest first. It never changes.
type View []*Entry

// Listing is a page of entries, with the figures of all that matched.
type Listing struct {
	Entries []*Entry
	// End is nil on the last page.
	End              *paging.Point
	Matched          int
	Drops, Uncertain uint64
}

// List returns the entries that the query selects, the latest first. It fails for a page that is not of this list.
func (v View) List(q Query, page Page) (l Listing, err error) {
	found := v.Select(q)
	l.Matched = len(found)
	for _, e := range found {
		l.Drops += e.Drops
		l.Uncertain += e.Uncertain
	}
	var previous, last *Entry
	if page.After != nil {
		at, err := placeAt(page.After)
		if err != nil {
			return l, err
		}
		previous = &Entry{Key: at.Key, Last: at.Last}
	}
	l.Entries, last = cut(found, page, previous, latestFirst)
	if last != nil {
		l.End, err = place{Key: last.Key, Last: last.Last}.point()
	}
	return l, err
}

// Select returns the entries that the query selects, each with only the drops of the query's period.
func (v View) Select(q Query) View {
	selects, found, isSorted := q.selector(), View{}, true
	for _, whole := range v {
		if !selects(whole) {
			continue
		}
		if e := whole.within(period{q.Since, q.Until}); e != nil {
			found = append(found, e)
			isSorted = isSorted && e.Last == whole.Last
		}
	}
	if !isSorted {
		slices.SortFunc(found, latestFirst)
	}
	return found
}

// Summary adds up the entries that a query selects.
type Summary struct {
	Total     uint64 `json:"total"`
	Reception uint64 `json:"reception"`
	Delivery  uint64 `json:"delivery"`
	// Uncertain counts those of the Total that may lie outside the query's period.
	Uncertain uint64 `json:"uncertain"`
	// Shares has one for each reason and direction that occurs, the largest first.
	Shares []Share `json:"shares"`
}

// Share is the drops of one reason in one direction.
type Share struct {
	Explanation
	Direction Direction `json:"direction"`
	Drops     uint64    `json:"drops"`
	// Ratio is of the summary's Total, from 0 to 1.
	Ratio float64 `json:"ratio"`
}

// Summarize adds up what the query selects.
func (v View) Summarize(q Query) Summary {
	s := Summary{Shares: []Share{}}
	for _, e := range v.Select(q) {
		i := slices.IndexFunc(s.Shares, func(share Share) bool { return share.Reason == e.Reason && share.Direction == e.Direction })
		if i < 0 {
			i = len(s.Shares)
			s.Shares = append(s.Shares, Share{Explanation: e.Reason.Explain(), Direction: e.Direction})
		}
		s.Shares[i].Drops += e.Drops
		s.Uncertain += e.Uncertain
		if e.Direction == Reception {
			s.Reception += e.Drops
		} else {
			s.Delivery += e.Drops
		}
	}
	s.Total = s.Reception + s.Delivery
	for i := range s.Shares {
		s.Shares[i].Ratio = float64(s.Shares[i].Drops) / float64(s.Total)
	}
	slices.SortStableFunc(s.Shares, func(a, b Share) int { return cmp.Compare(b.Drops, a.Drops) })
	return s
}

// Ranking says how Top rolls entries up.
type Ranking struct {
	// By is "topic" or "client".
	By string
	// Search is a part of that topic or client ID, in any case.
	Search string
	// Sort is "drops", which is the default, "value", "distinct" or "last".
	Sort      string
	Ascending bool
	Page      Page
}

// Group is the entries of one topic, or of one client ID of a tenant.
type Group struct {
	Value  string `json:"value"`
	Tenant string `json:"tenant,omitempty"`
	// Distinct counts a topic's clients, or a client's topics.
	Distinct int    `json:"distinct"`
	Drops    uint64 `json:"drops"`
	Last     Time   `json:"last"`

	first *Entry
}

// Ranked is a page of groups, and how many there are.
type Ranked struct {
	Groups []*Group
	// End is nil on the last page.
	End     *paging.Point
	Matched int
}

var orders = map[string]func(a, b *Group) int{
	"drops":    func(a, b *Group) int { return cmp.Compare(a.Drops, b.Drops) },
	"value":    func(a, b *Group) int { return strings.Compare(a.Value, b.Value) },
	"distinct": func(a, b *Group) int { return cmp.Compare(a.Distinct, b.Distinct) },
	"last":     func(a, b *Group) int { return cmp.Compare(a.Last, b.Last) },
}

// order is 0 only for one group, so that a page can end between any two.
func (r Ranking) order() (func(a, b *Group) int, error) {
	chosen := orders[cmp.Or(r.Sort, "drops")]
	if chosen == nil {
		return nil, fmt.Errorf("the filter sort: %.40q is not one of [drops value distinct last]", r.Sort)
	}
	if r.By != "topic" && r.By != "client" {
		return nil, fmt.Errorf("the filter by: %.40q is not one of [topic client]", r.By)
	}
	return func(a, b *Group) int {
		if !r.Ascending {
			a, b = b, a
		}
		if sign := cmp.Or(chosen(a, b), cmp.Compare(a.Last, b.Last)); sign != 0 {
			return sign
		}
		return cmp.Or(strings.Compare(a.Value, b.Value), strings.Compare(a.Tenant, b.Tenant))
	}, nil
}

// Top rolls up what the query selects. Entries without the topic or client are left out.
func (v View) Top(q Query, r Ranking) (ranked Ranked, _ error) {
	order, err := r.order()
	if err != nil {
		return ranked, err
	}
	var previous, last *Group
	if r.Page.After != nil {
		at, err := placeAt(r.Page.After)
		if err != nil {
			return ranked, err
		}
		previous = &Group{Value: at.Value, Tenant: at.Tenant, Distinct: at.Distinct, Drops: at.Drops, Last: at.Last}
	}
	groups := rollUp(v.Select(q), r)
	slices.SortFunc(groups, order)
	ranked.Matched = len(groups)
	ranked.Groups, last = cut(groups, r.Page, previous, order)
	if last != nil {
		ranked.End, err = place{Key: Key{Tenant: last.Tenant}, Value: last.Value, Distinct: last.Distinct, Drops: last.Drops, Last: last.Last}.point()
	}
	return ranked, err
}

func rollUp(entries []*Entry, r Ranking) []*Group {
	type label struct{ tenant, value string }
	type pairing struct {
		group *Group
		other label
	}
	labels := func(e *Entry) (own, other label) {
		topic, client := label{"", e.Topic}, label{e.Tenant, e.ClientID}
		if r.By == "client" {
			return client, topic
		}
		return topic, client
	}
	groups, searched := []*Group{}, containing(r.Search)
	byLabel, seen := make(map[label]*Group, len(entries)), map[pairing]struct{}{}
	for _, e := range entries {
		own, other := labels(e)
		if own.value == "" || !searched(own.value) {
			continue
		}
		g := byLabel[own]
		if g == nil {
			g = &Group{Value: own.value, Tenant: own.tenant, Last: e.Last, first: e}
			byLabel[own] = g
			groups = append(groups, g)
		}
		g.Drops += e.Drops
		if g.first == e {
			g.Distinct = min(len(other.value), 1)
			continue // most groups have one entry, and need no place in seen
		}
		_, firstOther := labels(g.first)
		seen[pairing{g, firstOther}] = struct{}{}
		before := len(seen)
		seen[pairing{g, other}] = struct{}{}
		if other.value != "" {
			g.Distinct += len(seen) - before
		}
	}
	return groups
}
