package document

import (
	"encoding/hex"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/holdfast-mqtt/holdfast/internal/document/instant"
	"github.com/holdfast-mqtt/holdfast/internal/document/raw"
)

func (w walker) cbor(cursor *raw.CBOR) {
	start := *cursor
	switch h := cursor.Head(); h.Major {
	case raw.Unsigned, raw.Negative:
		switch {
		case h.Argument > math.MaxInt64:
			decimal, _ := start.Integer()
			w.to.Decimal(decimal)
		case h.Major == raw.Negative:
			w.to.Int(-1 - int64(h.Argument))
		default:
			w.to.Int(int64(h.Argument))
		}
	case raw.Bytes:
		w.to.Bytes(cursor.Content(h))
	case raw.Text:
		w.to.Text(validText(cursor.Content(h)))
	case raw.Array:
		w.to.BeginArray()
		for !w.full() && cursor.More(&h) {
			w.cbor(cursor)
		}
		w.to.End()
	case raw.Map:
		var taken keys
		w.to.BeginMap()
		for !w.full() && cursor.More(&h) {
			w.to.Key(taken.claim(cborKey(cursor.Item())))
			w.cbor(cursor)
		}
		w.to.End()
	case raw.Tag:
		if w.knownTag(start) {
			cursor.Item()
			return
		}
		// Wrapping the content with its tag could double the depth, past MongoDB's 100 levels.
		w.cbor(cursor)
	case raw.Simple:
		if value, ok := h.Float(); ok {
			w.to.Float(value)
		} else if value, ok := h.Bool(); ok {
			w.to.Bool(value)
		} else {
			w.to.Null()
		}
	}
}

// knownTag writes a time, a number or a UUID, and reports whether the item was one.
func (w *walker) knownTag(item raw.CBOR) bool {
	switch item.Peek().Argument {
	case raw.TagDateTime, raw.TagEpoch, raw.TagExtendedTime:
		w.inBrokenTag = w.inBrokenTag || !w.time(item)
		return !w.inBrokenTag
	case raw.TagDecimal:
		w.inBrokenTag = w.inBrokenTag || !w.decimal(item)
		return !w.inBrokenTag
	case raw.TagBignum, raw.TagNegativeBignum:
		return w.bignum(item)
	default:
		u, ok := taggedUUID(item)
		if ok {
			w.to.UUID(u)
		}
		return ok
	}
}

func (w walker) time(item raw.CBOR) bool {
	nanos, err := instant.FromCBOR(item)
	if err == nil {
		w.to.Time(nanos)
	}
	return err == nil
}

func (w walker) decimal(item raw.CBOR) bool {
	item.Head()
	number, ok := item.Decimal()
	if ok {
		w.to.Decimal(withPoint(number))
	}
	return ok
}

func (w walker) bignum(item raw.CBOR) bool {
	content := item
	tag, h := content.Head(), content.Head()
	if h.Major != raw.Bytes {
		return false
	}
	if decimal, ok := item.Integer(); !ok {
		w.to.Text(hexInteger(content.Content(h), tag.IsTag(raw.TagNegativeBignum)))
	} else if small, err := strconv.ParseInt(decimal, 10, 64); err == nil {
		w.to.Int(small)
	} else {
		w.to.Decimal(decimal)
	}
	return true
}

func taggedUUID(item raw.CBOR) (uuid.UUID, bool) {
	if !item.Head().IsTag(raw.TagUUID) || item.Peek().Major != raw.Bytes {
		return uuid.Nil, false
	}
	u, err := uuid.FromBytes(item.Content(item.Head()))
	return u, err == nil
}

// hexInteger is for a bignum so long that decimal would be slow to make.
func hexInteger(magnitude []byte, negative bool) []byte {
	n := new(big.Int).SetBytes(magnitude)
	if negative {
		return n.Add(n, big.NewInt(1)).Append([]byte("-0x"), 16)
	}
	return n.Append([]byte("0x"), 16)
}

// withPoint turns 27315e-2 into 273.15, unless that takes a long run of zeros.
func withPoint(number string) string {
	const mostPlaces = 20
	mantissa, exponent, _ := strings.Cut(number, "e")
	power, err := strconv.Atoi(exponent)
	switch {
	case err != nil || power > 0 || power < -mostPlaces:
		return number
	case power == 0:
		return mantissa
	}
	digits := strings.TrimPrefix(mantissa, "-")
	sign := mantissa[:len(mantissa)-len(digits)]
	digits = strings.Repeat("0", max(0, 1-power-len(digits))) + digits
	return sign + digits[:len(digits)+power] + "." + digits[len(digits)+power:]
}

// cborKey names a key of any type. A map or an array is not spelled as JSON, because each
// level of keys within keys would double its escapes.
func cborKey(item raw.CBOR) []byte {
	content, number := item, item
	h := content.Head()
	switch h.Major {
	case raw.Text:
		return content.Content(h)
	case raw.Bytes:
		return hex.AppendEncode([]byte("0x"), content.Content(h))
	case raw.Simple:
		if value, ok := h.Float(); ok {
			return strconv.AppendFloat(nil, value, 'g', -1, 64)
		}
		if value, ok := h.Bool(); ok {
			return strconv.AppendBool(nil, value)
		}
		if h.IsNull() {
			return []byte("null")
		}
	default:
		if decimal, ok := number.Integer(); ok {
			return []byte(decimal)
		}
		if u, ok := taggedUUID(item); ok {
			return []byte(u.String())
		}
	}
	return hex.AppendEncode([]byte("cbor:"), item)
}
