package envelope_test

import (
	"bytes"
	"encoding/binary"
	"runtime"
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/envelope"
)

func TestSizeLimitIsExact(t *testing.T) {
	for size, want := range map[int]envelope.Reason{4 << 20: "", 4<<20 + 1: envelope.TooLarge} {
		payload := binary.BigEndian.AppendUint32(unhex("a2 6163 00 00 5a"), uint32(size-10))
		payload = append(payload, make([]byte, size-len(payload))...)
		for _, sent := range [][]byte{payload, pack(payload)} {
			if _, reason := read(t, named, sent); reason != want {
				t.Errorf("%d bytes sent as %d: got %q, want %q", size, len(sent), reason, want)
			}
		}
	}
}

func TestDepthLimitIsExact(t *testing.T) {
	const cbor = "\xa2\x61c\x00\x00"
	for name, nest := range map[string]func(levels int) string{
		"arrays":      func(n int) string { return cbor + strings.Repeat("\x81", n) + "\x00" },
		"maps":        func(n int) string { return cbor + strings.Repeat("\xa1\x00", n) + "\x00" },
		"keys":        func(n int) string { return cbor + strings.Repeat("\xa1", n) + strings.Repeat("\x00", n+1) },
		"open-ended":  func(n int) string { return cbor + strings.Repeat("\x9f", n) + strings.Repeat("\xff", n) },
		"tags":        func(n int) string { return cbor + strings.Repeat("\xc6", n+1) + "\x00" },
		"JSON arrays": func(n int) string { return `{"c":0,"[":` + strings.Repeat("[", n) + strings.Repeat("]", n) + "}" },
		"JSON maps":   func(n int) string { return strings.Repeat(`{"c":0,"":`, n) + "{}" + strings.Repeat("}", n) },
	} {
		// The outermost map is the first level.
		for levels, want := range map[int]envelope.Reason{63: "", 64: envelope.TooLarge, 300_000: envelope.TooLarge} {
			if _, reason := read(t, named, []byte(nest(levels))); reason != want {
				t.Errorf("%s, %d inner levels: got %q, want %q", name, levels, reason, want)
			}
		}
	}
}

// bomb unpacks to 256 MiB.
func bomb() []byte { return bytes.Repeat(pack(make([]byte, 1<<20)), 256) }

func TestGzipBombIsNotUnpackedToItsEnd(t *testing.T) {
	payload := bomb()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	m, reason := read(t, named, payload)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; reason != envelope.TooLarge || m.Body != nil || allocated > 64<<20 {
		t.Errorf("got %q after allocating %d bytes", reason, allocated)
	}
}
