package sqlite

import (
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/group"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// deleteStep keeps each deletion short, so that storing goes on between them.
const deleteStep = 1000

// groupMarks implements group.Marks.
type groupMarks struct{ file *dbFile }

func (m groupMarks) FindMarks(ctx context.Context, scope group.Scope, marks []group.Mark) (found []group.Mark, err error) {
	var ids, arrivals []string
	for _, mark := range marks {
		ids, arrivals = append(ids, hex.EncodeToString([]byte(mark.ID))), append(arrivals, hex.EncodeToString([]byte(mark.Arrival)))
	}
	const statement = `SELECT id, arrival, digest FROM "holdfast:marks" WHERE scope = ?1 AND id IN (SELECT unhex(value) FROM json_each(?2))
		UNION SELECT id, arrival, digest FROM "holdfast:marks" WHERE scope = ?1 AND arrival IN (SELECT unhex(value) FROM json_each(?3))`
	err = m.file.query(ctx, statement, arguments{string(scope), jsonList(ids...), jsonList(arrivals...)}, func(rows *sql.Rows) error {
		var mark group.Mark
		err := rows.Scan(&mark.ID, &mark.Arrival, &mark.Digest)
		found = append(found, mark)
		return err
	})
	return found, err
}

// Commit takes no effect, which would hold the file's one write lock for as long as it ran.
func (m groupMarks) Commit(ctx context.Context, scope group.Scope, work group.Work, effect func(context.Context) error) error {
	if effect != nil {
		return store.Permanent(errors.New("a handler cannot share a transaction with an SQLite store; run it with no transaction"))
	}
	return m.file.write(ctx, durable, func(tx *sql.Tx) error {
		insert, err := tx.Prepare(`INSERT OR IGNORE INTO "holdfast:marks" VALUES (?, ?, ?, ?)`)
		if err != nil {
			return err
		}
		defer func() { _ = insert.Close() }()
		for _, mark := range work.Marks {
			if err := changesOne(insert.Exec(string(scope), []byte(mark.ID), []byte(mark.Arrival), mark.Digest)); err != nil {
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

func changesOne(result sql.Result, err error) error {
	changed, err := affected(result, err)
	if err == nil && changed == 0 {
		return group.ErrMarked
	}
	return err
}

func (m groupMarks) PruneMarks(ctx context.Context, scope group.Scope, before time.Time) (int, error) {
	const statement = `DELETE FROM "holdfast:marks" WHERE scope = ?1 AND id IN (SELECT id FROM "holdfast:marks" WHERE scope = ?1 AND arrival < ?2 LIMIT ?3)`
	return m.file.delete(ctx, undoable, statement, string(scope), []byte(group.FirstArrival(before)), deleteStep)
}

func (m groupMarks) Discard(ctx context.Context, scope group.Scope) (deleted int, err error) {
	for _, statement := range []string{
		`DELETE FROM "holdfast:queue" WHERE rowid IN (SELECT rowid FROM "holdfast:queue" WHERE queue = ?1 LIMIT ?2)`,
		`DELETE FROM "holdfast:setaside" WHERE rowid IN (SELECT rowid FROM "holdfast:setaside" WHERE scope = ?1 LIMIT ?2)`,
		`DELETE FROM "holdfast:marks" WHERE scope = ?1 AND id IN (SELECT id FROM "holdfast:marks" WHERE scope = ?1 LIMIT ?2)`,
	} {
		deleted, err = m.file.delete(ctx, undoable, statement, string(scope), deleteStep)
		if err != nil || deleted > 0 {
			break
		}
	}
	return deleted, err
}

// Session is empty, and Interrupt does nothing: the system frees the locks of a process that has died.
func (groupMarks) Session() string                         { return "" }
func (groupMarks) Interrupt(context.Context, string) error { return nil }
