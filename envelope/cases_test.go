package envelope_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"os"
	"testing"

	"github.com/holdfast-mqtt/holdfast/envelope"
)

type sample struct {
	Name        string
	Properties  [][2]string
	ContentType string
	PayloadHex  string
	Want        struct {
		Tenant, ID   string
		CreatedNanos int64 `json:",string"`
		Failed       envelope.Reason
	}
}

func samples(t testing.TB) (all []sample) {
	data, err := os.ReadFile("testdata/envelopes.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(data) {
		var s sample
		if err := json.Unmarshal(line, &s); err != nil {
			t.Fatal(err)
		}
		all = append(all, s)
	}
	if len(all) == 0 {
		t.Fatal("there are no samples")
	}
	return all
}

func unhex(text string) []byte {
	data, err := hex.DecodeString(string(bytes.ReplaceAll([]byte(text), []byte(" "), nil)))
	if err != nil {
		panic(err)
	}
	return data
}

func TestSamples(t *testing.T) {
	for _, s := range samples(t) {
		t.Run(s.Name, func(t *testing.T) {
			var properties []envelope.Property
			for _, p := range s.Properties {
				properties = append(properties, envelope.Property{Name: p[0], Value: p[1]})
			}
			m, err := envelope.Read(properties, s.ContentType, unhex(s.PayloadHex))
			if got := reasonOf(t, err); got != s.Want.Failed {
				t.Fatalf("reason %q (%v), want %q", got, err, s.Want.Failed)
			}
			if err == nil && (m.Tenant.String() != s.Want.Tenant || m.ID.String() != s.Want.ID || m.CreatedNanos != s.Want.CreatedNanos) {
				t.Errorf("got tenant %s, ID %s, created %d; want %+v", m.Tenant, m.ID, m.CreatedNanos, s.Want)
			}
		})
	}
}
