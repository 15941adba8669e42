// Package filter holds the rules of MQTT topic names and filters that the configuration and the
// broker share.
package filter

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// MaxLevels bounds the depth of a topic or filter, and with it the cost of a match.
const MaxLevels = 64

// CheckTopic says why a message cannot be published to topic.
func CheckTopic(topic string) error {
	if strings.ContainsAny(topic, "+#") {
		return errors.New("a topic cannot contain the wildcards + and #") // [MQTT-3.3.2-2]
	}
	return checkText(topic)
}

// Check says why filter is no topic filter.
func Check(filter string) error {
	if err := checkText(filter); err != nil {
		return err
	}
	for rest, more := filter, true; more; {
		var level string
		level, rest, more = strings.Cut(rest, "/")
		switch {
		case level == "#" && more:
			return errors.New("# must be the last level") // [MQTT-4.7.1-1]
		case len(level) > 1 && strings.ContainsAny(level, "+#"):
			return errors.New("+ and # must each be a whole level") // [MQTT-4.7.1-2]
		}
	}
	return nil
}

func checkText(text string) error {
	switch {
	case text == "":
		return errors.New("it is empty") // [MQTT-4.7.3-1]
	case len(text) > 65535:
		return errors.New("it is longer than 65535 bytes")
	case strings.IndexByte(text, 0) >= 0 || !utf8.ValidString(text):
		return errors.New("it is not UTF-8 text without NUL")
	case strings.Count(text, "/") >= MaxLevels:
		return fmt.Errorf("it has more than %d levels", MaxLevels)
	}
	return nil
}

// Match reports whether filter selects topic.
func Match(filter, topic string) bool { return Covers(filter, topic) }

// Covers reports whether outer selects every topic that inner does.
func Covers(outer, inner string) bool {
	if hidesSystem(outer, inner) {
		return false
	}
	if inner == "#" {
		inner = "+/#" // the same topics, since none has zero levels
	}
	for {
		o, outerRest, outerMore := strings.Cut(outer, "/")
		i, innerRest, innerMore := strings.Cut(inner, "/")
		switch {
		case o == "#":
			return true
		case i == "#", o != "+" && o != i:
			return false
		case !innerMore:
			return !outerMore || outerRest == "#"
		case !outerMore:
			return false
		}
		outer, inner = outerRest, innerRest
	}
}

// Overlap reports whether some topic is selected by both filters.
func Overlap(a, b string) bool {
	if hidesSystem(a, b) || hidesSystem(b, a) {
		return false
	}
	for {
		x, aRest, aMore := strings.Cut(a, "/")
		y, bRest, bMore := strings.Cut(b, "/")
		switch {
		case x == "#" || y == "#":
			return true
		case x != "+" && y != "+" && x != y:
			return false
		case !aMore:
			return !bMore || bRest == "#"
		case !bMore:
			return aRest == "#"
		}
		a, b = aRest, bRest
	}
}

// hidesSystem applies [MQTT-4.7.2-1]: a leading wildcard does not reach topics that start with $.
func hidesSystem(filter, other string) bool {
	return strings.HasPrefix(other, "$") && filter != "" && (filter[0] == '+' || filter[0] == '#')
}

// Intersect returns the filter of the topics that two overlapping filters both select.
func Intersect(a, b string) string {
	x, y := strings.Split(a, "/"), strings.Split(b, "/")
	var both []string
	for i := range max(len(x), len(y)) {
		switch {
		case i < len(x) && x[i] == "#":
			return strings.Join(append(both, y[i:]...), "/")
		case i < len(y) && y[i] == "#":
			return strings.Join(append(both, x[i:]...), "/")
		case x[i] == "+":
			both = append(both, y[i])
		default:
			both = append(both, x[i])
		}
	}
	return strings.Join(both, "/")
}
