package document

import (
	"encoding/base64"
	"encoding/json"
	"math"
	"strconv"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/google/uuid"
)

// ToJSON returns a body as one line of JSON, with its keys in their order. What a terminal would
// not print is escaped.
func ToJSON(body []byte) (json.RawMessage, error) {
	b := jsonBuilder{out: make([]byte, 0, min(2*len(body), MaxSize))}
	if err := Walk(body, &b); err != nil {
		return nil, err
	}
	return b.out, nil
}

type jsonBuilder struct {
	out     []byte
	closers []byte
}

// next returns the output, with a comma if the coming key or value needs one.
func (b *jsonBuilder) next() []byte {
	if len(b.out) == 0 {
		return b.out
	}
	switch b.out[len(b.out)-1] {
	case '{', '[', ':':
		return b.out
	default:
		return append(b.out, ',')
	}
}

func (b *jsonBuilder) BeginMap()   { b.out, b.closers = append(b.next(), '{'), append(b.closers, '}') }
func (b *jsonBuilder) BeginArray() { b.out, b.closers = append(b.next(), '['), append(b.closers, ']') }

func (b *jsonBuilder) End() {
	last := len(b.closers) - 1
	b.out, b.closers = append(b.out, b.closers[last]), b.closers[:last]
}

func (b *jsonBuilder) Key(name []byte)        { b.out = append(appendQuoted(b.next(), name), ':') }
func (b *jsonBuilder) Null()                  { b.out = append(b.next(), "null"...) }
func (b *jsonBuilder) Bool(value bool)        { b.out = strconv.AppendBool(b.next(), value) }
func (b *jsonBuilder) Int(value int64)        { b.out = strconv.AppendInt(b.next(), value, 10) }
func (b *jsonBuilder) Number(literal []byte)  { b.out = append(b.next(), literal...) }
func (b *jsonBuilder) Decimal(literal string) { b.out = append(b.next(), literal...) }
func (b *jsonBuilder) Text(value []byte)      { b.out = appendQuoted(b.next(), value) }
func (b *jsonBuilder) UUID(value [16]byte)    { b.Text([]byte(uuid.UUID(value).String())) }
func (b *jsonBuilder) Len() int               { return len(b.out) }

func (b *jsonBuilder) Float(value float64) {
	switch size := math.Abs(value); {
	case math.IsNaN(value):
		b.Text([]byte("NaN"))
	case math.IsInf(value, 1):
		b.Text([]byte("Infinity"))
	case math.IsInf(value, -1):
		b.Text([]byte("-Infinity"))
	case size != 0 && size < 1e-6 || size >= 1e21:
		b.out = strconv.AppendFloat(b.next(), value, 'e', -1, 64)
	default:
		b.out = strconv.AppendFloat(b.next(), value, 'f', -1, 64)
	}
}

func (b *jsonBuilder) Bytes(value []byte) {
	b.out = append(base64.StdEncoding.AppendEncode(append(b.next(), '"'), value), '"')
}

func (b *jsonBuilder) Time(nanos int64) {
	b.out = append(time.Unix(0, nanos).UTC().AppendFormat(append(b.next(), '"'), time.RFC3339Nano), '"')
}

func appendQuoted(out, text []byte) []byte {
	out = append(out, '"')
	for _, r := range string(text) {
		switch {
		case r == '"' || r == '\\':
			out = append(out, '\\', byte(r))
		case unicode.IsPrint(r):
			out = utf8.AppendRune(out, r)
		case r == '\n':
			out = append(out, `\n`...)
		case r == '\r':
			out = append(out, `\r`...)
		case r == '\t':
			out = append(out, `\t`...)
		case r > 0xffff:
			high, low := utf16.EncodeRune(r)
			out = appendEscape(appendEscape(out, high), low)
		default:
			out = appendEscape(out, r)
		}
	}
	return append(out, '"')
}

func appendEscape(out []byte, unit rune) []byte {
	const digits = "0123456789abcdef"
	return append(out, '\\', 'u', digits[unit>>12], digits[unit>>8&15], digits[unit>>4&15], digits[unit&15])
}
