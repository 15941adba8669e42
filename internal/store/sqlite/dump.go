package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/holdfast-mqtt/holdfast/internal/base/atomicfile"
	"github.com/holdfast-mqtt/holdfast/internal/model/purge"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// A dump has one part, which is a database file.
const dumpName = "holdfast.db"

// fileSuffixes end the names of a database's file, its log and the log's index.
var fileSuffixes = []string{"", "-wal", "-shm"}

// Kind implements store.Dumper.
func (s *Store) Kind() string { return "sqlite" }

// Dump implements store.Dumper. It needs room for the database in workDir.
func (s *Store) Dump(ctx context.Context, workDir string, add func(string, func(io.Writer) (store.Tally, error)) error) error {
	if _, err := os.Stat(s.file.path); err != nil {
		return fmt.Errorf("there is no store to copy: %w; check store.url", err)
	}
	if err := s.file.setUp(ctx); err != nil {
		return err
	}
	path := filepath.Join(workDir, dumpName)
	defer func() { _ = os.Remove(path) }()
	if err := execAlone(ctx, s.file.path, "_pragma=busy_timeout(10000)", `VACUUM INTO ?`, path); err != nil {
		return fmt.Errorf("cannot copy the store to %s, which needs room for it: %w", workDir, s.file.explain(err))
	}
	return add(dumpName, func(to io.Writer) (store.Tally, error) {
		tally, err := tallyOf(ctx, path, false)
		if err != nil {
			return tally, err
		}
		file, err := os.Open(path)
		if err != nil {
			return tally, err
		}
		_, err = io.Copy(to, file)
		return tally, errors.Join(err, file.Close())
	})
}

// execAlone runs a statement on a connection of its own.
func execAlone(ctx context.Context, path, settings, statement string, args ...any) error {
	db, err := sql.Open("sqlite", fileURL(path, settings))
	if err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, statement, args...)
	return errors.Join(err, db.Close())
}

// tallyOf counts the messages in a file, wherever they are on their way.
func tallyOf(ctx context.Context, path string, thorough bool) (tally store.Tally, err error) {
	s, err := Open(path)
	if err != nil {
		return tally, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	if thorough {
		if verdict, err := s.file.texts(ctx, `PRAGMA integrity_check(1)`, nil); err != nil {
			return tally, err
		} else if verdict[0] != "ok" {
			return tally, fmt.Errorf("the database is damaged: %s", verdict[0])
		}
	}
	tables, err := s.tablesOf(ctx, "")
	if err != nil {
		return tally, err
	}
	statements := []string{`SELECT coalesce(sum(count), 0) FROM inbox`}
	for _, table := range append(tables, "failed") {
		statements = append(statements, `SELECT count(*) FROM `+quoted(table))
	}
	for _, statement := range statements {
		var count uint64
		if err := s.file.query(ctx, statement, nil, into(&count)); err != nil {
			return tally, err
		}
		tally.Count += count
	}
	return tally, nil
}

// Occupied implements store.Dumper. A file that cannot be read counts, and one in use is an error.
func (s *Store) Occupied(ctx context.Context) (bool, error) {
	if _, err := os.Stat(s.file.path); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if codeOf(execAlone(ctx, s.file.path, "_pragma=locking_mode(exclusive)", `BEGIN EXCLUSIVE; ROLLBACK`)) == sqlite3.SQLITE_BUSY {
		return true, fmt.Errorf(`another process has %s open; stop "holdfast up", or the workers and the console, first`, s.file.path)
	}
	tally, err := tallyOf(ctx, s.file.path, false)
	return err != nil || tally.Count > 0 || hasCommandsOrDevices(ctx, s.file.path), ctx.Err()
}

// Load implements store.Dumper. The new file takes over the purges of the old one.
func (s *Store) Load(ctx context.Context, _ string, from io.Reader, purges purge.Set) (setAside string, err error) {
	if err := os.MkdirAll(filepath.Dir(s.file.path), 0o700); err != nil {
		return "", err
	}
	partial := s.file.path + ".partial"
	removeWithLog(partial) // a restore that was killed has left its log
	defer removeWithLog(partial)
	if err := writeFile(partial, from); err != nil {
		return "", err
	}
	carried, err := purgesOf(ctx, s.file.path)
	if err != nil {
		return "", err
	}
	if err := prepareDump(ctx, partial, carried, purges); err != nil {
		return "", err
	}
	// The file is about to be renamed without its log.
	if err := execAlone(ctx, partial, "", `PRAGMA journal_mode = DELETE`); err != nil {
		return "", err
	}
	// An old log would be replayed into the new file.
	aside := s.file.path + time.Now().UTC().Format(".before-20060102T150405.000Z")
	for _, suffix := range fileSuffixes {
		if err := os.Rename(s.file.path+suffix, aside+suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		} else if err == nil && suffix == "" {
			setAside = aside
		}
	}
	return setAside, atomicfile.Rename(partial, s.file.path)
}

// purgesOf ignores a file that is too damaged to read, since a restore must work then above all.
func purgesOf(ctx context.Context, path string) (purge.Set, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	old, err := Open(path)
	if err != nil {
		return nil, err
	}
	purges, _ := old.Purges(ctx)
	return purges, errors.Join(old.Close(), ctx.Err())
}

// prepareDump gives a dumped file the purges of the one that it replaces, and restores its commands.
func prepareDump(ctx context.Context, path string, carried, given purge.Set) (err error) {
	restored, err := Open(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, restored.Close()) }()
	if err := restored.AddPurges(ctx, carried.List()...); err != nil {
		return fmt.Errorf("cannot carry over the record of purges: %w", err)
	}
	purges, err := restored.Purges(ctx)
	if err == nil {
		purges, err = purges.With(given.List()...)
	}
	if err != nil {
		return err
	}
	return restoreCommands(ctx, restored, purges)
}

// removeWithLog removes a database's files, if they are there.
func removeWithLog(path string) {
	for _, suffix := range fileSuffixes {
		_ = os.Remove(path + suffix)
	}
}

// TryLoad implements store.Dumper.
func (s *Store) TryLoad(ctx context.Context, workDir string, from io.Reader) (store.Tally, error) {
	path := filepath.Join(workDir, dumpName)
	defer func() { _ = os.Remove(path) }()
	if err := writeFile(path, from); err != nil {
		return store.Tally{}, err
	}
	return tallyOf(ctx, path, true)
}

func writeFile(path string, from io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, from)
	return errors.Join(err, file.Sync(), file.Close())
}
