// Package journal keeps everything that a broker must not forget, on Pebble.
package journal

import (
	"errors"
	"fmt"
	"sync"

	"github.com/cockroachdb/pebble/v2"
)

// Journal is one broker's durable state. A method is safe for concurrent use only where it says so.
type Journal struct {
	db       *pebble.DB
	lock     *pebble.Lock
	fs       *retryingFS
	marks    *markingFS
	damaged  *damagedTables
	giveUp   sync.Once
	dir      string
	readOnly bool
	batch    Batch
	unsynced bool
	// syncing is what the last StartWrite has applied. Pebble needs it until its sync has ended.
	syncing *pebble.Batch

	unwrittenPurges []PurgeState
}

func (j *Journal) checkVersion() error {
	value, err := j.get([]byte{keyVersion})
	switch {
	case err != nil:
		return err
	case value == nil:
		j.batch.set([]byte{keyVersion}, []byte{FormatVersion})
		return j.Commit(true)
	case len(value) != 1:
		return damaged(j.dir, errGarbled)
	case value[0] > FormatVersion:
		return fmt.Errorf("the journal in %s has format %d, from a newer release; this one reads format %d: upgrade Holdfast",
			j.dir, value[0], FormatVersion)
	}
	return j.migrate(value[0], migrations[:])
}

// Batch returns the journal's own batch, which it fills when it migrates, imports or salvages.
func (j *Journal) Batch() *Batch { return &j.batch }

// Commit writes the journal's own batch.
func (j *Journal) Commit(sync bool) error { return j.Write(&j.batch, sync) }

// ReadOnly reports whether the journal is from OpenReadOnly.
func (j *Journal) ReadOnly() bool { return j.readOnly }

// SyncMark makes the record of how far the journal has synced outlive a power cut. Until then, damage to
// the commits since the last call could pass for writes that the cut interrupted. Any goroutine may call it.
func (j *Journal) SyncMark() error { return j.marks.sync() }

// FreeBytes returns the space left on the journal's file system. Any goroutine may call it.
func (j *Journal) FreeBytes() (int64, error) {
	usage, err := j.fs.GetDiskUsage(j.dir)
	return int64(usage.AvailBytes), err
}

// Reserve keeps size bytes of the file system aside for when something else fills it.
func (j *Journal) Reserve(size, free int64) { j.fs.reserve(size, free) }

// StopWaiting makes writes fail that wait for a full disk, now and later. Any goroutine may call it.
func (j *Journal) StopWaiting() { j.giveUp.Do(func() { close(j.fs.abandoned) }) }

// Close releases the journal. Changes that were not committed are dropped.
func (j *Journal) Close() (err error) {
	defer recoverFatal(&err)
	j.StopWaiting()
	return errors.Join(j.db.Close(), j.marks.close(), j.lock.Close())
}
