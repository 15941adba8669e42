package payload

import (
	"encoding/json"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/holdfast-mqtt/holdfast/internal/document/raw"
)

// Unmarshal reads a well-formed CBOR map or JSON object into a Go value.
func Unmarshal(body []byte, into any) error {
	if text, isJSON := raw.Sniff(body); isJSON {
		return json.Unmarshal(text, into)
	}
	return Decode(body, into)
}

// Decode needs a body that the envelope has found well formed.
// The codec cannot read tag 1001 into a time.Time, so those become text first.
func Decode(body []byte, into any) error {
	return decoder.Unmarshal(replaceTagged(body, tagExtendedTime, asTextTime), into)
}

func asTextTime(out, in []byte) (extended, rest []byte, ok bool) {
	content := in[readHead(in).size:]
	// The codec passes over tags, so each tag of a chain would read all that follows.
	if readHead(content).major != majorMap {
		return nil, nil, false
	}
	var parts map[int]int64
	rest, err := decoder.UnmarshalFirst(content, &parts)
	seconds, ok := parts[1]
	if err != nil || !ok {
		return nil, nil, false
	}
	t := time.Unix(seconds, parts[-3]*1e6+parts[-6]*1e3+parts[-9])
	text, err := cbor.Marshal(cbor.Tag{Number: tagTextTime, Content: t.UTC().Format(time.RFC3339Nano)})
	return append(out, text...), rest, err == nil
}
