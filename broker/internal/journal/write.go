package journal

import (
	"errors"

	"github.com/cockroachdb/pebble/v2"
)

// keptBatchBytes is the largest buffer that a batch keeps for its next use. Pebble's own limit is 1 MiB, which a busy round just exceeds.
const keptBatchBytes = 4 << 20

// NewBatch returns an empty batch for Write.
func (j *Journal) NewBatch() *Batch {
	return &Batch{pebble: j.db.NewBatch(pebble.WithMaxRetainedSizeBytes(keptBatchBytes))}
}

// Write applies a batch and leaves it empty, ready for more changes. With sync, it returns once this batch and
// all earlier ones are on disk. After an error nothing may be acknowledged, and the journal must be closed.
// A read-only journal drops the changes, except that it keeps the purges for WritePurges.
func (j *Journal) Write(b *Batch, sync bool) error {
	applied, err := j.apply(b, sync, j.db.Apply)
	if applied {
		b.pebble.Reset()
	}
	return err
}

// StartWrite is Write with a sync that goes on after it has returned. Reads show the changes at once. Any
// goroutine may call awaitSync, which has to return before the next Write, StartWrite or Close.
func (j *Journal) StartWrite(b *Batch) (awaitSync func() error, err error) {
	applied, err := j.apply(b, true, j.db.ApplyNoSyncWait)
	if !applied {
		return func() error { return nil }, err
	}
	if j.syncing == nil {
		j.syncing = j.NewBatch().pebble
	}
	j.syncing, b.pebble = b.pebble, j.syncing
	b.pebble.Reset()
	return j.syncing.SyncWait, nil
}

// apply reports false after an error, and if there was nothing to do.
func (j *Journal) apply(b *Batch, sync bool, apply func(*pebble.Batch, *pebble.WriteOptions) error) (applied bool, err error) {
	defer recoverFatal(&err)
	if j.readOnly {
		j.unwrittenPurges = append(j.unwrittenPurges, b.purges...)
		b.pebble.Reset()
	}
	b.purges = nil
	if b.pebble.Empty() && sync && j.unsynced {
		b.note(b.pebble.LogData(nil, nil)) // Pebble does not sync for an empty batch
	}
	if b.pebble.Empty() || b.err != nil {
		return false, b.err
	}
	b.err = errors.New("an earlier write to the journal failed") // stays if Pebble panics
	b.err = apply(b.pebble, &pebble.WriteOptions{Sync: sync})
	j.unsynced = !sync
	return b.err == nil, b.err
}
