package ledger

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/fxamacker/cbor/v2"

	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
)

var errNoPlace = errors.New(`the cursor names no place in this list; leave it out for the first page`)

// Page is a part of a list.
type Page struct {
	// After is the End of the page before. Offset counts only without it.
	After  *paging.Point
	Offset int
	// Limit of zero is all.
	Limit int
}

// cut returns a page of a sorted list, and its last row if another page follows. previous is the row at page.After, or nil.
func cut[T any](all []*T, page Page, previous *T, order func(a, b *T) int) (rows []*T, last *T) {
	start := min(max(page.Offset, 0), len(all))
	if previous != nil {
		var isThere bool
		start, isThere = slices.BinarySearchFunc(all, previous, order)
		if isThere {
			start++
		}
	}
	rows = all[start:]
	if page.Limit == 0 || len(rows) <= page.Limit {
		return rows, nil
	}
	return rows[:page.Limit], rows[page.Limit-1]
}

// place has all that an entry or a group is sorted by. It travels as the key of a point.
type place struct {
	Key
	Last     Time   `cbor:"8,keyasint,omitempty"`
	Drops    uint64 `cbor:"9,keyasint,omitempty"`
	Distinct int    `cbor:"10,keyasint,omitempty"`
	Value    string `cbor:"11,keyasint,omitempty"`
}

func (p place) point() (*paging.Point, error) {
	key, err := cbor.Marshal(p)
	return &paging.Point{Key: string(key)}, err
}

func placeAt(point *paging.Point) (p place, _ error) {
	if cbor.Unmarshal([]byte(point.Key), &p) != nil {
		return p, errNoPlace
	}
	return p, nil
}

func latestFirst(a, b *Entry) int {
	if a.Last != b.Last {
		return cmp.Compare(b.Last, a.Last)
	}
	return compareKeys(&a.Key, &b.Key)
}

// compareKeys is 0 only for equal keys, so that a page can end between any two entries.
func compareKeys(a, b *Key) int {
	if order := strings.Compare(a.Topic, b.Topic); order != 0 {
		return order
	}
	order := cmp.Or(strings.Compare(a.ClientID, b.ClientID), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Direction, b.Direction),
		strings.Compare(a.Tenant, b.Tenant), strings.Compare(a.Name, b.Name))
	switch {
	case order != 0 || a.Folded == b.Folded:
		return order
	case a.Folded:
		return 1
	}
	return -1
}
