package sqlite

import (
	"context"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/group"
	"github.com/holdfast-mqtt/holdfast/internal/model/purge"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// groupEntries implements group.SetAside.
type groupEntries struct{ file *dbFile }

func putEntries(tx *sql.Tx, scope group.Scope, entries []group.Entry) error {
	for _, e := range entries {
		note, err := json.Marshal(e.Note)
		if err != nil {
			return err
		}
		_, err = tx.Exec(`REPLACE INTO "holdfast:setaside" VALUES (?, ?, ?, 0, ?, `+now+`, ?, ?, ?, ?, ?, ?, ?)`, string(scope), []byte(e.Mark), e.Partition, e.IsDoubtful,
			e.Note.Key, string(note), e.Subject.Tenant, e.Subject.Client, e.Subject.Topic, e.Subject.Arrived.UnixMilli(), e.Data)
		if err != nil {
			return err
		}
	}
	return nil
}

func (g groupEntries) Due(ctx context.Context, scope group.Scope, partitions []int) (entries []group.Entry, err error) {
	const statement = `SELECT partition, note, data FROM "holdfast:setaside" JOIN (
			SELECT row, sum(size) OVER (ORDER BY at, row) - size AS before FROM (
				SELECT rowid AS row, at, length(data) AS size FROM "holdfast:setaside"
				WHERE scope = ? AND due AND partition IN (SELECT value FROM json_each(?)) ORDER BY at LIMIT 100)
		) ON "holdfast:setaside".rowid = row WHERE before < ? ORDER BY before`
	err = g.file.query(ctx, statement, arguments{string(scope), jsonArray(partitions), roundBytes}, func(rows *sql.Rows) error {
		var e group.Entry
		var note []byte
		if err := rows.Scan(&e.Partition, &note, &e.Data); err != nil {
			return err
		}
		err := json.Unmarshal(note, &e.Note)
		entries = append(entries, e)
		return err
	})
	return entries, err
}

// requested selects the entries that a request means. With a key, it goes by that index.
func requested(request store.GroupRequest) string {
	if request.Key != "" {
		return `SELECT rowid FROM "holdfast:setaside" WHERE scope = ?1 AND +at <= ?2 AND key = ?3`
	}
	return `SELECT rowid FROM "holdfast:setaside" WHERE scope = ?1 AND at <= ?2`
}

func (g groupEntries) MakeDue(ctx context.Context, scope group.Scope, request store.GroupRequest) (int, error) {
	statement := `UPDATE "holdfast:setaside" SET due = 1 WHERE rowid IN (` + requested(request) + ` AND NOT due AND (?3 != '' OR NOT doubtful) LIMIT ?4)`
	return g.file.change(ctx, durable, statement, string(scope), request.At.UnixMilli(), request.Key, group.EntriesInStep)
}

func (g groupEntries) Dismiss(ctx context.Context, scope group.Scope, request store.GroupRequest) (int, error) {
	statement := `DELETE FROM "holdfast:setaside" WHERE rowid IN (` + requested(request) + ` LIMIT ?4)`
	return g.file.change(ctx, durable, statement, string(scope), request.At.UnixMilli(), request.Key, group.EntriesInStep)
}

func (g groupEntries) Summary(ctx context.Context, scope group.Scope) (count int64, latest []store.SetAsideNote, err error) {
	const statement = `SELECT note, at, (SELECT count(*) FROM "holdfast:setaside" WHERE scope = ?1)
		FROM "holdfast:setaside" WHERE scope = ?1 ORDER BY at DESC LIMIT ?2`
	err = g.file.query(ctx, statement, arguments{string(scope), store.MaxReportedSetAside}, func(rows *sql.Rows) error {
		var text []byte
		var note store.SetAsideNote
		var at time.Time
		if err := rows.Scan(&text, millis{&at}, &count); err != nil {
			return err
		}
		err := json.Unmarshal(text, &note)
		note.At = at
		latest = append(latest, note)
		return err
	})
	return count, latest, err
}

func (g groupEntries) DeletePurged(ctx context.Context, scope group.Scope, purges purge.Set) error {
	var ids []string
	err := g.file.query(ctx, `SELECT id, tenant, client, topic, receivedAt FROM "holdfast:setaside" WHERE scope = ?`, arguments{string(scope)}, func(rows *sql.Rows) error {
		var id []byte
		var subject purge.Subject
		err := rows.Scan(&id, &subject.Tenant, &subject.Client, &subject.Topic, millis{&subject.Arrived})
		if err == nil && purges.Covers(subject) {
			ids = append(ids, hex.EncodeToString(id))
		}
		return err
	})
	if err == nil && len(ids) > 0 {
		_, err = g.file.change(ctx, durable, `DELETE FROM "holdfast:setaside" WHERE scope = ? AND id IN (SELECT unhex(value) FROM json_each(?))`, string(scope), jsonList(ids...))
	}
	return err
}
