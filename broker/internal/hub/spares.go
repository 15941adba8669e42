package hub

import "slices"

const (
	smallSpareBytes, maxSmallSpares = 64 << 10, 1024
	largeSpareBytes, maxLargeSpares = ingestPacedBytes * 3 / 2, 4
)

// spares are output buffers that no connection uses. The large ones are kept apart for the few
// connections that fill them, which would otherwise grow a new one in each round.
type spares struct{ small, large [][]byte }

// take returns an empty buffer, or nil.
func (s *spares) take(large bool) (buffer []byte) {
	from := &s.small
	if large && len(s.large) > 0 {
		from = &s.large
	}
	if last := len(*from) - 1; last >= 0 {
		buffer = (*from)[last]
		*from = slices.Delete(*from, last, last+1)
	}
	return buffer
}

func (s *spares) put(buffer []byte) {
	switch size := cap(buffer); {
	case size > 0 && size <= smallSpareBytes && len(s.small) < maxSmallSpares:
		s.small = append(s.small, buffer[:0])
	case size > smallSpareBytes && size <= largeSpareBytes && len(s.large) < maxLargeSpares:
		s.large = append(s.large, buffer[:0])
	}
}
