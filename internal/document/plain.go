package document

import (
	"errors"
	"slices"

	"github.com/holdfast-mqtt/holdfast/internal/document/raw"
)

const valueKey = "value"

// ErrOpaque is for bytes that have no body.
var ErrOpaque = errors.New("the payload is neither JSON, CBOR nor text")

// AsMap returns any payload in a form that Walk takes. A map stays as it is, and another value goes into
// one, under the key "value".
func AsMap(body []byte) ([]byte, error) {
	p := raw.Classify(body)
	switch {
	case p.Kind == raw.Opaque:
		return nil, ErrOpaque
	case errors.Is(p.Flaw, raw.ErrTooDeep):
		return nil, errors.New("the payload cannot be decoded: " + p.Flaw.Error())
	case p.IsMap():
		return p.Data, nil
	case p.Kind == raw.JSONValue:
		return slices.Concat([]byte(`{"`+valueKey+`":`), p.Data, []byte("}")), nil
	}
	wrapped := appendText(raw.AppendHead(nil, raw.Map, 1), []byte(valueKey))
	if p.Kind == raw.PlainText {
		return appendText(wrapped, p.Data), nil
	}
	return append(wrapped, p.Data...), nil
}
