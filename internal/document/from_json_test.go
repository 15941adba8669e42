package document_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/document"
)

func TestFromJSON(t *testing.T) {
	for text, want := range map[string]string{
		"\xef\xbb\xbf{ }\r\n":               "a0",
		`{"b":[true,false,null],"a":{}}`:    "a2 6162 83 f5 f4 f6 6161 a0",
		`{"":[0,23,24,-1,-257]}`:            "a1 60 85 00 17 1818 20 390100",
		`{"":1790000000123456789}`:          "a1 60 1b 18d75b842b4ecd15",
		`{"":18446744073709551615}`:         "a1 60 1b ffffffffffffffff",
		`{"":18446744073709551616}`:         "a1 60 c2 49 010000000000000000",
		`{"":[21.5,1.0,1e2,0.1]}`:           "a1 60 84 f94d60 f93c00 f95640 fb3fb999999999999a",
		`{"":"\u00e9\ud83d\ude42\n\uFFFD"}`: "a1 60 6a c3a9 f09f9982 0a efbfbd",
	} {
		if got, err := document.FromJSON([]byte(text)); err != nil || !bytes.Equal(got, unhex(want)) {
			t.Errorf("%s gave %x, %v; want %s", text, got, err, want)
		}
	}
}

func TestFromJSONSaysWhatItCannotKeep(t *testing.T) {
	for text, want := range map[string]string{
		``:                         "not valid JSON",
		`{a:1}`:                    "at byte 1; put keys and text in double quotes",
		`{"a":NaN}`:                "JSON has no NaN or Infinity",
		`{"a":-Infinity}`:          "JSON has no NaN or Infinity",
		`{"a":[1, ]}`:              "remove the comma",
		`{"a":}`:                   "not valid JSON",
		`{} {}`:                    "not valid JSON",
		`[{}]`:                     "not a JSON object",
		`7`:                        "not a JSON object",
		"{\"a\":\"\xe9\"}":         "not UTF-8",
		`{"a":{"b":1,"\u0062":2}}`: `the key "b" is in one object twice`,
		`{"a":"\ud83d"}`:           "surrogate",
		`{"\ud83d":1}`:             "surrogate",
		`{"a":[-1e999]}`:           "-1e999 is beyond",
		`{"a":` + strings.Repeat("9", 1<<20) + `}`:                        "is beyond",
		`{"a":` + strings.Repeat("[", 64) + strings.Repeat("]", 64) + `}`: "64 levels",
	} {
		if _, err := document.FromJSON([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s gave %v; want %q", text, err, want)
		}
	}
}
