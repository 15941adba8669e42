package instant

import "strings"

// scanner consumes text from the left. A failure sticks, so a grammar is checked once, at its end.
type scanner struct {
	rest   string
	failed bool
}

// accept consumes the next byte if it is one of these, and returns it, or 0.
func (s *scanner) accept(oneOf string) byte {
	if s.rest == "" || strings.IndexByte(oneOf, s.rest[0]) < 0 {
		return 0
	}
	b := s.rest[0]
	s.rest = s.rest[1:]
	return b
}

func (s *scanner) expect(oneOf string) {
	if s.accept(oneOf) == 0 {
		s.failed = true
	}
}

func (s *scanner) atDigit() bool { return s.rest != "" && '0' <= s.rest[0] && s.rest[0] <= '9' }

// digits consumes a run of digits, which may be empty.
func (s *scanner) digits() string {
	start := s.rest
	for s.atDigit() {
		s.rest = s.rest[1:]
	}
	return start[:len(start)-len(s.rest)]
}

// field consumes a number of exactly this many digits.
func (s *scanner) field(width int) (n int) {
	for range width {
		if !s.atDigit() {
			s.failed = true
			return 0
		}
		n = n*10 + int(s.rest[0]-'0')
		s.rest = s.rest[1:]
	}
	return n
}
