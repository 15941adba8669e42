package document_test

import (
	"encoding/hex"
	"errors"
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/document"
	"github.com/holdfast-mqtt/holdfast/internal/document/raw"
)

func unhex(text string) []byte {
	data, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		panic(err)
	}
	return data
}

func wantJSON(t *testing.T, body []byte, want string) {
	t.Helper()
	if got, err := document.ToJSON(body); err != nil || string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestCBORValuesAsJSON(t *testing.T) {
	for name, c := range map[string]struct{ cbor, want string }{
		"smallest long":         {"3b 7fffffffffffffff", "-9223372036854775808"},
		"largest unsigned":      {"1b ffffffffffffffff", "18446744073709551615"},
		"smallest negative":     {"3b ffffffffffffffff", "-18446744073709551616"},
		"bignum":                {"c2 49 010000000000000001", "18446744073709551617"},
		"small bignum":          {"c3 42 0009", "-10"},
		"huge bignum":           {"c2 58 81 01" + strings.Repeat("00", 128), `"0x1` + strings.Repeat("00", 128) + `"`},
		"huge negative bignum":  {"c3 58 81" + strings.Repeat("ff", 129), `"-0x1` + strings.Repeat("00", 129) + `"`},
		"bignum of no bytes":    {"c2 61 78", `"x"`},
		"decimal":               {"c4 82 21 19 0866", "21.50"},
		"decimal below one":     {"c4 82 23 26", "-0.0007"},
		"whole decimal":         {"c4 82 00 07", "7"},
		"far decimal":           {"c4 82 1b ffffffffffffffff 07", "7e18446744073709551615"},
		"decimal of three":      {"c4 83 01 02 03", "[1,2,3]"},
		"floats":                {"83 f9 4d60 fa 3e800000 fb 3fb999999999999a", "[21.5,0.25,0.1]"},
		"tiny and huge floats":  {"82 fb 0000000000000001 fb 7fefffffffffffff", "[5e-324,1.7976931348623157e+308]"},
		"floats JSON lacks":     {"83 f9 7e00 f9 7c00 f9 fc00", `["NaN","Infinity","-Infinity"]`},
		"simple values":         {"86 f4 f5 f6 f7 e0 f8ff", "[false,true,null,null,null,null]"},
		"bytes":                 {"43 00fffe", `"AP/+"`},
		"chunks":                {"82 5f 4100 42fffe ff 7f 6161 60 6162 ff", `["AP/+","ab"]`},
		"text":                  {"68 c3a9 f09f9982 22 5c", `"é🙂\"\\"`},
		"unprintable text":      {"6f 00 1b 7f 0a c29b e280ae f3a08081 09 0d", `"\u0000\u001b\u007f\n\u009b\u202e\udb40\udc01\t\r"`},
		"invalid UTF-8":         {"63 61 ff 62", "\"a\uFFFDb\""},
		"epoch time":            {"c1 1a 6ab13b80", `"2026-09-21T14:13:20Z"`},
		"extended time":         {"d903e9 a2 01 1a6ab13b80 28 07", `"2026-09-21T14:13:20.000000007Z"`},
		"time that is none":     {"c0 61 78", `"x"`},
		"time in a broken time": {"82 c1 81 c1 00 c1 00", `[[0],"1970-01-01T00:00:00Z"]`},
		"time out of range":     {"c1 1b 0000010000000000", "1099511627776"},
		"UUID":                  {"d825 50 0199f3a27c1e7b529a405d1c8e2f6b37", `"0199f3a2-7c1e-7b52-9a40-5d1c8e2f6b37"`},
		"UUID of a wrong size":  {"d825 41 00", `"AA=="`},
		"other tags":            {"82 d820 6178 d9d9f7 d90102 d864 81 01", `["x",[1]]`},
		"empty and open-ended":  {"9f a0 80 bf ff 9f ff ff", "[{},[],{},[]]"},
		"keys of other types":   {"a7 01 00 20 00 42 00ff 00 f5 00 f6 00 f9 3e00 00 82 01 02 00", `{"1":0,"-1":0,"0x00ff":0,"true":0,"null":0,"1.5":0,"cbor:820102":0}`},
		"UUID key":              {"a1 d825 50 0199f3a27c1e7b529a405d1c8e2f6b37 00", `{"0199f3a2-7c1e-7b52-9a40-5d1c8e2f6b37":0}`},
		"keys that collide":     {"a4 01 01 6131 02 63317e32 03 01 04", `{"1":1,"1~2":2,"1~2~2":3,"1~3":4}`},
		"keys mended into one":  {"a2 61 00 01 61 ff 02", "{\"\uFFFD\":1,\"\uFFFD~2\":2}"},
		"keys like operators":   {"a3 62 2478 01 63 612e62 02 60 03", `{"$x":1,"a.b":2,"":3}`},
		"one key in inner maps": {"a2 6161 a1 6161 01 6162 a1 6161 02", `{"a":{"a":1},"b":{"a":2}}`},
	} {
		t.Run(name, func(t *testing.T) { wantJSON(t, unhex("a2 6176"+c.cbor+"617a 00"), `{"v":`+c.want+`,"z":0}`) })
	}
}

func TestJSONBodiesAsJSON(t *testing.T) {
	for name, c := range map[string]struct{ body, want string }{
		"spaces":          {"\xef\xbb\xbf {\r\n\"b\" : [ 1 , true,false , null ] ,\t\"a\":{ } }\n", `{"b":[1,true,false,null],"a":{}}`},
		"numbers as sent": {`{"v":[21.50,-0,1E999,123456789012345678901234567890]}`, `{"v":[21.50,-0,1E999,123456789012345678901234567890]}`},
		"escapes":         {`{"\u0061\u0000":"\u00e9\/\ud83d\ude42\ud800"}`, "{\"a\uFFFD\":\"é/🙂\uFFFD\"}"},
		"repeated key":    {`{"a":1,"a":2}`, `{"a":1,"a~2":2}`},
		"invalid UTF-8":   {"{\"a\":\"\xe9\"}", "{\"a\":\"\uFFFD\"}"},
		"UTF-16":          {"\xff\xfe{\x00\"\x00\xe9\x00\"\x00:\x001\x00}\x00", `{"é":1}`},
	} {
		t.Run(name, func(t *testing.T) { wantJSON(t, []byte(c.body), c.want) })
	}
}

func TestOnlyAWholeMapIsConverted(t *testing.T) {
	for _, body := range []string{"", "1", "[]", `"a"`, `{"a":`, "{}{}", "\x80", "\xa1\x00", "\xa0\x00", "\xd9\xd9\xf7", "\xa1\x00" + strings.Repeat("\x81", 64) + "\x00"} {
		if got, err := document.ToJSON([]byte(body)); err == nil {
			t.Errorf("%q gave %s", body, got)
		}
	}
}

func TestABodyThatSwellsIsRefused(t *testing.T) {
	const count = raw.MaxSize / 4
	for name, body := range map[string]string{
		"values": "\xa1\x00\x9f" + strings.Repeat("\xc1\x00", count) + "\xff",
		"keys":   "\xbf" + strings.Repeat("\xf6\xf6", count) + "\xff",
		"text":   `{"a":"` + strings.Repeat("\x7f\x7f", count) + `"}`,
	} {
		if _, err := document.ToJSON([]byte(body)); !errors.Is(err, document.ErrTooLarge) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
