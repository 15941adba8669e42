package envelope_test

import (
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/envelope"
)

var (
	usualProperties = props("i="+someUUID, "v=65536", "t=1", "_j=0123456789abcdef", "_o=1234567", "_c=sensor-1", "_r=1790000000123456789")
	// usualCBOR has the device library's i and c, and 200 bytes in all.
	usualCBOR = unhex("ac 6169 d825 50" + uuidHex + "6163 d903e9 a2 01 1a6ab13b80 28 1a075bcd15" + strings.Repeat("66 73656e736f72 fb 4035800000000001", 10))
)

func TestUsualMessageAllocatesNothing(t *testing.T) {
	allocations := testing.AllocsPerRun(100, func() {
		if _, err := envelope.Read(usualProperties, "", usualCBOR); err != nil {
			t.Fatal(err)
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func BenchmarkRead(b *testing.B) {
	for _, c := range []struct {
		name    string
		payload []byte
		want    envelope.Reason
	}{
		{"cbor", usualCBOR, ""},
		{"json", []byte(`{"c":"2026-09-21T14:13:20.123456789Z"` + strings.Repeat(`,"sensor":21.501`, 10) + "}"), ""},
		{"gzip", pack(usualCBOR), ""},
		{"bomb", bomb(), envelope.TooLarge},
		{"deep", []byte("\xa1\x00" + strings.Repeat("\x81", 60_000)), envelope.TooLarge},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			var err error
			for b.Loop() {
				_, err = envelope.Read(usualProperties, "", c.payload)
			}
			if reasonOf(b, err) != c.want {
				b.Fatal(err)
			}
		})
	}
}
