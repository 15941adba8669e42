package instant

import (
	"math"
	"strconv"
	"strings"
)

// number is digits × 10^exponent. It stays in decimal, so that no digit is lost to a float
// and no exponent makes work.
type number struct {
	negative  bool
	digits    string // without leading zeros
	exponent  int64
	isInteger bool // written with neither point nor exponent
}

func parseNumber(text string) (n number, ok bool) {
	s := scanner{rest: text}
	n.negative = s.accept("+-") == '-'
	n.digits = s.digits()
	n.isInteger = s.rest == ""
	if s.accept(".") != 0 {
		fraction := s.digits()
		n.digits += fraction
		n.exponent = -int64(len(fraction))
	}
	if n.digits == "" {
		return number{}, false
	}
	if s.accept("eE") != 0 {
		sign, digits := s.accept("+-"), s.digits()
		if digits == "" {
			return number{}, false
		}
		// On overflow this gives the largest value, which is as far out of range.
		exponent, _ := strconv.ParseInt(digits, 10, 32)
		if sign == '-' {
			exponent = -exponent
		}
		n.exponent += exponent
	}
	n.digits = strings.TrimLeft(n.digits, "0")
	return n, s.rest == ""
}

func (n number) inGuessedUnit() (int64, error) {
	if n.digits == "" {
		return 0, nil
	}
	magnitude, err := strconv.ParseUint(n.digits, 10, 64)
	if err != nil {
		return 0, errRange
	}
	return guessUnit(n.negative, magnitude)
}

// guessUnit goes by magnitude, so that a time before 1970 has the unit of its mirror image.
func guessUnit(negative bool, magnitude uint64) (int64, error) {
	switch {
	case magnitude < 1e11:
		return multiply(negative, magnitude, 1e9)
	case magnitude < 1e14:
		return multiply(negative, magnitude, 1e6)
	case magnitude < 1e17:
		return multiply(negative, magnitude, 1e3)
	default:
		return multiply(negative, magnitude, 1)
	}
}

// scaled takes n as seconds and rounds it to so many places, the last of which is worth unit nanoseconds.
func (n number) scaled(places int64, unit uint64) (int64, error) {
	const mostDigits = 19 // of an int64
	kept := int64(len(n.digits)) + n.exponent + places
	if n.digits == "" || kept < 0 {
		return 0, nil
	}
	if kept > mostDigits {
		return 0, errRange
	}
	var magnitude uint64
	for i := range int(kept) {
		magnitude *= 10
		if i < len(n.digits) {
			magnitude += uint64(n.digits[i] - '0')
		}
	}
	if int(kept) < len(n.digits) && n.digits[kept] >= '5' {
		magnitude++
	}
	return multiply(n.negative, magnitude, unit)
}

func multiply(negative bool, magnitude, unit uint64) (int64, error) {
	switch {
	case negative && magnitude <= 1<<63/unit:
		return int64(-(magnitude * unit)), nil
	case magnitude <= math.MaxInt64/unit:
		return int64(magnitude * unit), nil
	default:
		return 0, errRange
	}
}

// fromFloat rounds to the microsecond: near the present, a float64's further digits are noise.
func fromFloat(seconds float64) (int64, error) {
	if math.IsNaN(seconds) || math.IsInf(seconds, 0) {
		return 0, errNotFinite
	}
	whole, fraction := math.Modf(math.Abs(seconds))
	if whole > 1e10 {
		return 0, errRange
	}
	return multiply(seconds < 0, uint64(whole)*1e6+uint64(math.Round(fraction*1e6)), 1000)
}
