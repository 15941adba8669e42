// Package paging reads a list page by page. A page starts behind the last row of the one before it, and not
// at a count of rows, so rows that come or go meanwhile make it neither skip nor repeat another.
package paging

import (
	"cmp"
	"fmt"
	"slices"
)

// Point is where a row stands in its list. No two rows share one, and a row's point must not change.
type Point struct {
	// Rank is usually a time. Key orders the rows of one rank.
	Rank int64
	Key  string
}

// Compare orders two points.
func (p Point) Compare(other Point) int {
	return cmp.Or(cmp.Compare(p.Rank, other.Rank), cmp.Compare(p.Key, other.Key))
}

// Order is the way in which a list is read.
type Order string

const (
	// Latest pages like Descending, but gives each page's rows in ascending order, as a terminal shows them best.
	Latest Order = ""
	// Ascending starts with the oldest.
	Ascending Order = "asc"
	// Descending starts with the newest.
	Descending Order = "desc"
)

// ParseOrder reads an order that a user has asked for.
func ParseOrder(text string) (Order, error) {
	if order := Order(text); order == Ascending || order == Descending {
		return order, nil
	}
	return Latest, fmt.Errorf("%.40q is not one of [asc desc]; asc starts with the oldest, and desc with the newest", text)
}

// Request asks for one page.
type Request struct {
	Order Order
	// After is where the page before this one ended, or nil for the first page.
	After *Point
	// Limit is 0 for all the rest.
	Limit int
}

// Includes reports whether a point lies on this page or a later one.
func (r Request) Includes(point Point) bool {
	if r.After == nil {
		return true
	}
	if r.Order == Ascending {
		return point.Compare(*r.After) > 0
	}
	return point.Compare(*r.After) < 0
}

// Cut returns one page of a list that is in memory. End is where it ends, or nil if it is the last.
func Cut[T any](rows []T, pointOf func(T) Point, request Request) (page []T, end *Point) {
	type placed struct {
		row   T
		point Point
	}
	var rest []placed
	for _, row := range rows {
		if point := pointOf(row); request.Includes(point) {
			rest = append(rest, placed{row, point})
		}
	}
	slices.SortFunc(rest, func(a, b placed) int { return a.point.Compare(b.point) })
	if request.Order != Ascending {
		slices.Reverse(rest)
	}
	if request.Limit > 0 && len(rest) > request.Limit {
		rest = rest[:request.Limit]
		end = &rest[request.Limit-1].point
	}
	for _, one := range rest {
		page = append(page, one.row)
	}
	if request.Order == Latest {
		slices.Reverse(page)
	}
	return page, end
}
