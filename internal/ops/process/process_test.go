package process

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/group"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

var must = storetest.Must

func TestMain(m *testing.M) { testenv.Main(m) }

// outcome is what the group makes of a handler's result.
type outcome string

const (
	marked  outcome = "marked"
	counted outcome = "counted against the messages"
	outage  outcome = "an outage"
)

func wantOutcome(t *testing.T, err error, want outcome, says string) {
	t.Helper()
	got := counted
	switch {
	case err == nil:
		got = marked
	case errors.Is(err, group.ErrNotNow):
		got = outage
	}
	if got != want || !strings.Contains(fmt.Sprint(err), says) {
		t.Fatalf("the batch is %s, by %v; want %s, with %q", got, err, want, says)
	}
}

func onTopics(topics ...string) (batch []store.Message) {
	for n, topic := range topics {
		m := storetest.Message(n)
		m.Topic = topic
		batch = append(batch, m)
	}
	return batch
}

// expiring is a context whose time is up when the test says so.
type expiring struct{ context.Context }

func (e expiring) Err() error {
	if e.Context.Err() != nil {
		return context.DeadlineExceeded
	}
	return nil
}

func newExpiring(t *testing.T) (_ context.Context, expire func()) {
	ctx, cancel := context.WithCancel(t.Context())
	return expiring{ctx}, cancel
}

func packed(t *testing.T, text string) string {
	var out bytes.Buffer
	writer := gzip.NewWriter(&out)
	_, err := writer.Write([]byte(text))
	must(t, errors.Join(err, writer.Close()))
	return out.String()
}

func TestEachMessageIsOneLineWithItsKeyAndBody(t *testing.T) {
	for name, c := range map[string]struct{ payload, body string }{
		"CBOR":         {"\xa1\x61t\xf9\x4d\x60", `{"t":21.5}`},
		"JSON in gzip": {packed(t, "{\r\n \"t\": 21.5\n}"), `{"t":21.5}`},
		"a number":     {"21.5", `{"value":21.5}`},
		"an end line":  {"x\n{\"end\":\"A\"}\n", `{"value":"x\n{\"end\":\"A\"}"}`},
		"opaque":       {"\xff\xfe\xfd", ""},
		"cut gzip":     {packed(t, `{"t":21.5}`)[:15], ""},
	} {
		m := storetest.Message(1)
		m.Topic, m.Payload, m.BodyOmitted = "a\n\r\u2028\u0085b", []byte(c.payload), "too large for the store"
		var sent []byte
		must(t, sendLines([]store.Message{m}, func(lines []byte) error {
			sent = lines
			return nil
		}))
		var line struct {
			Key                string `json:"_id"`
			Topic, BodyOmitted string
			Payload            []byte
			Body               json.RawMessage
		}
		must(t, json.Unmarshal(sent, &line))
		if bytes.IndexAny(sent, "\n\r\u2028\u0085") != len(sent)-1 || line.Key != m.Key.String() || line.Topic != m.Topic ||
			string(line.Payload) != c.payload || string(line.Body) != c.body || (line.BodyOmitted == "") != (c.body != "") {
			t.Errorf("%s: %s", name, sent)
		}
	}
}

func TestOnlyAnAnswerWithTheTokenCounts(t *testing.T) {
	for line, want := range map[string]answer{
		"done T":                 {verdict: done},
		"\ufeff done\tT \r":      {verdict: done},
		"failed T":               {verdict: failed},
		"failed T no such meter": {failed, "no such meter"},
		"later T away":           {later, "away"},
		"done":                   {},
		"done U":                 {},
		"done TT":                {},
		"done T is what I'd say": {},
		"not done T":             {},
		"ok T":                   {},
		`{"end":"T"}`:            {},
	} {
		got, isAnswer := parseAnswer(line, "T")
		if isAnswer != (want != answer{}) || isAnswer && got != want {
			t.Errorf("%q: %+v, %t", line, got, isAnswer)
		}
	}
}
