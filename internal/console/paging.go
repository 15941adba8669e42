package console

import (
	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
)

const defaultLimit, maxLimit = 50, 500

// pageRequest is one page of a list, with what makes the cursor of the next.
type pageRequest struct {
	paging.Request
	walk paging.Walk
}

// page reads the parameters limit and cursor of a list that has one order.
func (f *filters) page(order paging.Order) pageRequest {
	delete(f.unread, "cursor") // filtersOf has read it
	return pageRequest{paging.Request{Order: order, After: f.walk.After, Limit: f.limit()}, f.walk}
}

// pageByTime also reads the parameter order. The newest come first by default.
func (f *filters) pageByTime() pageRequest {
	if take(f, "order", paging.ParseOrder) == paging.Ascending {
		return f.page(paging.Ascending)
	}
	return f.page(paging.Descending)
}

// pageOf cuts a page from a list that is in memory.
func pageOf[T any](page pageRequest, rows []T, pointOf func(T) paging.Point, missed error) list[T] {
	items, end := paging.Cut(rows, pointOf, page.Request)
	answer := listOf(items, missed)
	answer.More, answer.Next = end != nil, page.walk.Next(end)
	return answer
}

// readPage gets a page from a source that pages by itself. It asks for one more row, to learn whether another page follows.
func readPage[T any](page pageRequest, read func(request paging.Request, add func(T, paging.Point)) error) (list[T], error) {
	answer, request := listOf[T](nil, nil), page.Request
	request.Limit++
	var end paging.Point
	err := read(request, func(row T, point paging.Point) {
		if len(answer.Items) == page.Limit {
			answer.More, answer.Next = true, page.walk.Next(&end)
			return
		}
		answer.Items, end = append(answer.Items, row), point
	})
	return answer, err
}
