package sqlite

import (
	"context"
	"database/sql"
	_ "embed" // for the schema
	"slices"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

//go:embed commands.sql
var commandSchema string

const (
	commandTable = `"holdfast:commands"`
	recordTable  = `"holdfast:dispatch"`
	recordSchema = `CREATE TABLE IF NOT EXISTS ` + recordTable + ` (_id TEXT PRIMARY KEY, revision TEXT NOT NULL, text TEXT NOT NULL) STRICT`
)

// commands implements store.CommandStore.
type commands struct{ file *dbFile }

func hasCommandTables(tx *sql.Tx) (has bool, err error) {
	err = tx.QueryRow(`SELECT EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'holdfast:commands')`).Scan(&has)
	return has, err
}

func addCommandTables(tx *sql.Tx) error {
	has, err := hasCommandTables(tx)
	if err != nil || has {
		return err
	}
	_, err = tx.Exec(commandSchema)
	return err
}

// changeEach runs a statement on commands or devices for each item, and says whether it has changed a row.
func changeEach(ctx context.Context, file *dbFile, statement string, count int, args func(i int) arguments) ([]bool, error) {
	changed := make([]bool, count)
	if count == 0 {
		return changed, nil
	}
	err := file.write(ctx, durable, func(tx *sql.Tx) error {
		if err := addCommandTables(tx); err != nil {
			return err
		}
		prepared, err := tx.Prepare(statement)
		if err != nil {
			return err
		}
		defer func() { _ = prepared.Close() }()
		for i := range count {
			rows, err := affected(prepared.Exec(args(i)...))
			if err != nil {
				return err
			}
			changed[i] = rows > 0
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return changed, nil
}

// changeExisting runs one statement that adds nothing, and counts its rows.
func changeExisting(ctx context.Context, file *dbFile, sync synchronous, statement string, args arguments) (int, error) {
	var rows int64
	err := file.write(ctx, sync, func(tx *sql.Tx) (err error) {
		rows, err = affected(tx.Exec(statement, args...))
		return err
	})
	return int(rows), unlessAbsent(err)
}

// placeholders returns an item so many times, with commas between.
func placeholders(item string, count int) string {
	return strings.TrimSuffix(strings.Repeat(item+", ", count), ", ")
}

func argumentsOf[T string | int](values []T) arguments {
	args := make(arguments, len(values))
	for i, value := range values {
		args[i] = value
	}
	return args
}

// Now implements store.CommandInserter. All who share the file share a clock.
func (commands) Now(context.Context) (time.Time, error) { return time.Now(), nil }

// CommandRecord implements store.CommandInserter.
func (s commands) CommandRecord(ctx context.Context, name string) (revision, text string, err error) {
	err = s.file.query(ctx, `SELECT revision, text FROM `+recordTable+` WHERE _id = ?`, arguments{name}, into(&revision, &text))
	return revision, text, unlessAbsent(err)
}

// SaveCommandRecord implements store.CommandStore.
func (s commands) SaveCommandRecord(ctx context.Context, name, oldRevision, text string) (saved bool, err error) {
	statement := `UPDATE ` + recordTable + ` SET revision = ?2, text = ?3 WHERE _id = ?1 AND revision = ?4`
	args := arguments{name, store.NewRevision(), text, oldRevision}
	if oldRevision == "" {
		statement, args = insertion(recordTable, `_id, revision, text`), args[:3]
	}
	err = s.file.write(ctx, durable, func(tx *sql.Tx) error {
		if _, err := tx.Exec(recordSchema); err != nil {
			return err
		}
		rows, err := affected(tx.Exec(statement, args...))
		saved = rows > 0
		return err
	})
	return saved && err == nil, err
}

// InsertCommands implements store.CommandInserter.
func (s commands) InsertCommands(ctx context.Context, list []store.Command) (taken []bool, _ error) {
	revision := store.NewRevision()
	added, err := changeEach(ctx, s.file, insertion(commandTable, commandColumns+`, goneOut, unseen`), len(list), func(i int) arguments {
		c := list[i]
		c.Revision = revision
		unseen := sql.Null[int64]{V: int64(c.Device.Partition()), Valid: c.State == store.CommandPending}
		return append(commandValues(&c), c.HasGoneOut(), unseen)
	})
	for i := range added {
		taken = append(taken, !added[i])
		if added[i] {
			list[i].Revision = revision
		}
	}
	return taken, err
}

const swapCommand = `UPDATE ` + commandTable + ` SET (` + progressColumns + `, goneOut, receivedNanos, unseen) = (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL) WHERE _id = ? AND revision = ?`

func swapValues(c *store.Command, revision string) arguments {
	next := c.Progress
	next.Revision = revision
	return append(progressValues(&next), c.HasGoneOut(), c.Arrived, c.Key, c.Revision)
}

// SwapCommands implements store.CommandInserter.
func (s commands) SwapCommands(ctx context.Context, list []store.Command) ([]bool, error) {
	revision := store.NewRevision()
	swapped, err := changeEach(ctx, s.file, swapCommand, len(list), func(i int) arguments { return swapValues(&list[i], revision) })
	for i := range swapped {
		if swapped[i] {
			list[i].Revision = revision
		}
	}
	return swapped, err
}

// MarkSeen implements store.CommandStore.
func (s commands) MarkSeen(ctx context.Context, keys []string) error {
	for keys := range slices.Chunk(keys, store.MaxDevicesPerCall) {
		statement := `UPDATE ` + commandTable + ` SET unseen = NULL WHERE _id IN (` + placeholders("?", len(keys)) + `)`
		if _, err := changeExisting(ctx, s.file, undoable, statement, argumentsOf(keys)); err != nil {
			return err
		}
	}
	return nil
}

// PruneCommands implements store.CommandStore.
func (s commands) PruneCommands(ctx context.Context, before time.Time, limit int) (int, error) {
	const statement = `DELETE FROM ` + commandTable + ` WHERE rowid IN (SELECT rowid FROM ` + commandTable + ` WHERE finishedAt < ? ORDER BY finishedAt LIMIT ?)`
	return changeExisting(ctx, s.file, undoable, statement, arguments{before.UnixMilli(), limit})
}

// RemoveCommands implements store.CommandStore.
func (s commands) RemoveCommands(ctx context.Context, keys []string) (int, error) {
	if len(keys) == 0 {
		return 0, nil
	}
	return changeExisting(ctx, s.file, durable, `DELETE FROM `+commandTable+` WHERE _id IN (`+placeholders("?", len(keys))+`)`, argumentsOf(keys))
}
