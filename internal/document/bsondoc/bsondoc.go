// Package bsondoc converts a message's body to BSON. It stands apart from document so that only
// the MongoDB store links the driver.
package bsondoc

import (
	"encoding/binary"
	"math"
	"strconv"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/holdfast-mqtt/holdfast/internal/document"
	"github.com/holdfast-mqtt/holdfast/internal/document/raw"
)

// Encode returns a body as a document that MongoDB stores and every driver reads: at most
// document.MaxSize bytes and 64 levels, with valid UTF-8 and unique keys.
func Encode(body []byte) (bson.Raw, error) {
	b := builder{out: make([]byte, 0, min(2*len(body), document.MaxSize))}
	if err := document.Walk(body, &b); err != nil {
		return nil, err
	}
	return b.out, nil
}

var little = binary.LittleEndian

type builder struct {
	out  []byte
	open []container
	// typeAt is where the coming value's type goes, which is before its key.
	typeAt int
}

type container struct {
	start   int
	isArray bool
	count   int64
}

// element starts a value, and returns the output to append it to.
func (b *builder) element(t bson.Type) []byte {
	if len(b.open) == 0 {
		return b.out
	}
	if inner := &b.open[len(b.open)-1]; inner.isArray {
		b.out = append(strconv.AppendInt(append(b.out, byte(t)), inner.count, 10), 0)
		inner.count++
	} else {
		b.out[b.typeAt] = byte(t)
	}
	return b.out
}

func (b *builder) begin(t bson.Type) {
	b.out = append(b.element(t), 0, 0, 0, 0)
	b.open = append(b.open, container{start: len(b.out) - 4, isArray: t == bson.TypeArray})
}

func (b *builder) BeginMap()   { b.begin(bson.TypeEmbeddedDocument) }
func (b *builder) BeginArray() { b.begin(bson.TypeArray) }

func (b *builder) End() {
	last := len(b.open) - 1
	start := b.open[last].start
	b.out, b.open = append(b.out, 0), b.open[:last]
	little.PutUint32(b.out[start:], uint32(len(b.out)-start))
}

func (b *builder) Key(name []byte) {
	b.typeAt = len(b.out)
	b.out = append(append(append(b.out, 0), name...), 0)
}

func (b *builder) Null() { b.element(bson.TypeNull) }

func (b *builder) Bool(value bool) {
	b.out = append(b.element(bson.TypeBoolean), 0)
	if value {
		b.out[len(b.out)-1] = 1
	}
}

func (b *builder) Int(value int64) {
	if value == int64(int32(value)) {
		b.out = little.AppendUint32(b.element(bson.TypeInt32), uint32(value))
	} else {
		b.out = little.AppendUint64(b.element(bson.TypeInt64), uint64(value))
	}
}

func (b *builder) Float(value float64) {
	b.out = little.AppendUint64(b.element(bson.TypeDouble), math.Float64bits(value))
}

func (b *builder) Number(literal []byte) {
	if raw.IsJSONInteger(literal) {
		if value, err := strconv.ParseInt(string(literal), 10, 64); err == nil {
			b.Int(value)
			return
		}
	} else if value, err := strconv.ParseFloat(string(literal), 64); err == nil {
		b.Float(value)
		return
	}
	b.Decimal(string(literal))
}

// Decimal writes text where a Decimal128 would not be exact.
func (b *builder) Decimal(literal string) {
	const longest = 128 // the driver takes quadratic time over trailing zeros
	if len(literal) <= longest {
		if value, err := bson.ParseDecimal128(literal); err == nil {
			high, low := value.GetBytes()
			b.out = little.AppendUint64(little.AppendUint64(b.element(bson.TypeDecimal128), low), high)
			return
		}
	}
	b.Text([]byte(literal))
}

func (b *builder) Text(value []byte) {
	b.out = little.AppendUint32(b.element(bson.TypeString), uint32(len(value)+1))
	b.out = append(append(b.out, value...), 0)
}

func (b *builder) Bytes(value []byte)  { b.binary(bson.TypeBinaryGeneric, value) }
func (b *builder) UUID(value [16]byte) { b.binary(bson.TypeBinaryUUID, value[:]) }

func (b *builder) binary(subtype byte, value []byte) {
	b.out = little.AppendUint32(b.element(bson.TypeBinary), uint32(len(value)))
	b.out = append(append(b.out, subtype), value...)
}

func (b *builder) Time(nanos int64) {
	b.out = little.AppendUint64(b.element(bson.TypeDateTime), uint64(time.Unix(0, nanos).UnixMilli()))
}

func (b *builder) Len() int { return len(b.out) }
