package drops

import (
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
)

// The save under way may hold the very entry that a round needs, so the round must not finish before it.
func TestASaveWaitsForTheOneUnderWay(t *testing.T) {
	var l Ledger
	second := make(chan error, 1)
	_ = l.save(func([]ledger.Numbered, []uint64) error {
		go func() { second <- l.save(func([]ledger.Numbered, []uint64) error { return nil }) }()
		select {
		case <-second:
			t.Fatal("the second save has overtaken the first")
		case <-time.After(50 * time.Millisecond):
		}
		return nil
	})
	if err := <-second; err != nil {
		t.Fatal(err)
	}
}
