// Package journal keeps everything that a broker must not forget, on Pebble.
package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Journal is one broker's durable state. Only FreeBytes is safe for concurrent use.
type Journal struct {
	db       *pebble.DB
	lock     *pebble.Lock
	fs       *patientFS
	giveUp   sync.Once
	dir      string
	batch    Batch
	unsynced bool
}

// Open opens or creates the journal in dir. A nil fileSystem is the operating system's.
func Open(dir string, fileSystem vfs.FS, logger *slog.Logger) (*Journal, error) {
	if fileSystem == nil {
		fileSystem = vfs.Default
	}
	if err := makeDurableDir(fileSystem, dir); err != nil {
		return nil, fmt.Errorf("cannot create the journal's folder %s: %w; check its parent's permissions and free space", dir, err)
	}
	lock, err := pebble.LockDirectory(dir, fileSystem)
	if pathError := (*fs.PathError)(nil); errors.As(err, &pathError) {
		return nil, fmt.Errorf("cannot write to the journal in %s: %w; run the broker as the folder's owner", dir, err)
	} else if err != nil {
		return nil, fmt.Errorf("the journal in %s is in use by another process (%w); stop that broker first, or give this one its own --name or --dir", dir, err)
	}
	patient := &patientFS{FS: fileSystem, reservePath: fileSystem.PathJoin(dir, reserveName), logger: logger, abandoned: make(chan struct{})}
	db, err := pebble.Open(dir, pebbleOptions(patient, lock, logger))
	if err != nil {
		return nil, errors.Join(damaged(dir, err), lock.Close())
	}
	j := &Journal{db: db, lock: lock, fs: patient, dir: dir, batch: Batch{pebble: db.NewBatch()}}
	if err := j.checkVersion(); err != nil {
		return nil, errors.Join(err, j.Close())
	}
	return j, nil
}

func pebbleOptions(fileSystem vfs.FS, lock *pebble.Lock, logger *slog.Logger) *pebble.Options {
	options := &pebble.Options{
		FS:   markersLast{fileSystem},
		Lock: lock,
		// Pinned, so that upgrading the library never changes what is on disk. From this format on,
		// Pebble can tell a damaged log from one that a crash cut short.
		FormatMajorVersion: pebble.FormatTableFormatV6,
		Logger:             pebbleLogger{logger},
		CacheSize:          16 << 20,
		MemTableSize:       16 << 20,
		// Retention frees its disk space on an idle broker too.
		FlushDelayDeleteRange: 3 * time.Second,
		// By default, Pebble ends the process on damage that a read finds. The read's error says more.
		EventListener: &pebble.EventListener{DataCorruption: func(pebble.DataCorruptionInfo) {}},
	}
	options.Levels[0].BlockSize = blockBytes
	return options
}

func (j *Journal) checkVersion() error {
	value, closer, err := j.db.Get([]byte{keyVersion})
	if errors.Is(err, pebble.ErrNotFound) {
		j.batch.set([]byte{keyVersion}, []byte{FormatVersion})
		return j.Commit(true)
	} else if err != nil {
		return damaged(j.dir, err)
	}
	switch {
	case len(value) != 1:
		err = damaged(j.dir, errGarbled)
	case value[0] > FormatVersion:
		err = fmt.Errorf("the journal in %s has format %d, from a newer release; this one reads format %d: upgrade Holdfast",
			j.dir, value[0], FormatVersion)
	default:
		err = j.migrate(value[0], migrations[:])
	}
	return errors.Join(err, closer.Close())
}

// Batch returns the changes that the next Commit writes. Reads do not see them before that.
func (j *Journal) Batch() *Batch { return &j.batch }

// Commit applies the batch. With sync, it returns once this batch and all earlier ones are on
// disk. After an error nothing may be acknowledged, and the journal must be closed.
func (j *Journal) Commit(sync bool) (err error) {
	defer recoverFatal(&err)
	b := &j.batch
	if b.pebble.Empty() && sync && j.unsynced {
		b.note(b.pebble.LogData(nil, nil)) // Pebble does not sync for an empty batch
	}
	if b.pebble.Empty() || b.err != nil {
		return b.err
	}
	b.err = errors.New("an earlier write to the journal failed") // stays if Pebble panics
	if b.err = j.db.Apply(b.pebble, &pebble.WriteOptions{Sync: sync}); b.err == nil {
		j.unsynced = !sync
		b.err = b.pebble.Close()
		b.pebble = j.db.NewBatch()
	}
	return b.err
}

// FreeBytes returns the space left on the journal's file system.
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
	return errors.Join(j.db.Close(), j.lock.Close())
}

func damaged(dir string, err error) error {
	return fmt.Errorf("cannot read the journal in %s: %w; check the disk, and if the journal is damaged, keep a copy and move it aside to start empty", dir, err)
}
