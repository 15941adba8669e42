package envelope_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/envelope"
)

func FuzzRead(f *testing.F) {
	for _, s := range samples(f) {
		var pairs []string
		for _, p := range s.Properties {
			pairs = append(pairs, p[0]+"="+p[1])
		}
		// The fuzzer makes slow progress on long inputs, and the limits have their own tests.
		if payload := unhex(s.PayloadHex); len(payload) < 1000 {
			f.Add(strings.Join(pairs, "&"), s.ContentType, payload)
		}
	}
	f.Add("t=1&e=identity", "", []byte(`{"i":7,"c":"2026-09-21T16:13:20.5+02:00"}`))
	f.Fuzz(func(t *testing.T, pairs, contentType string, payload []byte) {
		before := bytes.Clone(payload)
		m, err := envelope.Read(props(strings.Split(pairs, "&")...), contentType, payload)
		if !bytes.Equal(payload, before) {
			t.Fatal("the payload was changed")
		}
		if reasonOf(t, err) == "" && (m.ID.IsZero() || m.Tenant.IsZero() || !m.HasCreated || m.Format == "") {
			t.Fatalf("no error, but a field is missing: %+v", m)
		}
		if again, _ := envelope.ParseID(m.ID.String()); again != m.ID {
			t.Fatalf("the stored ID %s reads as %s", m.ID, again)
		}
		if body, _ := envelope.Unpack(payload); !bytes.Equal(body, m.Body) {
			t.Fatalf("Unpack gives %x, and Read %x", body, m.Body)
		}
		if m.HasCreated && m.Format == envelope.JSON {
			checkAgainstStandardLibrary(t, m)
		}
	})
}

func checkAgainstStandardLibrary(t *testing.T, m envelope.Message) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(m.Body, &fields) != nil {
		return // it takes no byte-order mark
	}
	c, found := fields["c"]
	var created time.Time
	if !found || json.Unmarshal(c, &created) == nil && !created.IsZero() && created.UnixNano() != m.CreatedNanos {
		t.Fatalf("c is %s, and was read as %d", c, m.CreatedNanos)
	}
}
