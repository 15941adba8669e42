package payload

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/google/uuid"

	"github.com/holdfast-mqtt/holdfast/envelope"
)

const (
	momentHex = "d903e9 a2 01 1a6553f100 28 1a075bcd15"
	uuidHex   = "d825 50 0199f3a27c1e7b529a405d1c8e2f6b37"
	// envelopeHex is i: 7 and c: moment.
	envelopeHex = "6169 07 6163" + momentHex
)

var (
	moment   = time.Unix(1_700_000_000, 123_456_789).In(time.FixedZone("", 7200))
	someUUID = uuid.MustParse("0199f3a2-7c1e-7b52-9a40-5d1c8e2f6b37")
	seven    = envelope.FromInt64(7)
)

func unhex(text string) []byte { return must(hex.DecodeString(strings.ReplaceAll(text, " ", ""))) }

func TestBytes(t *testing.T) {
	type reading struct {
		At     time.Time   `cbor:"a"`
		Sensor *uuid.UUID  `cbor:"s"`
		ID     envelope.ID `cbor:"i"`
		Made   time.Time   `cbor:"c"`
	}
	for name, c := range map[string]struct {
		body any
		want string
	}{
		"no body":        {nil, "a2" + envelopeHex},
		"nil map":        {map[string]int(nil), "a2" + envelopeHex},
		"struct":         {reading{At: moment, Sensor: &someUUID}, "a4" + envelopeHex + "6161" + momentHex + "6173" + uuidHex},
		"nested, sorted": {map[string]any{"z": []any{moment, someUUID}, "I": 1}, "a4" + envelopeHex + "6149 01 617a 82" + momentHex + uuidHex},
		"before 1970":    {map[int]time.Time{1: time.Unix(-1, 5)}, "a3" + envelopeHex + "01 d903e9 a2 01 20 28 05"},
		"inner i and c":  {map[int]any{1: map[string]int{"c": 2}}, "a3" + envelopeHex + "01 a1 6163 02"},
		"bytes like tag": {map[int][]byte{1: {0xc0, 0x60}}, "a3" + envelopeHex + "01 42 c060"},
		"encoded":        {unhex("a1 6178 1800"), "a3" + envelopeHex + "6178 1800"},
		"indefinite":     {cbor.RawMessage(unhex("d9d9f7 bf 6178 9f01ff 7f6169ff 07 ff")), "a3" + envelopeHex + "6178 9f01ff"},
	} {
		got, id, err := Build(c.body, seven, moment)
		if err != nil || id != seven || !bytes.Equal(got, unhex(c.want)) {
			t.Errorf("%s: got %x, %s, %v; want %s", name, got, id, err, c.want)
		}
	}
}

func TestBodySuppliesIDAndTime(t *testing.T) {
	got, id, err := Build(map[string]string{"i": strings.ToUpper(someUUID.String()), "c": "2023-11-14T22:13:20.123456789Z"}, envelope.ID{}, time.Time{})
	if want := unhex("a2 6169" + uuidHex + "6163" + momentHex); err != nil || id != envelope.FromUUID(someUUID) || !bytes.Equal(got, want) {
		t.Fatalf("got %x, %s, %v", got, id, err)
	}
}

func TestDefaultsAreVersion7AndNow(t *testing.T) {
	before := time.Now().UnixNano()
	data, id, err := Build(nil, envelope.ID{}, time.Time{})
	if err != nil {
		t.Fatal(err)
	}
	read, err := envelope.Read([]envelope.Property{{Name: "t", Value: "1"}}, "", data)
	if err != nil || read.ID != id || uuid.MustParse(id.String()).Version() != 7 || read.CreatedNanos < before || read.CreatedNanos > time.Now().UnixNano() {
		t.Fatalf("got %+v, %v", read, err)
	}
}

func TestBadBodies(t *testing.T) {
	for _, c := range []struct {
		body any
		want string
	}{
		{42, "not a map"},
		{[]byte{}, "not a map"},
		{[]byte(`{"a":1}`), "not a map"},
		{json.RawMessage(`{"a":1}`), "not a map"},
		{unhex("a1 6178"), "not a map"},
		{unhex("a0 00"), "not a map"},
		{map[string]any{"f": func() {}}, "cannot be written"},
		{map[string]any{"i": "pump"}, `"i" is reserved`},
		{map[string]any{"i": 8}, "give the ID once"},
		{map[string]any{"c": "red"}, `"c" is reserved`},
		{map[string]any{"c": 21}, "give the time once"},
	} {
		if _, _, err := Build(c.body, seven, moment); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%v: got %v, want %q", c.body, err, c.want)
		}
	}
}

func FuzzBuild(f *testing.F) {
	for _, seed := range []string{"a0", "bf 6169 07 ff", "a1 6178 c0 60", "d9d9f7 a1 01 5f 41 00 ff"} {
		f.Add(unhex(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		// Inside a map, the bytes also pass through binaryTimes.
		for _, body := range []any{body, map[int]cbor.RawMessage{1: body}} {
			data, _, err := Build(body, seven, moment)
			if err != nil {
				continue
			}
			if decoder.Wellformed(data) != nil || !bytes.HasPrefix(data[readHead(data).size:], unhex(envelopeHex)) {
				t.Fatalf("%x became %x", body, data)
			}
		}
	})
}
