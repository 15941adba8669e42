package sqlite

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// pruner finds and deletes what has expired.
type pruner struct{ file *dbFile }

// expiredRows are the oldest of a table. If there is none, reached is not valid.
type expiredRows struct {
	table string
	// seqs is a JSON list.
	seqs    string
	reached sql.NullInt64
}

// oldest looks without the write lock, since it may have to pass many rows of other tenants.
func (p pruner) oldest(ctx context.Context, e store.Expiry, limit int) (found expiredRows, err error) {
	span := store.Query{Since: e.Since, Until: e.Before}
	rows := failureTable.selection(span, "failed")
	if e.Place == store.Dismissed() {
		rows = dismissalTable.selection(span, e.Place.Collection)
	} else if !e.InFailed() {
		tables, err := p.file.existing(ctx, e.Place)
		if len(tables) == 0 {
			return found, err
		}
		rows = messageTable.selection(span, tables...)
	}
	if len(e.Only) > 0 {
		rows = rows.and("+tenant IN (SELECT value FROM json_each(?))", jsonList(e.Only...))
	}
	if len(e.Except) > 0 {
		rows = rows.and("coalesce(tenant, '') NOT IN (SELECT value FROM json_each(?))", jsonList(e.Except...))
	}
	oldest, args := rows.after(startOf(span)).statement("seq, "+rows.time+" AS at", fmt.Sprintf("ORDER BY %s LIMIT %d", rows.time, limit))
	found.table = rows.names[0]
	err = p.file.query(ctx, `SELECT json_group_array(seq), max(at) FROM (`+oldest+`)`, args, into(&found.seqs, &found.reached))
	return found, err
}

// HasExpired implements store.Writer.
func (p pruner) HasExpired(ctx context.Context, e store.Expiry) (bool, error) {
	found, err := p.oldest(ctx, e, 1)
	return found.reached.Valid, err
}

// Prune implements store.Writer.
func (p pruner) Prune(ctx context.Context, e store.Expiry, limit int) (pruned store.Pruned, err error) {
	found, err := p.oldest(ctx, e, limit)
	if err != nil || !found.reached.Valid {
		return pruned, err
	}
	pruned.Reached = time.UnixMilli(found.reached.Int64).UTC()
	pruned.Deleted, err = p.file.remove(ctx, found.table, `seq IN (SELECT value FROM json_each(?))`, found.seqs)
	return pruned, err
}

// DeleteAt implements store.PlaceBackend.
func (b backend) DeleteAt(ctx context.Context, place store.Place, keys []store.Key) error {
	_, err := b.file.removeKeys(ctx, place.Collection, keys)
	return err
}

func (f *dbFile) removeKeys(ctx context.Context, table string, keys []store.Key) (int, error) {
	texts := make([]string, len(keys))
	for i, key := range keys {
		texts[i] = key.String()
	}
	return f.remove(ctx, table, `_id IN (SELECT unhex(value) FROM json_each(?))`, jsonList(texts...))
}

// remove deletes the rows that meet a condition on a JSON list.
func (f *dbFile) remove(ctx context.Context, table, condition, list string) (int, error) {
	var removed int64
	counter := "pruned"
	if table == "failed" {
		counter = "pruned_failed"
	}
	err := f.write(ctx, durable, func(tx *sql.Tx) (err error) {
		removed, err = affected(tx.Exec(`DELETE FROM `+quoted(table)+` WHERE `+condition, list))
		if err == nil && table != store.Dismissed().Collection {
			_, err = tx.Exec(`UPDATE counters SET `+counter+` = `+counter+` + ?`, removed)
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	return int(removed), nil
}
