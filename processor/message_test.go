package processor_test

import (
	"bytes"
	"compress/gzip"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/processor"
)

func TestDecodeReadsEveryKindOfPayload(t *testing.T) {
	t.Parallel()
	type body struct {
		Value any       `json:"value"`
		Watts int       `json:"w"`
		At    time.Time `json:"c"`
	}
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = packer.Write([]byte(`{"w": 7}`))
	_ = packer.Close()
	for payload, want := range map[string]body{
		`{"w": 7}`:                  {Watts: 7},
		"\xef\xbb\xbf{\"w\":7}\x00": {Watts: 7},
		packed.String():             {Watts: 7},
		"\xa2\x61w\x07\x61c\xd9\x03\xe9\xa2\x01\x01\x28\x05": {Watts: 7, At: time.Unix(1, 5).UTC()},
		"21.5\r\n": {Value: 21.5},
		"ON":       {Value: "ON"},
		"":         {Value: ""},
	} {
		var got body
		if err := (processor.Message{Payload: []byte(payload)}).Decode(&got); err != nil || got != want {
			t.Errorf("%q gives %+v, %v", payload, got, err)
		}
	}
	for _, payload := range []string{"\x00\x01\xff", `{"w": "seven"}`, "\x1f\x8b\x08cut"} {
		wantWords(t, processor.Message{Topic: "1/pump/flow", Payload: []byte(payload)}.Decode(&body{}), `cannot decode the payload on "1/pump/flow"`)
	}
}
