package payload

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"reflect"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/google/uuid"
)

var (
	encoder = newEncoder()
	// The limits that count are the envelope's, which apply to the finished payload.
	decoder = must(cbor.DecOptions{MaxNestedLevels: 1024, MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32}.DecMode())

	errNotMap = errors.New("the body is not a map; pass a struct, a map, or the bytes of a CBOR map")
)

func newEncoder() cbor.EncMode {
	tags := cbor.NewTagSet()
	if err := tags.Add(cbor.TagOptions{EncTag: cbor.EncTagRequired}, reflect.TypeFor[uuid.UUID](), tagUUID); err != nil {
		panic(err)
	}
	return must(cbor.EncOptions{
		// The same message published again has to have the same bytes to count as a duplicate.
		Sort:          cbor.SortCoreDeterministic,
		ShortestFloat: cbor.ShortestFloat16,
		// Text is the codec's only form that keeps nanoseconds. asBinaryTime replaces it.
		Time:    cbor.TimeRFC3339NanoUTC,
		TimeTag: cbor.EncTagRequired,
	}.EncModeWithTags(tags))
}

func must[T any](mode T, err error) T {
	if err != nil {
		panic(err)
	}
	return mode
}

// encode returns well-formed CBOR.
func encode(body any) ([]byte, error) {
	switch body := body.(type) {
	case nil:
		return []byte{majorMap}, nil
	case cbor.RawMessage:
		return encode([]byte(body))
	case []byte:
		if err := decoder.Wellformed(body); err != nil {
			return nil, fmt.Errorf("%w: %w", errNotMap, err)
		}
		return body, nil
	}
	if value := reflect.ValueOf(body); value.Kind() == reflect.Map && value.IsNil() {
		return encode(nil)
	}
	encoded, err := encoder.Marshal(body)
	if err == nil {
		err = decoder.Wellformed(encoded)
	}
	if err != nil {
		return nil, fmt.Errorf("the body cannot be written as CBOR: %w", err)
	}
	return replaceTagged(encoded, tagTextTime, asBinaryTime), nil
}

func asBinaryTime(out, in []byte) (extended, rest []byte, ok bool) {
	var t time.Time
	rest, err := decoder.UnmarshalFirst(in, &t)
	return appendTime(out, t), rest, err == nil
}

// fields is a map with its own i and c set apart.
type fields struct {
	ids, times []cbor.RawMessage
	rest       []byte
	count      int
}

func split(body []byte) (f fields, err error) {
	body = bytes.TrimPrefix(body, selfDescribed)
	h := readHead(body)
	if h.major != majorMap {
		return f, errNotMap
	}
	f.rest = make([]byte, 0, len(body))
	for body = body[h.size:]; len(body) > 0 && body[0] != breakCode; {
		var key, value cbor.RawMessage
		pair := body
		body, err = decoder.UnmarshalFirst(body, &key)
		if err == nil {
			body, err = decoder.UnmarshalFirst(body, &value)
		}
		if err != nil {
			return f, fmt.Errorf("the body is not valid CBOR: %w", err)
		}
		switch name := shortName(key); {
		case name != "i" && name != "c":
			f.rest = append(f.rest, pair[:len(pair)-len(body)]...)
			f.count++
		case value[0] == null:
			// A zero time.Time or envelope.ID is written as null, and means that none was given.
		case name == "i":
			f.ids = append(f.ids, value)
		default:
			f.times = append(f.times, value)
		}
	}
	return f, nil
}

// shortName returns the text of a key that may be one letter long, however it is encoded.
func shortName(key []byte) (name string) {
	if h := readHead(key); h.major != majorText || h.argument > 1 || decoder.Unmarshal(key, &name) != nil {
		return ""
	}
	return name
}
