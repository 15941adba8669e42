package setup_test

import (
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/ops/setup"
)

func TestParseValidFrom(t *testing.T) {
	for text, want := range map[string]string{
		" 1970-01-01 ":                 "1970-01-01T00:00:00Z",
		"1999-12-31T06:30:15.25+02:00": "1999-12-31T04:30:15Z",
		"1999-12-31 06:30":             "1999-12-31T06:30:00Z",
		"1999-12-31 06:30:15 UTC":      "1999-12-31T06:30:15Z",
		"1950-01-01T00:30:00+01:00":    "",
		"2999-01-01":                   "",
		"1970":                         "",
	} {
		at, err := setup.ParseValidFrom(text)
		if (err != nil) != (want == "") || err == nil && at.Format(time.RFC3339Nano) != want {
			t.Errorf("%q: got %v, %v; want %q", text, at, err, want)
		}
	}
	for text, ago := range map[string]time.Duration{"now": 0, "2d ago": 48 * time.Hour} {
		earliest := time.Now().Add(-ago - time.Second)
		if at, err := setup.ParseValidFrom(text); err != nil || at.Before(earliest) || at.After(time.Now().Add(-ago)) {
			t.Errorf("%q: got %v, %v", text, at, err)
		}
	}
}
