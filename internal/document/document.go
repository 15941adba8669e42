// Package document converts a message's body, a CBOR map or a JSON object after gunzip, into the
// forms that people and databases read. docs/messages.md has the table of conversions.
package document

import (
	"errors"
	"fmt"

	"github.com/holdfast-mqtt/holdfast/internal/document/raw"
)

// MaxSize bounds a converted body, which can be many times the size of its source. It is half
// of a MongoDB document, and leaves room for the payload beside it.
const MaxSize = 8 << 20

var (
	// ErrTooLarge is the only error for a body that envelope.Read has given a format.
	ErrTooLarge = errors.New("the decoded payload is over 8 MiB; decode it when reading, or split it into several messages")

	errNotMap = errors.New("the payload is neither a CBOR map nor a JSON object")
)

// Builder is given a body's parts in order. Text is valid UTF-8. No slice is its to keep.
type Builder interface {
	BeginMap()
	BeginArray()
	// End closes the innermost map or array.
	End()
	// Key comes before each value of a map. It has no NUL, and is unique in that map.
	Key(name []byte)

	Null()
	Bool(value bool)
	Int(value int64)
	Float(value float64)
	// Number is a number as a JSON body spells it.
	Number(literal []byte)
	// Decimal is an exact number that need not fit Int or Float, in JSON's notation.
	Decimal(literal string)
	Text(value []byte)
	Bytes(value []byte)
	UUID(value [16]byte)
	Time(nanos int64)

	// Len is the size of the result so far.
	Len() int
}

// Walk checks a body and hands it to a builder. After an error the builder's result is of no use.
func Walk(body []byte, to Builder) error {
	if len(body) > raw.MaxSize {
		return ErrTooLarge
	}
	data, isJSON := raw.Sniff(body)
	w := walker{to: to}
	if isJSON {
		if err := raw.CheckJSON(data); err != nil {
			return fmt.Errorf("the payload cannot be read as JSON: %w", err)
		}
		cursor := raw.JSON(data)
		if cursor.Peek() != '{' {
			return errNotMap
		}
		w.json(&cursor)
	} else {
		cursor := raw.CBOR(data)
		if cursor.Peek().Major != raw.Map {
			return errNotMap
		}
		if err := raw.CheckCBOR(data); err != nil {
			return fmt.Errorf("the payload cannot be read as CBOR: %w", err)
		}
		w.cbor(&cursor)
	}
	if w.full() {
		return ErrTooLarge
	}
	return nil
}

type walker struct {
	to Builder
	// inBrokenTag is set inside a time or a decimal that could not be read. Trying again at
	// each level below would scan the same bytes once a level.
	inBrokenTag bool
}

// full stays true once it is, so every level of a walk stops where it stands.
func (w walker) full() bool { return w.to.Len() > MaxSize }
