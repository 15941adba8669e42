package envelope_test

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"
	"pgregory.net/rapid"

	"github.com/holdfast-mqtt/holdfast/envelope"
)

func withCreated(t failer, c any) []byte {
	payload, err := cbor.Marshal(map[string]any{"c": c})
	if err != nil {
		t.Fatalf("%v", err)
	}
	return payload
}

func wantCreated(t failer, payload []byte, want int64) {
	t.Helper()
	if m, err := envelope.Read(named, "", payload); err != nil || !m.HasCreated || m.CreatedNanos != want {
		t.Fatalf("%q: got %d, %v; want %d", payload, m.CreatedNanos, err, want)
	}
}

func tagged(number uint64, content any) cbor.Tag { return cbor.Tag{Number: number, Content: content} }

type extended = map[int]any

func TestCreatedAsText(t *testing.T) {
	for want, texts := range map[int64][]string{
		second: {
			"2026-09-21T14:13:20Z", "2026-09-21t14:13:20z", "2026-09-21 14:13:20", " 2026-09-21T14:13:20\n", "20260921T141320Z",
			"2026-09-21T16:13:20+02:00", "2026-09-21T16:13:20+0200", "2026-09-21 16:13:20+02", "2026-09-21 9:43:20 -04:30",
			"2026-09-21 14:13:20 UTC", "2026-09-21T14:13:20+00:00Z", "2026-09-21T14:13:20-00:00",
			"2026-09-21T16:13:20+02:00[Europe/Paris]", "2026-09-21 16:13:20 +0200 CEST m=+0.000012345",
			"1790000000", "+01790000000", "1790000000000", "1790000000000000", "1790000000000000000", "1.79e9", "1790000000.0000004",
		},
		second - 20e9:      {"2026-09-21T14:13Z", "2026-09-21T14:12:60Z"},
		second + 35200e9:   {"2026-09-21T24:00:00Z"},
		second + 123456789: {"2026-09-21T14:13:20.123456789Z", "2026-09-21T14:13:20,123456789999", "1790000000123456789"},
		second + 123457000: {"1790000000.1234565"},
		0:                  {"1970-01-01T00:00:00Z", "0", "-0.0", "1e-99999999999"},
		-500000000:         {"1969-12-31T23:59:59.5Z", "-0.5"},
		math.MaxInt64:      {"2262-04-11T23:47:16.854775807Z", "9223372036854775807"},
		math.MinInt64:      {"1677-09-21T00:12:43.145224192Z", "-9223372036854775808"},
	} {
		for _, text := range texts {
			wantCreated(t, withCreated(t, text), want)
			quoted, _ := json.Marshal(text)
			wantCreated(t, fmt.Appendf(nil, `{"c":%s}`, quoted), want)
		}
	}
}

func TestBareIntegerChangesUnitAtEachThreshold(t *testing.T) {
	for n, want := range map[int64]int64{
		9e9: 9e18, 1e11: 1e17, 9e12: 9e18, 1e14: 1e17, 9e15: 9e18, 1e17: 1e17, -1: -1e9, -1e11: -1e17,
	} {
		wantCreated(t, withCreated(t, n), want)
		wantCreated(t, fmt.Appendf(nil, `{"c":%d}`, n), want)
	}
	// Just below a threshold the coarser unit holds, and that is the year 5138.
	for _, n := range []int64{1e11 - 1, 1e14 - 1, 1e17 - 1} {
		if _, reason := read(t, named, withCreated(t, n)); reason != envelope.BadCreated {
			t.Errorf("%d: got %q", n, reason)
		}
	}
}

func TestCreatedInCBORForms(t *testing.T) {
	for want, forms := range map[int64][]any{
		second: {
			1790000000.0, float32(1790000000), tagged(0, "2026-09-21T14:13:20Z"), tagged(1, 1790000000), tagged(4, []int{7, 179}),
			tagged(1001, extended{1: 1790000000, -1: 0, -10: "Europe/Paris"}), tagged(2, unhex("6ab13b80")), tagged(55799, 1790000000),
		},
		second + 123000000: {1790000000.123, tagged(1, 1790000000.123), tagged(1001, extended{1: 1790000000, -3: 123}), tagged(1001, extended{1: 1790000000.123})},
		second + 123457000: {1790000000.1234567, tagged(1001, extended{1: 1790000000, -6: 123457})},
		second + 123456789: {
			tagged(4, []int64{-9, 1790000000123456789}), tagged(1001, extended{4: []int64{-9, 1790000000123456789}}),
			tagged(1001, extended{1: 1790000000, -12: 123456789999}), tagged(4, []any{-12, tagged(2, unhex("61093d7c492bd11a08"))}),
		},
		second + 1e9: {1790000000.9999998},
		-500000000:   {-0.5, tagged(4, []int{-1, -5}), tagged(1001, extended{1: -1, -3: 500})},
	} {
		for _, c := range forms {
			wantCreated(t, withCreated(t, c), want)
		}
	}
}

func TestBadCreatedNamesItsCause(t *testing.T) {
	for cause, forms := range map[string][]any{
		"outside the years": {
			1790000000123.0, 1e300, uint64(math.MaxInt64) + 1, "1e99999999999", strings.Repeat("9", 1<<20), "0001-01-01T00:00:00Z",
			"2262-04-11T23:47:16.854775808Z", "1677-09-21T00:12:43.145224191Z", tagged(1, 1790000000123),
			tagged(4, []int64{math.MaxInt64, 1}), tagged(1001, extended{1: uint64(math.MaxUint64), -9: 1}),
		},
		"not a finite number": {math.NaN(), math.Inf(1), tagged(1, math.Inf(-1))},
		"not a time":          {true, []byte("2026"), []int{1}, extended{1: 1}, tagged(100, 20000)},
		"not an ISO 8601":     {"", "now", "NaN", "2026-09-21", "01/02/2026 14:13", "2026-09-21T14:13.5Z", "2026-09-21T14:13:20.", tagged(0, "1790000000")},
		"does not exist":      {"2026-02-29T00:00:00Z", "2026-21-09T00:00:00Z", "2026-09-21T24:00:01Z", "2026-09-21T14:60:00Z", "2026-09-21T14:13:20+24:00"},
		"offset from UTC":     {"2026-09-21 14:13:20 IST", "2026-09-21 02:13:20 PM", "2026-09-21T14:13:20+02:00Z", "2026-09-21T14:13:20[Europe/Paris]"},
		"wrong content":       {tagged(0, 1), tagged(1, "1"), tagged(4, []int{1}), tagged(4, []int{1, 2, 3}), tagged(4, []any{0, 1.5})},
		"not an extended time": {
			tagged(1001, 1), tagged(1001, extended{-9: 1}), tagged(1001, extended{1: 1, -3: 1000}), tagged(1001, extended{1: 1, -3: 1, -6: 1}),
			tagged(1001, extended{1: 1.5, -3: 1}), tagged(1001, extended{1: 1, -1: 1}), tagged(1001, extended{1: 1, 99: 0}),
		},
	} {
		for _, c := range forms {
			m, err := envelope.Read(named, "", withCreated(t, c))
			if reasonOf(t, err) != envelope.BadCreated || m.HasCreated || !strings.Contains(err.Error(), cause) {
				t.Errorf("%.50v: got %v; want %q", c, err, cause)
			}
		}
	}
}

func TestEveryInstantIsReadExactly(t *testing.T) {
	layouts := []string{time.RFC3339Nano, "2006-01-02 15:04:05.000000000 -0700 MST", "20060102T150405,999999999Z0700"}
	rapid.Check(t, func(t *rapid.T) {
		nanos := rapid.Int64().Draw(t, "nanos")
		at := time.Unix(0, nanos).In(time.FixedZone("", 60*rapid.IntRange(-14*60, 14*60).Draw(t, "offset")))
		for _, layout := range layouts {
			wantCreated(t, withCreated(t, at.Format(layout)), nanos)
		}
		wantCreated(t, withCreated(t, tagged(4, []int64{-9, nanos})), nanos)
		wantCreated(t, withCreated(t, tagged(1001, extended{1: at.Unix(), -9: at.Nanosecond()})), nanos)

		// Until 2106 a float64 of seconds resolves half a microsecond.
		micros := rapid.Int64Range(1e14, 4e15).Draw(t, "micros")
		wantCreated(t, withCreated(t, micros), micros*1000)
		wantCreated(t, withCreated(t, float64(micros)/1e6), micros*1000)
		wantCreated(t, fmt.Appendf(nil, `{"c":%.17e}`, float64(micros)/1e6), micros*1000)
	})
}
