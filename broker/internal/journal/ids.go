package journal

import (
	"iter"
	"math/bits"
	"slices"
)

// IDs is a session's packet IDs in use, in the pages in which the journal keeps them. Neighbouring
// IDs then need no look-up, and saving a page needs one. The zero value is empty.
type IDs[T Held | Flow] struct {
	pages map[uint16]*idPage[T]
	// recent is the page that was used last. Only it may be empty, and is then not in pages.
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
		if p = s.recent; p == nil || p.used != 0 {
			// A client that has filled one page will fill the next.
			filled := p != nil && len(p.entries) == PageSize
			if p = new(idPage[T]); filled {
				p.entries = make([]T, 0, PageSize)
			}
		}
		p.number, s.recent = id/PageSize, p
	}
	if p.used == 0 {
		if s.pages == nil {
			s.pages = map[uint16]*idPage[T]{}
		}
		s.pages[p.number] = p
	}
	if i, found := p.find(id); found {
		p.entries[i] = entry
	} else {
		p.entries, p.used = slices.Insert(p.entries, i, entry), p.used|1<<(id%PageSize)
		s.count++
	}
}

// Delete reports whether the ID was in use.
func (s *IDs[T]) Delete(id uint16) bool {
	p := s.page(id / PageSize)
	if p == nil {
		return false
	}
	i, found := p.find(id)
	if found {
		p.entries, p.used = slices.Delete(p.entries, i, i+1), p.used&^(1<<(id%PageSize))
		if s.count--; p.used == 0 {
			delete(s.pages, p.number)
		}
	}
	return found
}

// All yields the entries in no order. They may not be changed meanwhile.
func (s *IDs[T]) All() iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, p := range s.pages {
			for _, entry := range p.entries {
				if !yield(entry) {
					return
				}
			}
		}
	}
}
