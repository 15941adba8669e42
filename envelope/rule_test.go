package envelope_test

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/fxamacker/cbor/v2"
	"pgregory.net/rapid"

	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/document"
)

type rule = envelope.Rule

var arrival = time.Date(2026, time.September, 22, 8, 0, 0, 123456789, time.UTC)

func readBy(t failer, r rule, p envelope.Publish) (envelope.Message, envelope.Reason) {
	t.Helper()
	reader, err := envelope.NewReader(r)
	if err != nil {
		t.Fatalf("%+v: %v", r, err)
	}
	p.Topic, p.Received = cmp.Or(p.Topic, "1/plug/state"), cmp.Or(p.Received, arrival)
	p.Properties = append(p.Properties, props("t=1")...)
	m, err := reader.Read(p)
	return m, reasonOf(t, err)
}

// payloadOf reads text that starts with "hex " as hex.
func payloadOf(text string) []byte {
	digits, isHex := strings.CutPrefix(text, "hex ")
	if !isHex {
		return []byte(text)
	}
	data, err := hex.DecodeString(strings.ReplaceAll(digits, " ", ""))
	if err != nil {
		panic(err)
	}
	return data
}

func idOf(m envelope.Message) string { return cmp.Or(m.TextID, m.ID.String()) }

func TestAnIDAtAPointer(t *testing.T) {
	for _, c := range []struct{ pointer, payload, want string }{
		{"/k", `{"k":"m-00017/B"}`, "m-00017/B"},
		{"/k", `{"k":17}`, "17"},
		{"/k", `{"k":"17"}`, "17"},
		{"/k", `{"k":"017"}`, "017"},
		{"/k", `{"k":"+17"}`, "+17"},
		{"/k", `{"k":-3}`, "-3"},
		{"/k", `{"k":123456789012345678901234567890}`, "123456789012345678901234567890"},
		{"/k", `{"k":"{` + strings.ToUpper(someUUID) + `}"}`, someUUID},
		{"/k", `{"k":"a\u0000b"}`, "0x610062"},
		{"/k", "{\"k\":\"a\xff\"}", "0x61ff"},
		{"/k", `{"k":"x","k":"x"}`, "x"},
		{"/k", `{"\u006b":"x"}`, "x"},
		{"/k", "\xef\xbb\xbf {\"k\":\"x\"}\r\n\x00\x00", "x"},
		{"/a~1b/~0/1", `{"a/b":{"~":["no","yes"]}}`, "yes"},
		{"/1/k", `[{"k":1},{"k":2}]`, "2"},
		{"/0", `{"0":"key"}`, "key"},
		{"/k", "hex a1 616b 43010203", "0x010203"},
		{"/k", "hex a1 616b 50" + uuidHex, someUUID},
		{"/k", "hex a1 616b d825 50" + uuidHex, someUUID},
		{"/k", "hex a1 616b 00", "0"},
		{"/k", "hex a1 616b 00 000a", "0"},
		{"/0/-2", "hex 81 a1 21 6178", "x"},
		{"/a/k", "hex d9d9f7 bf 6161 d87b a1 616b 6178 ff", "x"},

		{"/k", `{"K":1}`, "missing_id"},
		{"/k", `{"k":null}`, "missing_id"},
		{"/k", `{"x":{"k":1}}`, "missing_id"},
		{"/01", `[1,2]`, "missing_id"},
		{"/k/x", `{"k":"text"}`, "missing_id"},
		{"/k", `{"k":1`, "missing_id"},
		{"/k", "Online", "missing_id"},
		{"/k", "", "missing_id"},
		{"/k", `{"k":""}`, "bad_id"},
		{"/k", `{"k":1.5}`, "bad_id"},
		{"/k", `{"k":true}`, "bad_id"},
		{"/k", `{"k":{}}`, "bad_id"},
		{"/k", `{"k":"x","k":"X"}`, "bad_id"},
		{"/k", `{"k":"00000000-0000-0000-0000-000000000000"}`, "bad_id"},
		{"/k", `{"k":"` + strings.Repeat("x", 1025) + `"}`, "bad_id"},
		{"/k", strings.Repeat("[", 65) + strings.Repeat("]", 65), "too_large"},
		{"", `{"i":"017"}`, "17"},
		{"", `{"i":"text"}`, "bad_id"},
	} {
		for _, payload := range [][]byte{payloadOf(c.payload), pack(payloadOf(c.payload))} {
			m, reason := readBy(t, rule{ID: c.pointer, Created: "received"}, envelope.Publish{Payload: payload})
			if got := cmp.Or(string(reason), idOf(m)); got != c.want {
				t.Errorf("%s in %q: got %q, want %q", c.pointer, c.payload, got, c.want)
			}
		}
	}
}

func TestOnlyARuleWithoutAnIDReadsTheProperty(t *testing.T) {
	for id, wanted := range map[string]string{"": "7", "/k": "x", "none": ""} {
		m, reason := readBy(t, rule{ID: id, Created: "received"}, envelope.Publish{Properties: props("i=7"), Payload: []byte(`{"i":8,"k":"x"}`)})
		if reason != "" || idOf(m) != wanted {
			t.Errorf("id: %q gives %q, %q", id, idOf(m), reason)
		}
	}
}

func TestATimeAtAPointer(t *testing.T) {
	const onArrival = "2026-09-22T08:00:00.123Z on arrival"
	tallinn := rule{Zone: "Europe/Tallinn"}
	for _, c := range []struct {
		rule        rule
		value, want string
	}{
		{rule{}, `1790000000`, "2026-09-21T14:13:20Z"},
		{rule{}, `"1790000000123"`, "2026-09-21T14:13:20.123Z"},
		{rule{}, `1790000000123456789`, "2026-09-21T14:13:20.123456789Z"},
		{rule{}, `1790000000.25`, "2026-09-21T14:13:20.25Z"},
		{rule{}, `1.790000000123e12`, "2026-09-21T14:13:20.123Z"},
		{rule{}, `"2026-09-21 14:13:20"`, "2026-09-21T14:13:20Z"},
		{rule{Unit: "ms"}, `1790000000123.5`, "2026-09-21T14:13:20.1235Z"},
		{rule{Unit: "us"}, `1790000000123456`, "2026-09-21T14:13:20.123456Z"},
		{rule{Unit: "s"}, `1790000000123`, "bad_created"},
		// Three weeks of uptime in milliseconds would pass for the year 2026 in seconds.
		{rule{Unit: "ms"}, `1790000000`, onArrival},
		{tallinn, `"2026-07-01T12:00:00"`, "2026-07-01T09:00:00Z"},
		{tallinn, `"2026-01-01T12:00:00"`, "2026-01-01T10:00:00Z"},
		{tallinn, `"2026-07-01T12:00:00Z"`, "2026-07-01T12:00:00Z"},
		{tallinn, `"2026-07-01T12:00:00-04:00"`, "2026-07-01T16:00:00Z"},
		{tallinn, `1790000000`, "2026-09-21T14:13:20Z"},
		{tallinn, `"2026-03-29T03:30:00"`, "2026-03-29T01:30:00Z"}, // skipped
		{tallinn, `"2026-03-29T04:30:00"`, "2026-03-29T01:30:00Z"},
		{rule{Layout: "%d/%m/%Y %H:%M"}, `"05/11/2026 10:03"`, "2026-11-05T10:03:00Z"},
		{rule{Layout: "%d/%m/%Y %H:%M"}, `"5/1/2026 9:03"`, "2026-01-05T09:03:00Z"},
		{rule{Layout: "%d/%m/%Y %H:%M"}, `"31/02/2026 10:03"`, "bad_created"},
		{rule{Layout: "%d/%m/%Y %H:%M"}, `"2026-11-05T10:03:00Z"`, "2026-11-05T10:03:00Z"},
		{rule{Layout: "%d.%m.%y %I:%M:%S %p", Zone: "Asia/Kolkata"}, `"05.11.26 01:03:04 PM"`, "2026-11-05T07:33:04Z"},
		{rule{Layout: "%d %b %Y %H:%M %z", Zone: "Asia/Kolkata"}, `"05 Nov 2026 10:03 +0000"`, "2026-11-05T10:03:00Z"},
		{rule{Layout: "%Y%m%d"}, `20260304`, "2026-03-04T00:00:00Z"},
		{rule{Layout: "%Y%m%d%H%M%S"}, `20261304101500`, "bad_created"},
		{rule{Layout: "%Y%m%d"}, `2026034`, "bad_created"},
		{rule{Layout: "%a %B %e %T.%f %Y"}, `"thursday NOV  5 10:03:04.25 2026"`, "2026-11-05T10:03:04.25Z"},
		{rule{Layout: "%D %-I:%M%p"}, `"11/05/26 12:03am"`, "2026-11-05T00:03:00Z"},
		{rule{Layout: "%y/%m/%d,%R%:z"}, `"26/11/05,10:03-03:30"`, "2026-11-05T13:33:00Z"},
		{rule{Layout: "%Y年%m月%d日 %H時 MST 0"}, `"2026年11月5日 10時 MST 0"`, "2026-11-05T10:00:00Z"},
		{rule{Layout: "%d/%m/%Y %H:%M"}, `"05/11/2026 24:03"`, "bad_created"},
		{rule{Layout: "%d/%m/%Y %H:%M"}, `"05/11/2026 10:03:07"`, "bad_created"},
		{rule{Layout: "%d/%m/%Y"}, `"00/00/0000"`, onArrival},
		{rule{Layout: "%d/%m/%y"}, `"01/01/70"`, onArrival},
		{rule{Layout: "%d/%m/%y"}, `"00/00/00"`, onArrival},
		{rule{}, `0`, onArrival},
		{rule{}, `-1`, onArrival},
		{rule{}, `946684799`, onArrival},
		{rule{}, `946684800`, "2000-01-01T00:00:00Z"},
		{tallinn, `"1970-01-01T00:00:09"`, onArrival},
		{rule{}, `"0001-01-01T00:00:00Z"`, onArrival},
		{rule{}, `"0000-00-00T00:00:00"`, onArrival},
		{rule{Layout: "%d/%m/%Y"}, `"01/01/1601"`, onArrival},
		{rule{}, `"soon"`, "bad_created"},
		{rule{}, `"9999-01-01T00:00:00Z"`, "bad_created"},
		{rule{}, `[1790000000]`, "bad_created"},
		{rule{}, `null`, "missing_created"},
	} {
		c.rule.ID, c.rule.Created = "none", "/p/ts"
		text := []byte(`{"p":{"ts":` + c.value + `}}`)
		asCBOR, err := document.FromJSON(text)
		if err != nil {
			t.Fatal(err)
		}
		for _, payload := range [][]byte{text, asCBOR} {
			m, reason := readBy(t, c.rule, envelope.Publish{Payload: payload})
			got := time.Unix(0, m.CreatedNanos).UTC().Format(time.RFC3339Nano)
			if m.CreatedOnArrival {
				got += " on arrival"
			}
			if got := cmp.Or(string(reason), got); got != c.want {
				t.Errorf("%+v on %q: got %s, want %s", c.rule, payload, got, c.want)
			}
		}
	}
}

func TestACBORTagKeepsItsUnit(t *testing.T) {
	m, reason := readBy(t, rule{ID: "none", Created: "/t", Unit: "ms"}, envelope.Publish{Payload: payloadOf("hex a1 6174 c1 1a6ab13b80")})
	if reason != "" || m.CreatedNanos != second {
		t.Errorf("got %d, %q", m.CreatedNanos, reason)
	}
}

func TestEveryLocalTimeComesBackIfItArrivesSoon(t *testing.T) {
	for _, name := range []string{"Europe/Tallinn", "America/New_York", "Australia/Lord_Howe", "Africa/Casablanca"} {
		zone, _ := time.LoadLocation(name)
		reader, err := envelope.NewReader(rule{ID: "none", Created: "/Time", Zone: name})
		if err != nil {
			t.Fatal(err)
		}
		for at := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC); at.Year() == 2026; at = at.Add(25 * time.Minute) {
			payload := fmt.Appendf(nil, `{"Time":%q}`, at.In(zone).Format("2006-01-02T15:04:05"))
			m, _ := reader.Read(envelope.Publish{Payload: payload, Received: at.Add(10 * time.Minute)})
			if m.CreatedNanos != at.UnixNano() {
				t.Fatalf("%s in %s is read as %s, and is %s", payload, name, time.Unix(0, m.CreatedNanos).UTC(), at)
			}
		}
	}
}

func TestALayoutReadsWhatGoWrites(t *testing.T) {
	layouts := map[string]string{
		"%d/%m/%Y %H:%M:%S": "2/1/2006 15:04:05", "%Y%m%d%H%M%S": "20060102150405", "%A, %d %B %y %I:%M:%S %p %z": "Monday, 02 January 06 3:04:05 PM -0700",
		"%a %b %e %T %Y": time.ANSIC, "%d%b%Y %T": "2Jan2006 15:04:05",
	}
	rapid.Check(t, func(t *rapid.T) {
		at := time.Unix(rapid.Int64Range(1e9, 3e9).Draw(t, "seconds"), 0).UTC()
		for layout, inGo := range layouts {
			payload := fmt.Appendf(nil, `{"t":%q}`, at.Format(inGo))
			if m, reason := readBy(t, rule{ID: "none", Created: "/t", Layout: layout}, envelope.Publish{Payload: payload}); m.CreatedNanos != at.UnixNano() {
				t.Fatalf("%s by %s: %d, %q", payload, layout, m.CreatedNanos, reason)
			}
		}
	})
}

func TestContentIsTheTopicAndTheUnpackedBytes(t *testing.T) {
	id := func(topic string, payload []byte) string {
		m, _ := readBy(t, rule{ID: "content", Created: "/t"}, envelope.Publish{Topic: topic, Payload: payload})
		return idOf(m)
	}
	reading := []byte(`{"t":1790000000,"v":1}`)
	// printf 'a/b\0{"t":1790000000,"v":1}' | sha256sum
	const wanted = "content:7889b2b26a43de8a136861a05b17d7ee"
	if got := id("a/b", reading); got != wanted || id("a/b", pack(reading)) != wanted {
		t.Errorf("got %s", got)
	}
	if id("a/c", reading) == wanted || id("a/b", []byte(`{"t":1790000000,"v":2}`)) == wanted {
		t.Error("another reading has the same ID")
	}
	for _, undated := range []string{`{"t":9,"v":1}`, `{"v":1}`, `{"t":"soon"}`} {
		if got := id("a/b", []byte(undated)); got != "" {
			t.Errorf("%s has the ID %s", undated, got)
		}
	}
}

func TestARuleThatNeedsNothingTakesAnyPayload(t *testing.T) {
	bomb := pack(make([]byte, envelope.MaxSize+1))
	for _, payload := range [][]byte{nil, {0}, []byte("ON"), []byte(`{"a":`), {0x1f, 0x8b, 1, 2}, bomb, bytes.Repeat([]byte("["), 100), []byte(`{"i":2.5,"c":"warm"}`)} {
		m, reason := readBy(t, rule{ID: "none", Created: "received"}, envelope.Publish{Payload: payload})
		if reason != "" || idOf(m) != "" || m.CreatedNanos != arrival.Truncate(time.Millisecond).UnixNano() {
			t.Errorf("%.20q: %q, %+v", payload, reason, m)
		}
	}
}

func TestWrongRules(t *testing.T) {
	for _, c := range []struct {
		rule       rule
		key, words string
	}{
		{rule{ID: "msgId"}, "id", "starts with /"},
		{rule{ID: "$.msgId"}, "id", "starts with /"},
		{rule{ID: "/a~b"}, "id", "~0"},
		{rule{ID: "/a/"}, "id", "ends in /"},
		{rule{ID: "received"}, "id", "content or none"},
		{rule{ID: "content", Created: "received"}, "id", "two readings"},
		{rule{Created: "Time"}, "created", "or received"},
		{rule{Created: "/Time\u00a0"}, "created", "white space"},
		{rule{Zone: "Tallinn"}, "zone", "Europe/Tallinn"},
		{rule{Zone: "+02:00"}, "zone", "Etc/GMT-2"},
		{rule{Zone: "Local"}, "zone", "each machine"},
		{rule{Zone: "../../etc/passwd"}, "zone", "no time zone"},
		{rule{Unit: "seconds"}, "unit", "s, ms, us or ns"},
		{rule{Layout: "DD/MM/YYYY"}, "layout", "%d/%m/%Y"},
		{rule{Layout: "%H:%M"}, "layout", "lacks the year"},
		{rule{Layout: "%d/%M/%Y"}, "layout", "%M is the minute"},
		{rule{Layout: "%F %I:%M"}, "layout", "add %p"},
		{rule{Layout: "%F %H:%m:%S"}, "layout", "no minutes"},
		{rule{Layout: "%F %H:%m"}, "layout", "%m twice"},
		{rule{Layout: "%F %"}, "layout", "no field"},
		{rule{Layout: "%F %T %Z"}, "layout", "set zone"},
		{rule{Layout: "%s"}, "layout", "needs no layout"},
		{rule{Layout: "%F %q"}, "layout", "%q"},
	} {
		_, err := envelope.NewReader(c.rule)
		if wrong, ok := errors.AsType[*envelope.RuleError](err); !ok || wrong.Key != c.key || !strings.Contains(wrong.Detail, c.words) {
			t.Errorf("%+v: got %v, want %s: ...%s...", c.rule, err, c.key, c.words)
		}
	}
}

// The payloads here are made by the standard encoders, so the pointers are checked against their idea of a document.
func TestAPointerFindsWhatWasPutThere(t *testing.T) {
	escape := strings.NewReplacer("~", "~0", "/", "~1")
	rapid.Check(t, func(t *rapid.T) {
		id := "x" + rapid.StringMatching(`[ -~äß€]{0,20}`).Draw(t, "id")
		var value any = map[string]any{"id": id, "ts": 1790000000, "other": map[string]any{"id": "decoy", "ts": 1}}
		path := ""
		for range rapid.IntRange(0, 5).Draw(t, "depth") {
			if index := rapid.IntRange(-3, 11).Draw(t, "index"); index >= 0 {
				value, path = append(make([]any, index), value, "after"), fmt.Sprintf("/%d%s", index, path)
			} else {
				key := rapid.StringMatching(`[ -~ä]{1,4}`).Draw(t, "key")
				value, path = map[string]any{key: value, key + "!": []any{"}", nil}}, "/"+escape.Replace(key)+path
			}
		}
		asJSON, _ := json.MarshalIndent(value, "", " ")
		asCBOR, _ := cbor.Marshal(value)
		for _, payload := range [][]byte{asJSON, asCBOR} {
			m, reason := readBy(t, rule{ID: path + "/id", Created: path + "/ts"}, envelope.Publish{Payload: payload})
			if reason != "" || m.TextID != id || m.CreatedNanos != second {
				t.Fatalf("%s in %q: %q, %+v", path, payload, reason, m)
			}
		}
	})
}

func FuzzRule(f *testing.F) {
	for _, payload := range []string{`{"a":[{"id":"x","ts":"2026-10-25T03:30:00"}]}`, `[1,2]` + "\x00", "hex a1 6161 81 a2 626964 4101 627473 fb41daac4ee0100000", "21.5", "ON", `{"ts":"5/11/26"}`} {
		f.Add("/a/0/id", "/a/0/ts", "", uint8(0), payloadOf(payload))
		f.Add("content", "/ts", "%d/%m/%y", uint8(7), payloadOf(payload))
	}
	f.Fuzz(func(t *testing.T, id, created, layout string, choice uint8, payload []byte) {
		r := rule{ID: id, Created: created, Layout: layout, Unit: []string{"", "s", "ms", "us", "ns"}[choice%5], Zone: []string{"", "Europe/Tallinn"}[choice%2]}
		if _, err := envelope.NewReader(r); err != nil {
			return
		}
		before := bytes.Clone(payload)
		m, reason := readBy(t, r, envelope.Publish{Payload: payload})
		if !bytes.Equal(before, payload) || reason == "" && (!m.HasCreated || idOf(m) == "" && id != "none" && !m.CreatedOnArrival) {
			t.Fatalf("%q: %+v", reason, m)
		}
		// A copy must be known as one, whenever it comes.
		if again, _ := readBy(t, r, envelope.Publish{Payload: payload, Received: arrival.Add(time.Second)}); idOf(again) != idOf(m) {
			t.Fatalf("the IDs are %q and %q", idOf(m), idOf(again))
		}
		asMap, err := document.AsMap(m.Body)
		if err != nil && m.Format != "" {
			t.Fatalf("a map has no body: %v", err)
		}
		if body, tooMuch := document.ToJSON(asMap); err == nil && tooMuch == nil && !json.Valid(body) {
			t.Fatalf("the body is %q", body)
		}
	})
}

func ExampleReader() {
	reader, err := envelope.NewReader(envelope.Rule{ID: "/msgId", Created: "/at", Layout: "%d/%m/%Y %H:%M", Zone: "Europe/Tallinn"})
	if err != nil {
		panic(err)
	}
	m, err := reader.Read(envelope.Publish{
		Topic: "1/meter/telemetry", Properties: []envelope.Property{{Name: "t", Value: "1"}},
		Payload: []byte(`{"msgId":"m-17","at":"05/11/2026 10:03","kWh":7}`), Received: time.Now(),
	})
	fmt.Println(m.TextID, time.Unix(0, m.CreatedNanos).UTC(), err)
	// Output: m-17 2026-11-05 08:03:00 +0000 UTC <nil>
}
