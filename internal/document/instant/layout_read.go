package instant

import (
	"slices"
	"strings"
	"time"
)

var (
	monthNames = []string{"January", "February", "March", "April", "May", "June", "July", "August", "September", "October", "November", "December"}
	dayNames   = []string{"Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"}
	halfNames  = []string{"AM", "PM"}
)

// layoutReader gathers the fields of one time.
type layoutReader struct {
	scanner
	year, month, day int
	clock            hms
	nanos            int
	// half is 1 before noon and 2 after it, or 0 if the time does not say.
	half      int
	offset    int64
	hasOffset bool
}

func (l Layout) parse(text string) (_ clockReading, fits bool) {
	r := layoutReader{scanner: scanner{rest: text}}
	for i := 0; i < len(l.parts) && !r.failed; i++ {
		if part := l.parts[i]; part.field == 0 {
			r.fixedText(part.text)
		} else {
			r.readField(part)
		}
	}
	if r.half != 0 && r.clock[0] <= 12 {
		r.clock[0] = r.clock[0]%12 + 12*(r.half-1)
	}
	date := time.Date(r.year, time.Month(r.month), r.day, 0, 0, 0, 0, time.UTC)
	exists := int(date.Month()) == r.month && date.Day() == r.day && r.clock.within(60)
	// Before its clock is set, firmware may write zeros for the date.
	isUnset := r.year == 0 || r.month == 0 && r.day == 0 && r.year == 2000
	if isUnset {
		date = time.Time{}
	}
	reading := clockReading{seconds: date.Unix() + r.clock.seconds() - r.offset, nanos: int64(r.nanos), hasOffset: r.hasOffset}
	return reading, !r.failed && r.rest == "" && (exists || isUnset)
}

// fixedText lets a space stand for several, as before a padded day.
func (r *layoutReader) fixedText(text string) {
	for i := range len(text) {
		if text[i] == ' ' {
			r.rest = strings.TrimLeft(r.rest, " \t")
		} else {
			r.expect(text[i : i+1])
		}
	}
}

func (r *layoutReader) readField(part layoutPart) {
	switch part.field {
	case 'Y':
		r.year = r.field(4)
	case 'y':
		r.year = 1969 + (r.field(2)+31)%100 // from 1969 to 2068, as in POSIX
	case 'm':
		r.month = r.twoDigits(part)
	case 'b':
		r.month = r.name(monthNames)
	case 'd':
		r.day = r.twoDigits(part)
	case 'a':
		r.name(dayNames)
	case 'H', 'I':
		r.clock[0] = r.twoDigits(part)
	case 'p':
		r.half = r.name(halfNames)
	case 'M':
		r.clock[1] = r.twoDigits(part)
	case 'S':
		r.clock[2] = r.twoDigits(part)
	case 'f':
		r.nanos = r.fraction()
	case 'z':
		r.readOffset()
	}
}

// twoDigits takes one digit too, where something else ends the field.
func (r *layoutReader) twoDigits(part layoutPart) int {
	n := r.field(1)
	if r.atDigit() || part.touches && (r.rest == "" || r.rest[0] < 'A') {
		n = n*10 + r.field(1)
	}
	return n
}

// name consumes one of the English names, whole or as its first three letters, and returns its number from 1.
func (r *layoutReader) name(names []string) int {
	for _, longest := range []int{len("September"), 3} {
		number := 1 + slices.IndexFunc(names, func(name string) bool {
			name = name[:min(len(name), longest)]
			if len(r.rest) < len(name) || !strings.EqualFold(r.rest[:len(name)], name) {
				return false
			}
			r.rest = r.rest[len(name):]
			return true
		})
		if number > 0 {
			return number
		}
	}
	r.failed = true
	return 0
}

func (r *layoutReader) readOffset() {
	r.hasOffset = true
	sign := r.accept("+-")
	if sign == 0 {
		r.expect("Zz")
		return
	}
	offset := hms{r.field(2)}
	if r.accept(":") != 0 || r.atDigit() {
		offset[1] = r.field(2)
	}
	r.failed = r.failed || !offset.within(0)
	r.offset = offset.seconds()
	if sign == '-' {
		r.offset = -r.offset
	}
}
