package turns

import "slices"

// line is one owner's items. Those before head have been taken.
type line[T any] struct {
	items []T
	head  int
	// first saves an allocation for the many lines of one item.
	first [1]T
}

func (l *line[T]) pushBack(item T) {
	if l.items == nil {
		l.items = l.first[:0]
	}
	if l.head > len(l.items)/2 {
		l.items = slices.Delete(l.items, 0, l.head)
		l.head = 0
	}
	l.items = append(l.items, item)
	if len(l.items) > len(l.first) {
		clear(l.first[:])
	}
}

func (l *line[T]) pushFront(item T) {
	if l.head == 0 {
		l.items = slices.Insert(l.items, 0, item)
		return
	}
	l.head--
	l.items[l.head] = item
}

func (l *line[T]) pop() T {
	item := l.items[l.head]
	clear(l.items[l.head : l.head+1])
	l.head++
	return item
}
