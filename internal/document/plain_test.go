package document_test

import (
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/document"
)

func TestTheBodyOfAnyPayload(t *testing.T) {
	const none = ""
	for payload, wanted := range map[string]string{
		"21.5":                  `{"value":21.5}`,
		" -3e2\r\n":             `{"value":-3e2}`,
		"5":                     `{"value":5}`,    // also the CBOR item -22
		"a1":                    `{"value":"a1"}`, // also the CBOR text 1
		"007":                   `{"value":"007"}`,
		"nan":                   `{"value":"nan"}`,
		"21,5 °C":               `{"value":"21,5 °C"}`,
		"ON\x00\x00":            `{"value":"ON"}`,
		"\xef\xbb\xbfON":        `{"value":"ON"}`,
		"true":                  `{"value":true}`,
		"True":                  `{"value":"True"}`,
		"null":                  `{"value":null}`,
		`"online"`:              `{"value":"online"}`,
		"one\ntwo\n":            `{"value":"one\ntwo"}`,
		"":                      `{"value":""}`,
		"[1, {\"a\": 2}]\x00":   `{"value":[1,{"a":2}]}`,
		"[INFO] up":             `{"value":"[INFO] up"}`,
		`{"a":`:                 `{"value":"{\"a\":"}`,
		`1,"admin":true`:        `{"value":"1,\"admin\":true"}`,
		"{\"a\":1} \x00":        `{"a":1}`,
		"\xff\xfe{\x00}\x00":    `{}`,
		"\xa1\x61a\x00":         `{"a":0}`,
		"\xa1\x61a\x00\x00\n":   `{"a":0}`,
		"\x82\x01\x02":          `{"value":[1,2]}`,
		"\xf9\x4d\x60":          `{"value":21.5}`,
		"\xf5":                  `{"value":true}`,
		"\x01\x00\x00\x00":      none,
		"\x42\x01\x02":          none,
		"\xa1\x61a":             none,
		"caf\xe9":               none,
		"\xff\xd8\xff\xe0\x00J": none,
	} {
		asMap, err := document.AsMap([]byte(payload))
		var body []byte
		if err == nil {
			body, err = document.ToJSON(asMap)
		}
		if string(body) != wanted {
			t.Errorf("%q: got %s, %v; want %s", payload, body, err, wanted)
		}
	}
}
