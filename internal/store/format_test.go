package store

import (
	"encoding/hex"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const someUUID = "019a0000-0000-7000-8000-000000000001"

// Stored keys must never change: a new form would not find the old copies.
func TestKeysKeepTheirForm(t *testing.T) {
	position := logPosition(0xab, 7)
	const rest = "01" + "00000000000000ab" + "0000000000000007" + "0000000000000000"
	for want, m := range map[string]Message{
		"020000000000000001" + "03019a0000000070008000000000000001": {Tenant: "1", ID: someUUID, Topic: "a", HasCreated: true},
		"01ffffffffffffffff" + "02ffffffffffffffff" + "03ca978112ca1bbdcafac231b39a23dc4d" + "0000000000000005": {
			Tenant: "-1", ID: "18446744073709551615", Topic: "a", CreatedNanos: 5, HasCreated: true,
		},
		"020000000000000000" + "020000000000000007" + rest: {Tenant: "0", ID: "7"},
		"00" + "00" + rest: {},
	} {
		key := KeyOf(&m, position)
		if first, last := KeyRange(m.Tenant, m.ID); key.String() != want || key < first || key > last || len(key) != len(first) {
			t.Errorf("%+v has the key %s in %s to %s, want %s", m, key, first, last, want)
		}
	}
	if parsed, err := ParsePosition(rest); err != nil || parsed != position {
		t.Errorf("got %s, %v", parsed, err)
	}
}

const packedSample = "01" + "02" +
	"0274" + "0263" + "0272" + "0164" + "01" + "00" + "01" + "026e0276" + "0170" +
	"00" + "01" + "00" + "00" + "00" + "00" + "02" + "000277" + "026e00" + "00"

func TestFormatOneIsRead(t *testing.T) {
	packed, _ := hex.DecodeString(packedSample)
	want := []Raw{
		{Topic: "t", ContentType: "c", ResponseTopic: "r", CorrelationData: []byte("d"), PayloadFormat: 1, Properties: []Property{{"n", "v"}}, Payload: []byte("p")},
		{Topic: "t", ResponseTopic: "r", Properties: []Property{{"n", "w"}, {"n", ""}}},
	}
	if again, err := (&Batch{ID: BatchID{1}, Messages: want}).Pack(nil); err != nil || hex.EncodeToString(again) != packedSample {
		t.Errorf("packed as %x, %v", again, err)
	}
	if got, err := Unpack(packed); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for size := range packed {
		if _, err := Unpack(packed[:size]); err == nil {
			t.Errorf("the first %d bytes passed for a batch", size)
		}
	}
	if _, err := Unpack([]byte{2}); err == nil || !strings.Contains(err.Error(), "newer release") {
		t.Errorf("format 2 gave %v", err)
	}
}

func FuzzUnpack(f *testing.F) {
	sample, _ := hex.DecodeString(packedSample)
	f.Add(sample)
	f.Fuzz(func(t *testing.T, packed []byte) {
		messages, err := Unpack(packed)
		if err != nil {
			return
		}
		again, err := (&Batch{ID: BatchID{1}, Messages: messages}).Pack(nil)
		if back, backErr := Unpack(again); err != nil || backErr != nil || !reflect.DeepEqual(back, messages) {
			t.Errorf("%+v came back as %+v: %v, %v", messages, back, err, backErr)
		}
	})
}

func TestSplittingChangesNoPosition(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		whole := Batch{ID: BatchID{1}, Messages: make([]Raw, 50)}
		part, first := whole, 0
		for range 3 {
			from := rapid.IntRange(0, len(part.Messages)-1).Draw(t, "from")
			part, first = part.Part(from, rapid.IntRange(from+1, len(part.Messages)).Draw(t, "to")), first+from
		}
		if part.Arrival(0).Position != whole.Arrival(first).Position || part.ID != whole.Part(first, first+len(part.Messages)).ID {
			t.Errorf("the part at %d is %+v", first, part)
		}
	})
}
