package document_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"reflect"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/fxamacker/cbor/v2"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/document"
	"github.com/holdfast-mqtt/holdfast/internal/document/bsondoc"
	"github.com/holdfast-mqtt/holdfast/internal/document/raw"
)

// failer is what *testing.T and *rapid.T share.
type failer interface {
	Fatalf(format string, args ...any)
}

var reference, _ = cbor.DecOptions{
	MaxNestedLevels: raw.MaxDepth, MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32,
	DefaultMapType: reflect.TypeFor[map[string]any](), DupMapKey: cbor.DupMapKeyEnforcedAPF,
}.DecMode()

func FuzzConvert(f *testing.F) {
	f.Add([]byte(`{"c":1790000000.5,"a":[1,-2e3,true,null,{"\u00e9":"\ud83d\ude42"}],"n":18446744073709551616}`))
	f.Add([]byte("\xff\xfe{\x00}\x00"))
	f.Add(unhex("bf 01 c4 82 21 c2 41 07 6131 d903e9 a2 01 00 28 07 81 00 d825 50 0199f3a27c1e7b529a405d1c8e2f6b37 ff"))
	f.Add(unhex("d9d9f7 a3 f9 3e00 7f 61ff 6100 ff 40 9f c1 f9 7e00 3b ffffffffffffffff ff f6 c0 6d 323032362d30392d3231543134"))
	f.Fuzz(func(t *testing.T, body []byte) {
		if ours, theirs := raw.CheckCBOR(body), reference.Wellformed(body); (ours == nil) != (theirs == nil) {
			t.Fatalf("CheckCBOR says %v, and the CBOR library %v", ours, theirs)
		}
		m, _ := envelope.Read(nil, "", body)
		if converts := checkConversions(t, m.Body); converts != (m.Format != "") {
			t.Fatalf("the format is %q, but converting is %v", m.Format, converts)
		}
		if encoded, err := document.FromJSON(body); err == nil {
			if err := reference.Unmarshal(encoded, new(map[string]any)); err != nil {
				t.Fatalf("FromJSON wrote %x: %v", encoded, err)
			}
		}
	})
}

// checkConversions holds both results to what their readers need, and reports whether the body is a map.
func checkConversions(t failer, body []byte) bool {
	text, jsonErr := document.ToJSON(body)
	encoded, bsonErr := bsondoc.Encode(body)
	switch {
	case errors.Is(jsonErr, document.ErrTooLarge) || errors.Is(bsonErr, document.ErrTooLarge):
		return true
	case (jsonErr == nil) != (bsonErr == nil):
		t.Fatalf("JSON: %v; BSON: %v", jsonErr, bsonErr)
	case jsonErr != nil:
		return false
	}
	if !json.Valid(text) || !utf8.Valid(text) || bytes.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		t.Fatalf("not one printable line of JSON: %q", text)
	}
	var fromJSON any
	var fromBSON bson.D
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := errors.Join(decoder.Decode(&fromJSON), encoded.Validate(), bson.Unmarshal(encoded, &fromBSON)); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	if !sameShape(fromBSON, fromJSON) {
		t.Fatalf("BSON %s differs from JSON %s", encoded, text)
	}
	return true
}

// sameShape also fails on a repeated key or invalid UTF-8, which do not survive in the JSON's map.
func sameShape(fromBSON, fromJSON any) bool {
	switch value := fromBSON.(type) {
	case bson.D:
		object, same := fromJSON.(map[string]any)
		for _, e := range value {
			other, found := object[e.Key]
			same = same && found && sameShape(e.Value, other)
		}
		return same && len(object) == len(value)
	case bson.A:
		array, same := fromJSON.([]any)
		same = same && len(array) == len(value)
		for i := range value {
			same = same && sameShape(value[i], array[i])
		}
		return same
	case string:
		return fromJSON == value || fromJSON == json.Number(value)
	case int32, int64:
		number, _ := fromJSON.(json.Number)
		n, err := number.Int64()
		return err == nil && n == reflect.ValueOf(value).Int()
	case float64:
		number, _ := fromJSON.(json.Number)
		n, _ := number.Float64()
		return n == value || math.IsNaN(value) || math.IsInf(value, 0)
	case bool, nil:
		return fromJSON == value
	default:
		return fromJSON != nil && reflect.TypeOf(fromJSON).Kind() == reflect.String
	}
}
