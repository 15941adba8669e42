// Package instant reads the many ways of writing a time into nanoseconds since 1970.
package instant

import (
	"errors"
	"math"
	"strings"
)

// Each error completes the sentence "c is ..., which", and gives the cure.
var (
	errRange = errors.New("lies outside the years 1678 to 2261; check the clock and the unit: " +
		"floats and tags 1, 4 and 1001 count seconds, and only a bare integer may count milliseconds or less")
	errNotFinite = errors.New("is not a finite number; check how the sender computes its time")
	errType      = errors.New("is not a time; send date-time text, a number, or CBOR tag 0, 1, 4 or 1001")
	errText      = errors.New("is not an ISO 8601 date and time; write it as 2026-09-21T14:13:20.123Z")
	errCalendar  = errors.New("names a day, time or offset that does not exist; write it as 2026-09-21T14:13:20.123Z, the month before the day")
	errZone      = errors.New("does not end in an offset from UTC; end it with Z, or with an offset such as +02:00")
	errTag       = errors.New("has the wrong content; tag 0 holds text, tag 1 a number, and tag 4 [exponent, mantissa]")
	errExtended  = errors.New("is not an extended time that can be read; send UTC seconds under key 1, " +
		"and at most one fraction of a second under key -3, -6 or -9")
)

const perSecond = 1_000_000_000

// FromText reads an ISO 8601 date and time, or a bare number.
func FromText(text string) (int64, error) {
	text = strings.TrimSpace(text)
	n, ok := parseNumber(text)
	switch {
	case !ok:
		return fromISO(text)
	case n.isInteger:
		return n.inGuessedUnit()
	default:
		return n.scaled(6, 1000)
	}
}

// join adds a fraction, from 0 to a whole second, to seconds.
func join(seconds, nanos int64) (int64, error) {
	if seconds < 0 {
		// Borrowing keeps the product in range whenever the sum is.
		seconds, nanos = seconds+1, nanos-perSecond
	}
	if seconds > math.MaxInt64/perSecond || seconds < math.MinInt64/perSecond {
		return 0, errRange
	}
	whole := seconds * perSecond
	sum := whole + nanos
	if (sum < whole) != (nanos < 0) {
		return 0, errRange
	}
	return sum, nil
}
