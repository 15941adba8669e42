package raw

import (
	"bytes"
	"unicode"
	"unicode/utf8"
)

// Kind says what a payload of any shape turned out to be.
type Kind int

// The kinds of payload.
const (
	// Opaque is bytes that are none of the others.
	Opaque Kind = iota
	// JSONValue has passed CheckJSON, and CBORValue has passed CheckCBOR.
	JSONValue
	CBORValue
	// PlainText is UTF-8 that a person could read, and is no JSON.
	PlainText
)

// Payload is a payload without its byte-order mark, and without the NULs and white space at its end.
type Payload struct {
	Kind Kind
	Data []byte
	// Flaw says why what begins like a JSON or CBOR map or array is none.
	Flaw error
}

// padding is what firmware leaves behind a payload: the end of a C string, or of a line.
const padding = "\x00 \t\r\n"

// Classify reads a payload that may be anything. Text comes before CBOR, because many short texts, such as
// 5 and a1, are CBOR items too. No CBOR map or array is UTF-8, so none is taken for text.
func Classify(body []byte) Payload {
	var flaw error
	if data, isJSON := Sniff(body); isJSON {
		data = bytes.TrimRight(data, padding)
		flaw = CheckJSON(data)
		if flaw == nil {
			return Payload{Kind: JSONValue, Data: data}
		}
	}
	text := bytes.TrimRight(bytes.TrimPrefix(body, []byte(utf8Mark)), padding)
	switch {
	case !isText(text):
		return classifyBinary(body, flaw)
	case flaw == nil && isJSONScalar(text):
		return Payload{Kind: JSONValue, Data: text}
	}
	return Payload{Kind: PlainText, Data: text, Flaw: flaw}
}

func isText(data []byte) bool {
	return utf8.Valid(data) && !bytes.ContainsFunc(data, func(r rune) bool {
		return unicode.IsControl(r) && r != '\t' && r != '\n' && r != '\r'
	})
}

func classifyBinary(body []byte, jsonFlaw error) Payload {
	data := bytes.TrimPrefix(body, []byte(utf8Mark))
	if jsonFlaw != nil {
		return Payload{Flaw: jsonFlaw}
	}
	end, err := skipItem(data, 0, 0)
	cursor := CBOR(data)
	major := cursor.Peek().Major
	isContainer := major == Map || major == Array
	if err == nil && end < len(data) {
		// A scalar may have no padding, or most little-endian integers would pass for CBOR.
		if !isContainer || len(bytes.TrimRight(data[end:], padding)) > 0 {
			err = &SyntaxError{end, "more data follows the end"}
		}
	}
	switch {
	case err != nil && isContainer:
		return Payload{Flaw: err}
	case err != nil || major == Bytes:
		return Payload{}
	case major == Text && !utf8.Valid(cursor.Content(cursor.Head())):
		return Payload{} // text in another character set can pass for CBOR
	}
	return Payload{Kind: CBORValue, Data: data[:end]}
}

// IsMap reports whether the payload is a JSON object or a CBOR map.
func (p Payload) IsMap() bool {
	switch p.Kind {
	case JSONValue:
		return (*JSON)(&p.Data).Peek() == '{'
	case CBORValue:
		return (*CBOR)(&p.Data).Peek().Major == Map
	default:
		return false
	}
}
