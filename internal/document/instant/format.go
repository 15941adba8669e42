package instant

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/document/raw"
)

// ErrTooEarly is for a date so long ago that it has no value, as firmware writes before its clock is set.
var ErrTooEarly = errors.New("lies before the year 1678; check the device's clock")

// Format says how a device writes its times, where the times themselves do not. The zero value reads UTC, and
// goes by a number's size.
type Format struct {
	// Zone is that of a time with no offset.
	Zone *time.Location
	// Unit is what a bare number counts: a second, a millisecond, a microsecond or a nanosecond.
	Unit   time.Duration
	Layout Layout
}

// Text reads a time. Of two that the text can mean, it takes the one nearer to the message's arrival.
func (f *Format) Text(text string, arrival time.Time) (int64, error) {
	text = strings.TrimSpace(text)
	n, isNumber := parseNumber(text)
	if f.Layout.pattern != "" {
		if reading, fits := f.Layout.parse(text); fits {
			return f.place(reading, arrival)
		}
	}
	// Under a layout of digits alone, a number that does not fit is a wrong date, and no count of seconds.
	if isNumber && !f.Layout.isNumeric {
		return f.count(n)
	}
	reading, err := parseISO(text)
	switch {
	case err == nil:
		return f.place(reading, arrival)
	case strings.HasPrefix(text, "0000-"):
		return 0, ErrTooEarly
	case f.Layout.pattern != "":
		return 0, f.Layout.mismatch()
	}
	return 0, err
}

// CBOR is Text for an item. A tag that names its unit keeps it.
func (f *Format) CBOR(item raw.CBOR, arrival time.Time) (int64, error) {
	content, integer := item, item
	h := content.Head()
	if h.IsTag(raw.TagDateTime) && content.Peek().Major == raw.Text {
		h = content.Head()
	}
	if h.Major == raw.Text {
		return f.Text(string(content.Content(h)), arrival)
	}
	if value, ok := h.Float(); ok && !math.IsNaN(value) && !math.IsInf(value, 0) {
		return f.Text(strconv.FormatFloat(value, 'e', -1, 64), arrival)
	}
	if decimal, ok := integer.Integer(); ok {
		return f.Text(decimal, arrival)
	}
	return FromCBOR(item)
}

// count reads a number of units since 1970.
func (f *Format) count(n number) (int64, error) {
	unit := f.Unit
	if unit == 0 {
		unit = n.likelyUnit()
	}
	for ; unit < time.Second; unit *= 1000 {
		n.exponent -= 3
	}
	if n.isInteger {
		return n.scaled(9, 1)
	}
	return n.scaled(6, 1000)
}

// likelyUnit draws the lines where guessUnit does, for a number with a fraction too.
func (n number) likelyUnit() time.Duration {
	switch wholeDigits := int64(len(n.digits)) + n.exponent; {
	case wholeDigits <= 11:
		return time.Second
	case wholeDigits <= 14:
		return time.Millisecond
	case wholeDigits <= 17:
		return time.Microsecond
	default:
		return time.Nanosecond
	}
}

func (f *Format) place(reading clockReading, arrival time.Time) (int64, error) {
	seconds := reading.seconds
	if !reading.hasOffset && f.Zone != nil {
		seconds = fromWallClock(seconds, f.Zone, arrival)
	}
	nanos, err := join(seconds, reading.nanos)
	if err != nil && seconds < 0 {
		return 0, ErrTooEarly
	}
	return nanos, err
}

// fromWallClock turns what a zone's clocks show into seconds since 1970. time.Date would do that too, but
// does not say which of two times it takes when the clocks go back.
func fromWallClock(wall int64, zone *time.Location, arrival time.Time) int64 {
	const day = 24 * 60 * 60
	offsetAt := func(seconds int64) int64 {
		_, offset := time.Unix(seconds, 0).In(zone).Zone()
		return int64(offset)
	}
	before, after := offsetAt(wall-day), offsetAt(wall+day)
	byOld, byNew := wall-before, wall-after
	switch {
	// A time in a skipped hour comes from a clock that has not been put forward yet.
	case before == after || offsetAt(byNew) != after:
		return byOld
	case offsetAt(byOld) != before:
		return byNew
	case arrival.Sub(time.Unix(byNew, 0)).Abs() < arrival.Sub(time.Unix(byOld, 0)).Abs():
		return byNew
	}
	return byOld
}
