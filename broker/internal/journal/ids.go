package journal

import (
	"iter"
	"math/bits"
	"slices"
)

// IDs holds the packet IDs that a session has in use. They are grouped in the same pages as in the
// journal, so consecutive IDs share one map look-up, and so does saving a page. The zero value is empty.
type IDs[T Held | Flow] struct {
	// pages is nil until two pages are in use at once, which for most devices is never.
	pages map[uint16]*idPage[T]
	// recent is the page that was used last. Only it may be empty. It is in pages unless it is empty, or that is nil.
	recent *idPage[T]
	count  int
}

type idPage[T Held | Flow] struct {
	number uint16
	// used has a bit for each ID, and entries has one entry for each bit that is set.
	used    uint32
	entries []T
}

func (p *idPage[T]) find(id uint16) (index int, found bool) {
	bit := uint32(1) << (id % PageSize)
	return bits.OnesCount32(p.used & (bit - 1)), p.used&bit != 0
}

func (s *IDs[T]) page(number uint16) *idPage[T] {
	if s.recent != nil && s.recent.number == number {
		return s.recent
	}
	p := s.pages[number]
	if p != nil {
		s.recent = p
	}
	return p
}

// Len counts the IDs.
func (s *IDs[T]) Len() int { return s.count }

// Get returns an ID's entry.
func (s *IDs[T]) Get(id uint16) (entry T, found bool) {
	if p := s.page(id / PageSize); p != nil {
		if i, found := p.find(id); found {
			return p.entries[i], true
		}
	}
	return entry, false
}

// Set adds or replaces an ID's entry.
func (s *IDs[T]) Set(id uint16, entry T) {
	p := s.page(id / PageSize)
	if p == nil {
		if s.pages == nil && s.count > 0 {
			s.pages = map[uint16]*idPage[T]{s.recent.number: s.recent}
		}
		p = s.emptyPage()
		p.number = id / PageSize
		s.recent = p
	}
	if p.used == 0 && s.pages != nil {
		s.pages[p.number] = p
	}
	if i, found := p.find(id); found {
		p.entries[i] = entry
	} else {
		p.entries = slices.Insert(p.entries, i, entry)
		p.used |= 1 << (id % PageSize)
		s.count++
	}
}

// emptyPage reuses the recent page if that is empty, and otherwise makes one.
func (s *IDs[T]) emptyPage() *idPage[T] {
	if s.recent != nil && s.recent.used == 0 {
		return s.recent
	}
	p := new(idPage[T])
	// A client that has filled one page will fill the next.
	if s.recent != nil && len(s.recent.entries) == PageSize {
		p.entries = make([]T, 0, PageSize)
	}
	return p
}

// Delete reports whether the ID was in use.
func (s *IDs[T]) Delete(id uint16) bool {
	p := s.page(id / PageSize)
	if p == nil {
		return false
	}
	i, found := p.find(id)
	if found {
		p.entries = slices.Delete(p.entries, i, i+1)
		p.used &^= 1 << (id % PageSize)
		s.count--
		if p.used == 0 {
			delete(s.pages, p.number)
		}
	}
	return found
}

// All yields the entries in no order. They may not be changed meanwhile.
func (s *IDs[T]) All() iter.Seq[T] {
	return func(yield func(T) bool) {
		if s.pages == nil && s.recent != nil {
			s.recent.yieldEach(yield)
		}
		for _, p := range s.pages {
			if !p.yieldEach(yield) {
				return
			}
		}
	}
}

func (p *idPage[T]) yieldEach(yield func(T) bool) (goesOn bool) {
	for _, entry := range p.entries {
		if !yield(entry) {
			return false
		}
	}
	return true
}
