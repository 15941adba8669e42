package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	// lockTimeout is how long a write waits for those of other processes.
	lockTimeout = 10 * time.Second
	// lockPause is the time between tries for the lock. SQLite's own pause grows to 100 ms, which would
	// let a busy process keep the lock for ever.
	lockPause = time.Millisecond

	// In WAL mode, FULL syncs a commit before any reader sees it. fullfsync is for macOS.
	writerSettings = "_txlock=immediate&_pragma=fullfsync(1)&_pragma=cache_size(-32768)&_pragma=wal_autocheckpoint(4000)&_pragma=journal_size_limit(67108864)"
	readerSettings = "_pragma=busy_timeout(10000)&_pragma=query_only(1)"
	maxReaders     = 4
)

// synchronous says whether a commit waits for the disk. The log keeps commits in order either way.
type synchronous string

const (
	durable  synchronous = "FULL"
	undoable synchronous = "NORMAL"
)

// dbFile runs statements on the database's file. It sets the file up at the first call, waits for
// other processes' locks, and explains SQLite's errors.
type dbFile struct {
	path string
	// writer has one connection, for which this process's writes queue.
	writer, reader *sql.DB
	// searcher is for reads that can take long, which must leave the workers their connections.
	searcher *sql.DB
	ready    atomic.Bool
	fit      fitTables
}

func openFile(path string) (*dbFile, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	f := &dbFile{path: path}
	f.writer, err = sql.Open("sqlite", fileURL(path, writerSettings))
	if err != nil {
		return nil, err
	}
	f.reader, err = sql.Open("sqlite", fileURL(path, readerSettings))
	if err != nil {
		return nil, errors.Join(err, f.writer.Close())
	}
	f.searcher, err = sql.Open("sqlite", fileURL(path, readerSettings))
	if err != nil {
		return nil, errors.Join(err, f.reader.Close(), f.writer.Close())
	}
	f.writer.SetMaxOpenConns(1)
	f.reader.SetMaxOpenConns(maxReaders)
	f.reader.SetMaxIdleConns(maxReaders)
	return f, nil
}

func fileURL(path, settings string) string {
	file := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: settings}
	return file.String()
}

func (f *dbFile) close() error {
	return errors.Join(f.searcher.Close(), f.reader.Close(), f.writer.Close())
}

// write runs change in a transaction, which ctx does not interrupt once it has begun. change may
// run more than once.
func (f *dbFile) write(ctx context.Context, sync synchronous, change func(*sql.Tx) error) error {
	if err := f.setUp(ctx); err != nil {
		return err
	}
	return f.transact(ctx, sync, change)
}

func (f *dbFile) transact(ctx context.Context, sync synchronous, change func(*sql.Tx) error) error {
	return f.whenUnlocked(ctx, func() error {
		conn, err := f.writer.Conn(ctx)
		if err != nil {
			return err
		}
		defer func() { _ = conn.Close() }()
		steady := context.WithoutCancel(ctx)
		if _, err := conn.ExecContext(steady, "PRAGMA synchronous = "+string(sync)); err != nil {
			return err
		}
		tx, err := conn.BeginTx(steady, nil)
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }()
		if err := change(tx); err != nil {
			return err
		}
		return tx.Commit()
	})
}

func (f *dbFile) whenUnlocked(ctx context.Context, try func() error) error {
	for deadline := time.Now().Add(lockTimeout); ; {
		err := try()
		if codeOf(err) != sqlite3.SQLITE_BUSY || time.Now().After(deadline) {
			return f.explain(err)
		}
		if !store.Sleep(ctx, lockPause) {
			return ctx.Err()
		}
	}
}

// query gives each row to scan, which must be quick: an open read keeps the log from being reused.
func (f *dbFile) query(ctx context.Context, statement string, args arguments, scan func(*sql.Rows) error) error {
	return f.queryOn(ctx, f.reader, statement, args, scan)
}

// search is query for a statement that may read a whole table.
func (f *dbFile) search(ctx context.Context, statement string, args arguments, scan func(*sql.Rows) error) error {
	return f.queryOn(ctx, f.searcher, statement, args, scan)
}

func (f *dbFile) queryOn(ctx context.Context, connections *sql.DB, statement string, args arguments, scan func(*sql.Rows) error) error {
	if err := f.setUp(ctx); err != nil {
		return err
	}
	rows, err := connections.QueryContext(ctx, statement, args...)
	if err != nil {
		return f.explain(err)
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if err := scan(rows); err != nil {
			// The tables are strict, so a value that does not fit its field is none of ours.
			return cmp.Or(ctx.Err(), f.damaged(err))
		}
	}
	return f.explain(rows.Err())
}

// queryKeys gives scan some columns of each row that has one of the keys.
func (f *dbFile) queryKeys(ctx context.Context, table, columns string, keys []store.Key, scan func(*sql.Rows) error) error {
	const keysAtOnce = 250
	for keys := range slices.Chunk(keys, keysAtOnce) {
		args := make(arguments, len(keys))
		for i, key := range keys {
			args[i] = []byte(key)
		}
		statement := `SELECT ` + columns + ` FROM ` + quoted(table) + ` WHERE _id IN (?` + strings.Repeat(`, ?`, len(keys)-1) + `)`
		if err := f.query(ctx, statement, args, scan); err != nil {
			return err
		}
	}
	return nil
}

// texts returns a statement's one column.
func (f *dbFile) texts(ctx context.Context, statement string, args arguments) (all []string, err error) {
	err = f.query(ctx, statement, args, func(rows *sql.Rows) error {
		all = append(all, "")
		return rows.Scan(&all[len(all)-1])
	})
	return all, err
}

// arguments are the values of a statement's placeholders, or the targets of its columns.
type arguments = []any

func into(targets ...any) func(*sql.Rows) error {
	return func(rows *sql.Rows) error { return rows.Scan(targets...) }
}

func codeOf(err error) int {
	if cause, ok := errors.AsType[*sqlite.Error](err); ok {
		return cause.Code() & 0xff // without the extended code
	}
	return sqlite3.SQLITE_OK
}

// explain gives an error of SQLite its cure.
func (f *dbFile) explain(err error) error {
	switch codeOf(err) {
	case sqlite3.SQLITE_OK:
		return err
	case sqlite3.SQLITE_BUSY:
		return fmt.Errorf("another process keeps %s locked; end its transaction, or the process if it hangs: %w", f.path, err)
	case sqlite3.SQLITE_FULL:
		return fmt.Errorf("the disk that holds %s is full; free some space, or set store.keep: %w", f.path, err)
	case sqlite3.SQLITE_NOTADB:
		return store.Permanent(fmt.Errorf("%s is not an SQLite database; point store.url at another file", f.path))
	case sqlite3.SQLITE_CORRUPT:
		return f.damaged(err)
	case sqlite3.SQLITE_ERROR:
		// SQLite has no code of its own for this, and a flipped bit in the schema's text causes it.
		if strings.Contains(err.Error(), "no such column") || strings.Contains(err.Error(), "no column named") {
			return store.Permanent(fmt.Errorf("%s lacks a column; check that this user may write to it, and else restore it from a backup: %w", f.path, err))
		}
	case sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM:
		if _, statErr := os.Stat(filepath.Dir(f.path)); errors.Is(statErr, os.ErrNotExist) {
			return store.Permanent(fmt.Errorf("the folder of %s does not exist; create it, or correct store.url", f.path))
		}
		return store.Permanent(fmt.Errorf("cannot write to %s; check that it is a file, and that this user may write to it and to its folder: %w", f.path, err))
	}
	return fmt.Errorf("%s: %w", f.path, err)
}
