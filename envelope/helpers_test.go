package envelope_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"flag"
	"os"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/holdfast-mqtt/holdfast/envelope"
)

const (
	someUUID = "0199f3a2-7c1e-7b52-9a40-5d1c8e2f6b37"
	uuidHex  = "0199f3a27c1e7b529a405d1c8e2f6b37"
	second   = int64(1790000000_000000000) // 2026-09-21T14:13:20Z
	// goodHex is {"c": 1790000000}.
	goodHex = "a1 6163 1a6ab13b80"
)

// failer is what *testing.T and *rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// reasonOf also holds every error in these tests to what Error promises.
func reasonOf(t failer, err error) envelope.Reason {
	t.Helper()
	if err == nil {
		return ""
	}
	e, ok := errors.AsType[*envelope.Error](err)
	if !ok || e == nil || e.Reason == "" {
		t.Fatalf("%#v is not an *Error with a reason", err)
		return ""
	}
	unprintable := strings.ContainsFunc(e.Detail, func(r rune) bool { return !unicode.IsPrint(r) })
	if unprintable || !utf8.ValidString(e.Detail) || len(e.Detail) >= 1024 || !strings.Contains(e.Detail, "; ") {
		t.Fatalf("the detail is not one short, printable line of cause and cure: %q", e.Detail)
	}
	return e.Reason
}

// props reads "name=value" pairs.
func props(pairs ...string) (properties []envelope.Property) {
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		properties = append(properties, envelope.Property{Name: name, Value: value})
	}
	return properties
}

func pack(data []byte) []byte {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, _ = w.Write(data)
	_ = w.Close()
	return packed.Bytes()
}

// TestMain seeds the property tests. -rapid.seed still overrides it.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func read(t failer, properties []envelope.Property, payload []byte) (envelope.Message, envelope.Reason) {
	t.Helper()
	m, err := envelope.Read(properties, "", payload)
	return m, reasonOf(t, err)
}

// named is the least that a message needs beside its payload.
var named = props("i=7", "t=1")
