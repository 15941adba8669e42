package envelope_test

import (
	"bytes"
	"cmp"
	"reflect"
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/envelope"
)

// A lenient route stores what Read returns beside its error, so each case states all of it.
func TestWhatIsReadBesideABrokenRule(t *testing.T) {
	good := unhex(goodHex)
	type message = envelope.Message
	for name, c := range map[string]struct {
		properties, contentType string
		payload                 []byte
		reason                  envelope.Reason
		// change turns the good message into the expected one.
		change func(*message)
	}{
		"nothing broken":         {"i=7 t=1 x=y", "", good, "", func(*message) {}},
		"version as sent":        {"i=7 t=1 v=01.x v=2", "", good, "", func(m *message) { m.Version = "01.x" }},
		"one ID spelled twice":   {"i=7 i=07 t=1 t=+1", "", good, "", func(*message) {}},
		"two IDs":                {"i=7 i=8 i=7 t=1", "", good, envelope.BadID, noID},
		"a good and a bad ID":    {"i=7 i=x t=1", "", good, envelope.BadID, noID},
		"names have a case":      {"I=7 t=1", "", good, envelope.MissingID, noID},
		"property hides bad i":   {"i=7 t=1", "", unhex("a2 6169 80 6163 1a6ab13b80"), "", func(*message) {}},
		"bad property hides i":   {"i=x t=1", "", unhex("a2 6169 07 6163 1a6ab13b80"), envelope.BadID, noID},
		"tenant in the payload":  {"i=7", "", unhex("a2 6174 01 6163 1a6ab13b80"), envelope.MissingTenant, noTenant},
		"two tenants":            {"i=7 t=1 t=2", "", good, envelope.BadTenant, noTenant},
		"ID comes before tenant": {"t=x", "", good, envelope.MissingID, func(m *message) { noID(m); noTenant(m) }},
		"null time":              {"i=7 t=1", "", unhex("a1 6163 f6"), envelope.MissingCreated, noTime},
		"time in an inner map":   {"i=7 t=1", "", unhex("a2 6143 00 6178" + goodHex), envelope.MissingCreated, noTime},
		"two times":              {"i=7 t=1", "", unhex("a2 6163 01 6163 02"), envelope.BadCreated, noTime},
		"bad time, then the ID":  {"t=1", "", unhex("a2 6163 f5 6169 07"), envelope.BadCreated, noTime},
		"unreadable payload":     {"i=7 t=1", "", good[:4], envelope.BadPayload, noBody},
		"unreadable, and no ID":  {"t=1", "", unhex("a3 6169 07 6163 00"), envelope.BadPayload, func(m *message) { noID(m); noBody(m) }},
		"identity in any case":   {"i=7 t=1 e=IDENTITY", "", good, "", encoded("identity")},
		"empty encoding":         {"i=7 t=1 e=", "", good, "", encoded("")},
		"gzip in any case":       {"i=7 t=1 e=GZip e=gzip", "", pack(good), "", encoded("gzip")},
		"gzip called identity":   {"i=7 t=1 e=identity", "", pack(good), "", encoded("gzip")},
		"gzip in two members":    {"i=7 t=1", "", append(pack(good[:2]), pack(good[2:])...), "", encoded("gzip")},
		"gzip twice":             {"i=7 t=1", "", pack(pack(good)), envelope.BadPayload, func(m *message) { m.Encoding = "gzip"; noBody(m) }},
		"gzip that is none":      {"i=7 t=1 e=gzip", "", good, envelope.BadEncoding, encoded("gzip")},
		"unknown encoding":       {"i=7 t=1 e=Zstd", "", good, envelope.BadEncoding, encoded("Zstd")},
		"two encodings":          {"i=7 t=1 e=gzip e=identity", "", good, envelope.BadEncoding, encoded("")},
		"JSON called CBOR":       {"i=7 t=1", "application/cbor", []byte(`{"c":1790000000}`), "", func(m *message) { m.Format = envelope.JSON }},
		"CBOR called JSON":       {"i=7 t=1", "Application/senml+JSON; charset=utf-8", good, envelope.BadPayload, func(*message) {}},
		"another content type":   {"i=7 t=1", "application/octet-stream", good, "", func(*message) {}},
	} {
		t.Run(name, func(t *testing.T) {
			want := message{ID: envelope.FromInt64(7), Tenant: envelope.FromInt64(1), CreatedNanos: second, HasCreated: true, Format: envelope.CBOR}
			want.Body, _ = envelope.Unpack(c.payload)
			c.change(&want)
			got, err := envelope.Read(props(strings.Fields(c.properties)...), c.contentType, c.payload)
			if reasonOf(t, err) != c.reason || !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v, %v\nwant %+v, %s", got, err, want, c.reason)
			}
		})
	}
}

func noID(m *envelope.Message)     { m.ID = envelope.ID{} }
func noTenant(m *envelope.Message) { m.Tenant = envelope.ID{} }
func noTime(m *envelope.Message)   { m.CreatedNanos, m.HasCreated = 0, false }
func noBody(m *envelope.Message)   { noTime(m); m.Format = "" }

func encoded(name string) func(*envelope.Message) {
	return func(m *envelope.Message) { m.Encoding = name }
}

func TestPayloadOnlyHasToBeAWellFormedMap(t *testing.T) {
	beside := func(pair string) []byte { return unhex("a2" + pair + "6163 1a6ab13b80") }
	const goodJSON = `{"c":1790000000}`
	for want, payloads := range map[envelope.Reason][][]byte{
		"": {
			unhex("efbbbf" + goodHex), unhex("d9d9f7" + goodHex), unhex("bf 7f 6163 ff 1a6ab13b80 ff"), unhex("b801 780163 1b000000006ab13b80"),
			beside("61ff 61ff"), beside("a0 f8ff"), beside("f97e00 c0 01"), beside("00 c2 80"), beside("00 a2 00 00 00 00"), beside("6163 1a6ab13b80"),
			[]byte("\xef\xbb\xbf\r\n" + goodJSON + "\r\n"), []byte(`{"\u0063" : 1790000000 }`),
			[]byte(`{"x":"\"c\":1}\\","x":[{"c":2},1e999],"y":"` + "\xff" + `","c":1790000000}`),
			[]byte("\xff\xfe" + strings.Join(strings.Split(goodJSON, ""), "\x00") + "\x00"),
			[]byte("\xfe\xff\x00" + strings.Join(strings.Split(goodJSON, ""), "\x00")),
		},
		envelope.BadPayload: {
			nil, unhex("efbbbf"), unhex("d9d9f7"), unhex("81" + goodHex), unhex("d864" + goodHex), unhex(goodHex + "00"), unhex(goodHex + goodHex),
			beside("00 ff"), beside("00 1c"), beside("00 1f"), beside("00 f800"), beside("00 5f 60 ff"), beside("00 5f 5f ff ff"), beside("00 bf 00 ff"),
			beside("00 5b ffffffffffffffff"), beside("00 9b ffffffffffffffff"), unhex("bb ffffffffffffffff"),
			[]byte("21.5"), []byte(" "), []byte("a161631a6ab13b80"), []byte("[" + goodJSON + "]"), []byte(goodJSON + "\x00"),
			[]byte(goodJSON + goodJSON), []byte(`{c:1}`), []byte(`{"c":1,}`), []byte(`{"c":1,"x":NaN}`), []byte(`{"c":"\`),
		},
	} {
		for _, payload := range payloads {
			for _, sent := range [][]byte{payload, pack(payload)} {
				before := bytes.Clone(sent)
				m, reason := read(t, named, sent)
				if reason != want || (m.CreatedNanos == second) != (want == "") || !bytes.Equal(sent, before) {
					t.Errorf("%q: got %q and %d, want %s", sent, reason, m.CreatedNanos, cmp.Or(want, "a time"))
				}
			}
		}
	}
}

func TestAPayloadCutAnywhereIsRefused(t *testing.T) {
	whole := unhex("bf 6163 1a6ab13b80 6178 9f f9 4d60 5f 41 00 ff d864 a1 00 00 ff ff")
	for _, c := range []struct {
		payload []byte
		want    envelope.Reason
	}{{whole, envelope.BadPayload}, {[]byte(`{"c":1,"x":["\"",{}]}`), envelope.BadPayload}, {pack(whole), envelope.BadEncoding}} {
		if _, reason := read(t, named, c.payload); reason != "" {
			t.Fatalf("%q: %s", c.payload, reason)
		}
		for size := 2; size < len(c.payload); size++ {
			if m, reason := read(t, named, c.payload[:size]); reason != c.want || m.HasCreated {
				t.Errorf("%q: got %q", c.payload[:size], reason)
			}
		}
	}
}
