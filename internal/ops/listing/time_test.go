package listing_test

import (
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
)

func TestParseTime(t *testing.T) {
	// In this zone it is the next day already.
	now := time.Date(2026, 3, 8, 12, 0, 0, 0, time.UTC).In(time.FixedZone("", 13*3600))
	for text, want := range map[string]string{
		"15m":                              "2026-03-08T11:45:00.000Z",
		"7d ago":                           "2026-03-01T12:00:00.000Z",
		"2026-03-01":                       "2026-03-01T00:00:00.000Z",
		"2026-03-01 06:30":                 "2026-03-01T06:30:00.000Z",
		"2026-03-01T06:30:00.25+02:00":     "2026-03-01T04:30:00.250Z",
		" Now ":                            "2026-03-08T12:00:00.000Z",
		"18:40":                            "2026-03-08T18:40:00.000Z",
		"6:05":                             "2026-03-08T06:05:00.000Z",
		"06:30:15 UTC":                     "2026-03-08T06:30:15.000Z",
		"2.5 h":                            "2026-03-08T09:30:00.000Z",
		"2026-03-01 06:30:15":              "2026-03-01T06:30:15.000Z",
		"2026-03-01 06:30:15 UTC":          "2026-03-01T06:30:15.000Z",
		"2026-03-01\u00a006:30:15.210 utc": "2026-03-01T06:30:15.210Z",
		"2026-03-01T06:30:15.210Z":         "2026-03-01T06:30:15.210Z",
		"2026-03-01 06:30:15.21 +0000 UTC": "2026-03-01T06:30:15.210Z",
		"2026-03-01 06:30 +02:00":          "2026-03-01T04:30:00.000Z",
		"20260301T063015Z":                 "2026-03-01T06:30:15.000Z",
		"2026-03-01 06:30 CET":             "",
		"24:10":                            "",
		"UTC":                              "",
		"":                                 "",
		"01/02/2026":                       "",
		"15":                               "",
	} {
		if got, err := listing.ParseTime(text, now); table.Time(got) != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %v, %v; want %q", text, got, err, want)
		}
	}
}

func TestParseExpiry(t *testing.T) {
	now := time.Date(2026, 3, 8, 12, 0, 0, 0, time.UTC)
	const refused = "refused"
	for text, want := range map[string]string{
		"Never": "", "2d": "2026-03-10T12:00:00.000Z", "18:40": "2026-03-08T18:40:00.000Z", "2027-01-31 06:30:15.210 UTC": "2027-01-31T06:30:15.210Z",
		"now": refused, "06:00": refused, "2d ago": refused, "": refused,
	} {
		at, err := listing.ParseExpiry(text, now)
		got := table.Time(at)
		if err != nil {
			got = refused
		}
		if got != want {
			t.Errorf("%q: got %v, %v; want %q", text, at, err, want)
		}
	}
}
