package instant

import (
	"regexp"
	"strings"
	"time"
)

// afterOffset matches what programs add to an offset without changing the instant: Java's and
// Temporal's [Europe/Paris], and the zone name and monotonic reading of Go's Time.String.
var afterOffset = regexp.MustCompile(`^(?:(?:\[[!-Z^-z]+\])+|(?: [A-Za-z]{1,8}| [+-]\d{2,6})?(?: m=[+-]\d+\.\d+)?)$`)

// clockReading is a time since 1970. Unless it has an offset, it is counted as if its clock showed UTC.
type clockReading struct {
	seconds, nanos int64
	hasOffset      bool
}

func fromISO(text string) (int64, error) {
	reading, err := parseISO(text)
	if err != nil {
		return 0, err
	}
	return join(reading.seconds, reading.nanos)
}

// parseISO reads ISO 8601 by hand because the variants multiply: time.Parse would need hundreds of layouts.
func parseISO(text string) (clockReading, error) {
	s := scanner{rest: text}
	year := s.field(4)
	extended := s.accept("-") != 0
	month := s.field(2)
	if extended {
		s.expect("-")
	}
	day := s.field(2)
	s.expect("Tt ")
	clock, fields := s.clock()
	nanos := 0
	if s.accept(".,") != 0 {
		nanos = s.fraction()
		s.failed = s.failed || fields < 3
	}
	if s.failed {
		return clockReading{}, errText
	}
	offset, err := parseZone(s.rest)
	if err != nil {
		return clockReading{}, err
	}
	date := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	endOfDay := clock == hms{24, 0, 0} && nanos == 0
	// Unix time has no leap second: second 60 becomes the next minute's first.
	if int(date.Month()) != month || date.Day() != day || !endOfDay && !clock.within(60) {
		return clockReading{}, errCalendar
	}
	return clockReading{seconds: date.Unix() + clock.seconds() - offset, nanos: int64(nanos), hasOffset: s.rest != ""}, nil
}

// hms is a time of day or an offset.
type hms [3]int

func (c hms) seconds() int64 { return int64(c[0]*3600 + c[1]*60 + c[2]) }

func (c hms) within(lastSecond int) bool { return c[0] < 24 && c[1] < 60 && c[2] <= lastSecond }

// clock consumes hours, then minutes and seconds if they are there, with colons or without.
func (s *scanner) clock() (c hms, fields int) {
	if len(s.rest) > 1 && s.rest[1] == ':' {
		c[0] = s.field(1)
	} else {
		c[0] = s.field(2)
	}
	extended := !s.atDigit()
	for fields = 1; fields < len(c); fields++ {
		if extended && s.accept(":") == 0 || !extended && !s.atDigit() {
			break
		}
		c[fields] = s.field(2)
	}
	return c, fields
}

// fraction consumes the digits after a point, and drops those beyond the nanosecond.
func (s *scanner) fraction() (nanos int) {
	digits := s.digits()
	s.failed = s.failed || digits == ""
	for i := range 9 {
		nanos *= 10
		if i < len(digits) {
			nanos += int(digits[i] - '0')
		}
	}
	return nanos
}

// parseZone returns seconds east of UTC. A zone's name alone is refused: IST is three different offsets.
func parseZone(zone string) (int64, error) {
	const longest = 128 // keeps the pattern away from a sender's megabytes
	s := scanner{rest: strings.TrimPrefix(zone, " ")}
	// Python programs often add a Z to isoformat(), which says UTC twice.
	if s.rest == "" || s.rest == "+00:00Z" || strings.EqualFold(s.rest, "UTC") || strings.EqualFold(s.rest, "GMT") {
		return 0, nil
	}
	var offset hms
	sign := s.accept("+-")
	if sign != 0 {
		offset, _ = s.clock()
	} else {
		s.expect("Zz")
	}
	switch {
	case s.failed || len(s.rest) > longest || s.rest != "" && !afterOffset.MatchString(s.rest):
		return 0, errZone
	case !offset.within(59):
		return 0, errCalendar
	case sign == '-':
		return -offset.seconds(), nil
	default:
		return offset.seconds(), nil
	}
}
