package raw

import (
	"bytes"
	"encoding/json"
	"errors"
)

// CheckJSON returns nil for exactly one JSON value, else ErrTooDeep or a *SyntaxError.
func CheckJSON(data []byte) error {
	if _, deepest := skipNested(data); deepest > MaxDepth {
		return ErrTooDeep
	}
	if json.Valid(data) {
		return nil
	}
	err := json.Unmarshal(data, new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return &SyntaxError{max(int(syntax.Offset)-1, 0), syntax.Error()}
	}
	return err
}

// IsJSONSpace reports the four bytes that may stand between JSON tokens.
func IsJSONSpace(b byte) bool { return b == ' ' || b == '\n' || b == '\r' || b == '\t' }

// JSON is a cursor in data that has passed CheckJSON.
type JSON []byte

// Peek returns the first byte of the next key, value or closing bracket.
func (j *JSON) Peek() byte {
	for isSeparator((*j)[0]) {
		*j = (*j)[1:]
	}
	return (*j)[0]
}

// Enter consumes the opening bracket of an array or object.
func (j *JSON) Enter() {
	j.Peek()
	*j = (*j)[1:]
}

// More reports whether the array or object has another element or pair. If not, it leaves it.
func (j *JSON) More() bool {
	if !isCloser(j.Peek()) {
		return true
	}
	*j = (*j)[1:]
	return false
}

// Item consumes the next key or value whole, and returns a cursor on it alone.
func (j *JSON) Item() JSON {
	var end int
	switch j.Peek() {
	case '"':
		end = skipQuoted(*j, 0)
	case '{', '[':
		end, _ = skipNested(*j)
	default:
		for end < len(*j) && !isSeparator((*j)[end]) && !isCloser((*j)[end]) {
			end++
		}
	}
	item := (*j)[:end]
	*j = (*j)[end:]
	return item
}

// Text consumes a string and returns its content, which may alias the data or be invalid UTF-8.
func (j *JSON) Text() []byte {
	quoted := j.Item()
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	var text string
	_ = json.Unmarshal(quoted, &text) // checked data cannot fail
	return []byte(text)
}

func isSeparator(b byte) bool { return IsJSONSpace(b) || b == ',' || b == ':' }

func isCloser(b byte) bool { return b == '}' || b == ']' }

// skipNested finds the end of the first array or object, and how deep it goes. It accepts
// unchecked data, and stops early beyond MaxDepth.
func skipNested(data []byte) (end, deepest int) {
	depth := 0
	for end < len(data) && deepest <= MaxDepth {
		switch data[end] {
		case '"':
			end = skipQuoted(data, end)
			continue
		case '{', '[':
			depth++
			deepest = max(deepest, depth)
		case '}', ']':
			depth--
			if depth <= 0 {
				return end + 1, deepest
			}
		}
		end++
	}
	return end, deepest
}

func skipQuoted(data []byte, start int) int {
	for at := start + 1; at < len(data); at++ {
		switch data[at] {
		case '\\':
			at++
		case '"':
			return at + 1
		}
	}
	return len(data)
}

// IsJSONInteger reports whether a JSON number has neither a fraction nor an exponent.
func IsJSONInteger(literal []byte) bool { return !bytes.ContainsAny(literal, ".eE") }

// isJSONScalar is for data that opens no object or array.
func isJSONScalar(data []byte) bool { return json.Valid(data) }
