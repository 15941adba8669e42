package envelope

import (
	"errors"
	"strconv"

	"github.com/holdfast-mqtt/holdfast/internal/document/instant"
	"github.com/holdfast-mqtt/holdfast/internal/document/raw"
)

func (f *payloadFields) readCBOR(data []byte) (Format, *Error) {
	err := raw.CheckCBOR(data)
	cursor := raw.CBOR(data)
	entries := cursor.Head()
	if entries.Major != raw.Map && !errors.Is(err, raw.ErrTooDeep) {
		return "", broken(BadPayload, "the payload, %s, is neither a CBOR map nor a JSON object; "+
			"send one of them, not wrapped in hex, base64 or more than one gzip", quoteBytes(data))
	}
	if err != nil {
		return "", malformed("CBOR", err, "send exactly the bytes that the encoder wrote for one map")
	}
	for cursor.More(&entries) {
		key, value := cursor.Item(), cursor.Item()
		h := key.Head()
		if h.Major != raw.Text {
			continue
		}
		switch name := key.Content(h); {
		case string(name) == keyCreated && f.created.err == nil && !value.Peek().IsNull():
			nanos, err := createdFromCBOR(value)
			f.created.add(nanos, err, timesDiffer)
		case string(name) == keyID && f.wantID && f.id.err == nil && !value.Peek().IsNull():
			id, err := idFromCBOR(value)
			f.id.add(id, err, idsDiffer)
		}
	}
	return CBOR, nil
}

func createdFromCBOR(item raw.CBOR) (int64, *Error) {
	nanos, err := instant.FromCBOR(item)
	if err != nil {
		return 0, badCreated(describeCBOR(item), err)
	}
	return nanos, nil
}

func idFromCBOR(item raw.CBOR) (ID, *Error) {
	content := item
	h := content.Head()
	tagged := h.IsTag(raw.TagUUID)
	if tagged {
		h = content.Head()
	}
	switch {
	case h.Major == raw.Bytes:
		if u := content.Content(h); len(u) == 16 {
			return refuseNil(payloadID, FromUUID([16]byte(u)))
		}
	case h.Major == raw.Text:
		return messageID(payloadID, string(content.Content(h)))
	case h.Major == raw.Unsigned && !tagged:
		return FromUint64(h.Argument), nil
	default:
		// A bignum of 32 digits must not pass for a UUID.
		number := item
		if decimal, ok := number.Integer(); ok {
			if id := parseInteger(decimal); !id.IsZero() {
				return id, nil
			}
		}
	}
	return ID{}, badID(describeCBOR(item))
}

// describeCBOR shows a refused value, and what is inside its tag.
func describeCBOR(item raw.CBOR) string {
	content := item
	if h := content.Head(); h.Major == raw.Tag && h.Argument != raw.TagBignum && h.Argument != raw.TagNegativeBignum {
		if h.Argument == raw.TagDecimal {
			if number, ok := content.Decimal(); ok {
				return "the decimal fraction " + quote(number)
			}
			return item.Describe()
		}
		return describeUntagged(content) + " under tag " + strconv.FormatUint(h.Argument, 10)
	}
	return describeUntagged(item)
}

func describeUntagged(item raw.CBOR) string {
	content, number := item, item
	h := content.Head()
	if value, ok := h.Float(); ok {
		return "the float " + strconv.FormatFloat(value, 'g', -1, 64)
	}
	if decimal, ok := number.Integer(); ok {
		return "the integer " + quote(decimal)
	}
	switch h.Major {
	case raw.Text:
		return quoteBytes(content.Content(h))
	case raw.Bytes:
		return "a string of " + strconv.Itoa(len(content.Content(h))) + " bytes"
	default:
		return item.Describe()
	}
}
