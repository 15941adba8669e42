// Package raw checks CBOR and JSON and walks them in place, building nothing. The libraries
// have no way to pick two fields from a map without decoding, and judging, the other keys.
package raw

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"unicode/utf16"
)

const (
	// MaxSize is the largest body, in bytes.
	MaxSize = 4 << 20
	// MaxDepth counts arrays, maps, and tags directly inside a tag. The outermost map is level 1.
	MaxDepth = 64
)

const utf8Mark = "\xef\xbb\xbf"

// ErrTooDeep reports more than MaxDepth levels.
var ErrTooDeep = errors.New("it is nested more than 64 levels deep")

// SyntaxError says where data stops being well formed.
type SyntaxError struct {
	Offset int
	Cause  string
}

func (e *SyntaxError) Error() string { return fmt.Sprintf("%s at byte %d", e.Cause, e.Offset) }

// Sniff removes a byte-order mark, turns UTF-16 into UTF-8, and reports whether what is left
// opens a JSON object or array. No CBOR map begins like any of these.
func Sniff(body []byte) (data []byte, isJSON bool) {
	switch {
	case bytes.HasPrefix(body, []byte(utf8Mark)):
		data = body[len(utf8Mark):]
	case bytes.HasPrefix(body, []byte("\xff\xfe")) && len(body)%2 == 0:
		data = fromUTF16(body[2:], binary.LittleEndian)
	case bytes.HasPrefix(body, []byte("\xfe\xff")) && len(body)%2 == 0:
		data = fromUTF16(body[2:], binary.BigEndian)
	default:
		data = body
	}
	for _, b := range data {
		if !IsJSONSpace(b) {
			return data, b == '{' || b == '['
		}
	}
	return data, false
}

// fromUTF16 replaces each lone surrogate by one U+FFFD, and stored documents depend on that.
// The decoder of golang.org/x/text replaces two low surrogates in a row by a single one.
func fromUTF16(text []byte, order binary.ByteOrder) []byte {
	units := make([]uint16, len(text)/2)
	for i := range units {
		units[i] = order.Uint16(text[2*i:])
	}
	return []byte(string(utf16.Decode(units)))
}
