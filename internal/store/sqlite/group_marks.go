package sqlite

import (
	"context"
	"database/sql"
	"encoding/hex"
	"errors"

	"github.com/holdfast-mqtt/holdfast/internal/group"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// deleteStep keeps each deletion short, so that storing goes on between them.
const deleteStep = 1000

// groupMarks implements group.Marks.
type groupMarks struct{ file *dbFile }

func (m groupMarks) FindMarks(ctx context.Context, scope group.Scope, marks []group.Mark) (found []group.Mark, err error) {
	texts := make([]string, len(marks))
	for i, mark := range marks {
		texts[i] = hex.EncodeToString([]byte(mark))
	}
	const statement = `SELECT mark FROM "holdfast:marks" WHERE scope = ? AND mark IN (SELECT unhex(value) FROM json_each(?))`
	err = m.file.query(ctx, statement, arguments{string(scope), jsonList(texts...)}, func(rows *sql.Rows) error {
		found = append(found, "")
		return rows.Scan((*string)(&found[len(found)-1]))
	})
	return found, err
}

// Commit takes no effect, which would hold the file's one write lock for as long as it ran.
func (m groupMarks) Commit(ctx context.Context, scope group.Scope, work group.Work, effect func(context.Context) error) error {
	if effect != nil {
		return store.Permanent(errors.New("a handler cannot share a transaction with an SQLite store; run it with no transaction"))
	}
	return m.file.write(ctx, durable, func(tx *sql.Tx) error {
		insert, err := tx.Prepare(`INSERT OR IGNORE INTO "holdfast:marks" VALUES (?, ?)`)
		if err != nil {
			return err
		}
		defer func() { _ = insert.Close() }()
		for _, mark := range work.Marks {
			if err := changesOne(insert.Exec(string(scope), []byte(mark))); err != nil {
				return err
			}
		}
		for _, id := range work.Retried {
			if err := changesOne(tx.Exec(`DELETE FROM "holdfast:setaside" WHERE scope = ? AND id = ? AND due`, string(scope), []byte(id))); err != nil {
				return err
			}
		}
		return putEntries(tx, scope, work.SetAside)
	})
}

// Blame finds no error to be the database's, since no handler uses it.
func (groupMarks) Blame(_ context.Context, err error) error { return group.Failure{Err: err} }

func changesOne(result sql.Result, err error) error {
	changed, err := affected(result, err)
	if err == nil && changed == 0 {
		return group.ErrMarked
	}
	return err
}

func (m groupMarks) PruneMarks(ctx context.Context, scope group.Scope, before group.Mark) (int, error) {
	const statement = `DELETE FROM "holdfast:marks" WHERE scope = ?1 AND mark IN (SELECT mark FROM "holdfast:marks" WHERE scope = ?1 AND mark < ?2 LIMIT ?3)`
	return m.file.change(ctx, undoable, statement, string(scope), []byte(before), deleteStep)
}

func (m groupMarks) Discard(ctx context.Context, scope group.Scope) (deleted int, err error) {
	for _, statement := range []string{
		`DELETE FROM "holdfast:queue" WHERE rowid IN (SELECT rowid FROM "holdfast:queue" WHERE queue = ?1 LIMIT ?2)`,
		`DELETE FROM "holdfast:setaside" WHERE rowid IN (SELECT rowid FROM "holdfast:setaside" WHERE scope = ?1 LIMIT ?2)`,
	} {
		deleted, err = m.file.change(ctx, undoable, statement, string(scope), deleteStep)
		if err != nil || deleted > 0 {
			break
		}
	}
	return deleted, err
}

// Session is empty, and Interrupt does nothing: the system frees the locks of a process that has died.
func (groupMarks) Session() string                         { return "" }
func (groupMarks) Interrupt(context.Context, string) error { return nil }
