package fields

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func packed(text string) string {
	var buffer bytes.Buffer
	writer := gzip.NewWriter(&buffer)
	_, _ = writer.Write([]byte(text))
	_ = writer.Close()
	return buffer.String()
}

func TestFieldsOfEachShapeOfPayload(t *testing.T) {
	long := "[" + strings.Repeat("1,", maxElements) + "1]"
	wordy := `{"` + strings.Repeat("k", MaxNameBytes) + `":1}`
	var many []string
	for i := range maxFields + 1 {
		many = append(many, fmt.Sprintf(`"%d":0`, i))
	}
	crowded := "{" + strings.Join(many, ",") + "}"
	for payload, want := range map[string][]Field{
		`{"t": 21.50, "on": true, "n": null, "s": "a\"b"}`: {{"/t", Number, "21.50"}, {"/on", Bool, "true"}, {"/n", Null, ""}, {"/s", Text, `a"b`}},
		`{"a": {"b": [1, {"c": 2}]}, "a/b": 3, "~": {}}`:   {{"/a/b/0", Number, "1"}, {"/a/b/1/c", Number, "2"}, {"/a~1b", Number, "3"}, {"/~0", Nested, "{}"}},
		"\xa1\x61n\x1b\x00\x20\x00\x00\x00\x00\x00\x01":    {{"/n", Number, "9007199254740993"}},
		packed(`{"t":-1}`):                  {{"/t", Number, "-1"}},
		"21.5\r\n\x00":                      {{"/value", Number, "21.5"}},
		"ON":                                {{"/value", Text, "ON"}},
		"{}":                                nil,
		`{"t":1,"wave":` + long + `,"u":2}`: {{"/t", Number, "1"}, {"/wave", Nested, long}, {"/u", Number, "2"}},
		`{"t":1,"m":` + wordy + `}`:         {{"/t", Number, "1"}, {"/m", Nested, wordy}},
		crowded:                             {{"", Nested, crowded}},
	} {
		got, err := Of([]byte(payload))
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%.60q: got %.200v, %v", payload, got, err)
		}
		for _, field := range got {
			if field.Name != "" && CheckName(field.Name) != nil {
				t.Errorf("the name %q is refused", field.Name)
			}
		}
	}
	if _, err := Of([]byte{0xff, 0xfe, 0}); err == nil {
		t.Error("opaque bytes have fields")
	}
	for _, name := range []string{"", "temperature", "/a~2", "/\xff", "/" + strings.Repeat("k", MaxNameBytes)} {
		if CheckName(name) == nil {
			t.Errorf("%.20q passes for a name", name)
		}
	}
}
