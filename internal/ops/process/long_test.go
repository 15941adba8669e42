//go:build long && unix

package process

import (
	"bytes"
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
)

func TestLongHugeBodiesGoInSeveralBatches(t *testing.T) {
	const body = 3 << 20
	batch, payload := storetest.Messages(0, 14), packed(t, `{"a":"`+strings.Repeat("a", body)+`"}`)
	for i := range batch {
		batch[i].Payload = []byte(payload)
	}
	sent := 0
	must(t, sendLines(batch, func(lines []byte) error {
		if len(lines) > fullBatchBytes+body {
			t.Errorf("one batch has %d bytes", len(lines))
		}
		for line := range bytes.Lines(lines) {
			if len(line) < body || !bytes.Contains(line[:100], []byte(batch[sent].Key.String())) {
				t.Errorf("line %d is %.100s", sent, line)
			}
			sent++
		}
		return nil
	}))
	if sent != len(batch) {
		t.Errorf("sent %d of %d messages", sent, len(batch))
	}
}

func TestLongCloseKillsAProgramThatIgnoresTheEndOfItsInput(t *testing.T) {
	s := newScripted(t, `batch; echo done $token; trap '' TERM; sleep 1000`)
	must(t, s.Start(t.Context()))
	s.Close()
	s.awaitDeath("starts")
}
