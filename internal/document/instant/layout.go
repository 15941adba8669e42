package instant

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ncruces/go-strftime"
)

// longestTime keeps a sender's megabytes away from the parser, whose errors quote their input.
const longestTime = 256

// Layout is a way to write a time, in strftime's spelling. The zero value is none.
type Layout struct {
	pattern string
	// hasOffset is set if the times say how far they are from UTC, and isNumeric if they have only digits.
	hasOffset, isNumeric bool
}

// NewLayout checks a pattern by reading back a time that it has written.
func NewLayout(pattern string) (Layout, error) {
	const cure = `write it as strftime does, such as "%d/%m/%Y %H:%M:%S"`
	specifiers := strings.ReplaceAll(pattern, "%%", "")
	switch {
	case !strings.Contains(specifiers, "%"):
		return Layout{}, errors.New("it has no % field; " + cure)
	case strings.Contains(specifiers, "%s"):
		return Layout{}, errors.New("a count of seconds needs no layout; remove this key")
	case strings.Contains(specifiers, "%Z") || strings.Contains(specifiers, "%+"):
		return Layout{}, errors.New("a zone's abbreviation can mean several offsets; write the device's own letters in its place, and set zone")
	}
	sample := time.Date(2026, time.November, 23, 15, 47, 38, 0, time.FixedZone("", 2*60*60))
	written := strftime.Format(pattern, sample)
	read, err := strftime.Parse(pattern, written)
	switch {
	case err != nil:
		return Layout{}, fmt.Errorf("%s; %s", strings.TrimPrefix(err.Error(), "strftime: "), cure)
	case read.Format(time.DateOnly) != sample.Format(time.DateOnly):
		return Layout{}, errors.New("it lacks the year, the month or the day, which are %Y, %m and %d; %M is the minute")
	case read.Hour() != sample.Hour() && read.Hour() != 0:
		return Layout{}, errors.New("it cannot tell the morning from the afternoon; write %H for the hour, or add %p")
	case read.Minute() != sample.Minute() && read.Second() != 0:
		return Layout{}, errors.New("it has seconds and no minutes; %M is the minute, and %m the month")
	}
	_, offset := read.Zone()
	_, isNumeric := parseNumber(written)
	return Layout{pattern: pattern, hasOffset: offset != 0, isNumeric: isNumeric}, nil
}

func (l Layout) parse(text string) (_ clockReading, fits bool) {
	if len(text) > longestTime {
		return clockReading{}, false
	}
	at, err := strftime.Parse(l.pattern, text)
	return clockReading{seconds: at.Unix(), nanos: int64(at.Nanosecond()), hasOffset: l.hasOffset}, err == nil
}

func (l Layout) mismatch() error {
	return fmt.Errorf("does not fit the layout %.64q; correct the read rule's layout", l.pattern)
}
