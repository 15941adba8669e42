package journal

import (
	"bytes"
	"log/slog"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Pebble keeps a batch of over half a memtable as it is, so its buffer must not be used again.
func TestBatchesOfAnySizeTakeTurnsAndOutliveAPowerCut(t *testing.T) {
	disk, logger := vfs.NewCrashableMem(), slog.New(slog.DiscardHandler)
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	j, err := Open("journal", disk, logger)
	check(err)
	defer func() { check(j.Close()) }()
	sizes := []int{100, 5 << 20, 5 << 20, 100, 2 << 20, 100}
	keyOf := func(i int) []byte { return blockKey(1, uint64(i)) }
	valueOf := func(i int) []byte { return bytes.Repeat([]byte{byte(i)}, sizes[i]) }
	batch := j.NewBatch()
	for i := range sizes {
		batch.set(keyOf(i), valueOf(i))
		awaitSync, err := j.StartWrite(batch)
		check(err)
		check(awaitSync())
	}
	survivor, err := Open("journal", disk.CrashClone(vfs.CrashCloneCfg{}), logger)
	check(err)
	defer func() { check(survivor.Close()) }()
	for _, from := range []*Journal{j, survivor} {
		for i := range sizes {
			if got, err := from.get(keyOf(i)); err != nil || !bytes.Equal(got, valueOf(i)) {
				t.Errorf("batch %d has %d bytes: %v", i, len(got), err)
			}
		}
	}
}
