package journal

import (
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
)

// Drops returns the ledger's entries.
func (j *Journal) Drops() (entries []ledger.Numbered, err error) {
	err = loadAll(j, keyDrop, &entries)
	return entries, err
}

// SaveDrops writes and syncs changes of the ledger, apart from the Batch. Any goroutine may call it.
func (j *Journal) SaveDrops(changed []ledger.Numbered, removed []uint64) (err error) {
	if len(changed)+len(removed) == 0 {
		return nil
	}
	defer recoverFatal(&err)
	b := j.NewBatch()
	b.PutDrops(changed, removed)
	if b.err == nil {
		b.err = j.db.Apply(b.pebble, pebble.Sync)
	}
	return errors.Join(b.err, b.pebble.Close())
}

// PutDrops saves changes of the ledger.
func (b *Batch) PutDrops(changed []ledger.Numbered, removed []uint64) {
	for i := range changed {
		put(b, serialKey(keyDrop, changed[i].Number), &changed[i])
	}
	for _, number := range removed {
		b.delete(serialKey(keyDrop, number))
	}
}
