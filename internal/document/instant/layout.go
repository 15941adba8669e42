package instant

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Layout is a way to write a time, in strftime's spelling. The zero value is none.
type Layout struct {
	pattern string
	parts   []layoutPart
	// isNumeric is set if its times have only digits.
	isNumeric bool
}

// layoutPart is a field, such as 'Y' for %Y, or else some fixed text.
type layoutPart struct {
	field byte
	text  string
	// touches means that another field stands right beside it, so that only its width can end it.
	touches bool
}

const (
	numericFields = "YymdHIMSf"
	namedFields   = "bapz"
)

var (
	// layoutToken is a field with any flag for its padding, or the text between two fields.
	layoutToken = regexp.MustCompile(`(?s)%[-_0:]?.?|[^%]+`)
	// synonyms are the fields that are read like others.
	synonyms = map[string]string{
		"F": "%Y-%m-%d", "D": "%m/%d/%y", "T": "%H:%M:%S", "R": "%H:%M", "e": "%d", "k": "%H", "l": "%I",
		"B": "%b", "h": "%b", "A": "%a", "P": "%p", "L": "%f", "N": "%f", "n": " ", "t": " ",
	}
)

const layoutCure = `write it as strftime does, such as "%d/%m/%Y %H:%M:%S"`

// NewLayout also refuses a pattern that would lose a part of the time.
func NewLayout(pattern string) (Layout, error) {
	l := Layout{pattern: pattern, isNumeric: true}
	if err := l.add(pattern); err != nil {
		return Layout{}, err
	}
	var fields []byte
	for i, part := range l.parts {
		l.isNumeric = l.isNumeric && part.field != 0 && strings.IndexByte(numericFields, part.field) >= 0
		if part.field == 0 {
			continue
		}
		fields = append(fields, part.field)
		if i > 0 && l.parts[i-1].field != 0 {
			l.parts[i-1].touches, l.parts[i].touches = true, true
		}
	}
	return l, checkFields(string(fields))
}

func (l *Layout) add(pattern string) error {
	for _, token := range layoutToken.FindAllString(pattern, -1) {
		field := strings.TrimLeft(token[1:], "-_0:")
		switch synonym, isSynonym := synonyms[field]; {
		case token[0] != '%':
			l.parts = append(l.parts, layoutPart{text: token})
		case field == "%":
			l.parts = append(l.parts, layoutPart{text: field})
		case isSynonym:
			_ = l.add(synonym) // it has only known fields
		case field == "s":
			return errors.New("a count of seconds needs no layout; remove this key")
		case field == "Z":
			return errors.New("a zone's abbreviation can mean several offsets; write the device's own letters in its place, and set zone")
		case len(field) == 1 && strings.Contains(numericFields+namedFields, field):
			l.parts = append(l.parts, layoutPart{field: field[0]})
		default:
			return fmt.Errorf("%q is no field that can be read; %s", token, layoutCure)
		}
	}
	return nil
}

func checkFields(fields string) error {
	has := func(oneOf string) bool { return strings.ContainsAny(fields, oneOf) }
	switch {
	case fields == "":
		return errors.New("it has no % field; " + layoutCure)
	case !has("Yy") || !has("mb") || !has("d"):
		return errors.New("it lacks the year, the month or the day, which are %Y, %m and %d; %M is the minute")
	case has("I") && !has("p"):
		return errors.New("it cannot tell the morning from the afternoon; write %H for the hour, or add %p")
	case has("S") && !has("M"):
		return errors.New("it has seconds and no minutes; %M is the minute, and %m the month")
	}
	for _, field := range fields {
		if strings.Count(fields, string(field)) > 1 {
			return fmt.Errorf("it has %%%c twice; %%M is the minute, and %%m the month", field)
		}
	}
	return nil
}

func (l Layout) mismatch() error {
	return fmt.Errorf("does not fit the layout %.64q; correct the read rule's layout", l.pattern)
}
