// Package fields takes a stored payload apart into named values, for the columns of an export and the lines of a chart.
// It reads the payload itself, so it does not matter whether the route has decode.
package fields

import (
	"fmt"
	"iter"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/document"
	"github.com/holdfast-mqtt/holdfast/internal/document/raw"
)

// A map or an array beyond one of these bounds is not taken apart, and is one field of the kind Nested.
const (
	// MaxNameBytes bounds a field's name.
	MaxNameBytes = 256
	maxElements  = 16
	maxFields    = 1000
)

// Kind says how to read a field's Value.
type Kind int

// The kinds of value.
const (
	Null Kind = iota
	// Bool is true or false, and Number is in JSON's notation, with all its digits.
	Bool
	Number
	// Text is also what bytes, UUIDs and times become.
	Text
	// Nested is a map or an array, as JSON.
	Nested
)

// Field is one value of a payload.
type Field struct {
	// Name is a JSON Pointer, as in a read rule. It is empty for a whole payload that was not taken apart.
	Name  string
	Kind  Kind
	Value string
}

// Body returns a payload as a JSON object. One that is no map is the object's member "value".
func Body(payload []byte) ([]byte, error) {
	body, err := envelope.Unpack(payload)
	if err == nil {
		body, err = document.AsMap(body)
	}
	if err != nil {
		return nil, err
	}
	return document.ToJSON(body)
}

// Of returns the fields of a payload's Body, in their order.
func Of(payload []byte) ([]Field, error) {
	body, err := Body(payload)
	if err != nil {
		return nil, err
	}
	if string(body) == "{}" {
		return nil, nil
	}
	return appendValue(nil, "", body), nil
}

func appendValue(found []Field, name string, value raw.JSON) []Field {
	if start := value.Peek(); start == '{' || start == '[' {
		if all, fits := appendMembers(found, name, value); fits {
			return all
		}
	}
	return append(found, fieldOf(name, value))
}

func fieldOf(name string, value raw.JSON) Field {
	switch value.Peek() {
	case '{', '[':
		return Field{name, Nested, string(value)}
	case '"':
		return Field{name, Text, string(value.Text())}
	case 'n':
		return Field{name, Null, ""}
	case 't', 'f':
		return Field{name, Bool, string(value)}
	default:
		return Field{name, Number, string(value)}
	}
}

// Pick returns those of the named fields that a payload has, also where Of would not take it apart.
func Pick(payload []byte, names []string) (found []Field, _ error) {
	body, err := Body(payload)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		value := raw.JSON(body)
		for key := range strings.SplitSeq(name[1:], "/") {
			value = member(value, key)
		}
		if value != nil {
			found = append(found, fieldOf(name, value))
		}
	}
	return found, nil
}

// member returns nil if the value is no map or array, or lacks the key.
func member(container raw.JSON, key string) raw.JSON {
	if container == nil || container.Peek() != '{' && container.Peek() != '[' {
		return nil
	}
	for own, value := range members(container) {
		if own == key {
			return value
		}
	}
	return nil
}

// members gives each value of a map or an array, with its part of a JSON Pointer.
func members(container raw.JSON) iter.Seq2[string, raw.JSON] {
	return func(yield func(string, raw.JSON) bool) {
		isMap := container.Peek() == '{'
		container.Enter()
		for i := 0; container.More(); i++ {
			key := strconv.Itoa(i)
			if isMap {
				key = escaper.Replace(string(container.Text()))
			}
			if !yield(key, container.Item()) {
				return
			}
		}
	}
}

var escaper = strings.NewReplacer("~", "~0", "/", "~1") // RFC 6901

// appendMembers does not fit a map or an array that is empty, or beyond a bound.
func appendMembers(found []Field, name string, container raw.JSON) (_ []Field, fits bool) {
	isArray, count := container.Peek() == '[', 0
	for key, value := range members(container) {
		if len(found) >= maxFields || len(name)+1+len(key) > MaxNameBytes || isArray && count == maxElements {
			return nil, false
		}
		found = appendValue(found, name+"/"+key, value)
		count++
	}
	return found, count > 0
}

var pointerPattern = regexp.MustCompile(`^(/([^~/]|~[01])*)+$`)

// CheckName says why no payload can have a field of this name.
func CheckName(name string) error {
	if len(name) > MaxNameBytes || !utf8.ValidString(name) || !pointerPattern.MatchString(name) {
		return fmt.Errorf("%.40q is no field; name one by a JSON Pointer of %d bytes at most, such as /temperature or /power/0", name, MaxNameBytes)
	}
	return nil
}
