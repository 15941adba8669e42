package sqlite

import (
	"context"
	"database/sql"
	"encoding/json"

	"github.com/holdfast-mqtt/holdfast/internal/group"
)

// groupQueue implements group.Queue.
type groupQueue struct{ file *dbFile }

// jsonArray is jsonList for numbers and IDs. It is never null, which json_each would take for one value.
func jsonArray[T int | group.ChunkID](values []T) string {
	list, _ := json.Marshal(append([]T{}, values...)) // numbers and strings always can be
	return string(list)
}

// Append need not wait for the disk. The position that depends on it comes later in the log, and does.
func (q groupQueue) Append(ctx context.Context, queue group.Scope, chunks []group.Chunk) error {
	return q.file.write(ctx, undoable, func(tx *sql.Tx) error {
		for _, c := range chunks {
			_, err := tx.Exec(`INSERT INTO "holdfast:queue" VALUES (?, ?, ?, ?, ?, ?)`, string(queue), string(c.ID), int64(c.Partitions), c.Since.UnixMilli(), c.Weight(), c.Data)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (q groupQueue) Oldest(ctx context.Context, queue group.Scope, partitions group.PartitionSet, except []group.ChunkID) (chunks []group.Chunk, err error) {
	const statement = `SELECT q.id, partitions, since, data FROM "holdfast:queue" AS q JOIN (
			SELECT id, sum(weight) OVER (ORDER BY id) - weight AS before FROM (
				SELECT id, weight FROM "holdfast:queue"
				WHERE queue = ?1 AND partitions & ?2 != 0 AND id NOT IN (SELECT value FROM json_each(?3))
				ORDER BY id LIMIT 128)
		) AS first ON q.queue = ?1 AND q.id = first.id WHERE before < ?4 ORDER BY q.id`
	err = q.file.query(ctx, statement, arguments{string(queue), int64(partitions), jsonArray(except), roundBytes}, func(rows *sql.Rows) error {
		var c group.Chunk
		var partitions int64
		err := rows.Scan(&c.ID, &partitions, millis{&c.Since}, &c.Data)
		c.Partitions = group.PartitionSet(partitions)
		chunks = append(chunks, c)
		return err
	})
	return chunks, err
}

func (q groupQueue) Delete(ctx context.Context, queue group.Scope, chunks []group.ChunkID) error {
	_, err := q.file.change(ctx, undoable, `DELETE FROM "holdfast:queue" WHERE queue = ? AND id IN (SELECT value FROM json_each(?))`, string(queue), jsonArray(chunks))
	return err
}

func (q groupQueue) Shed(ctx context.Context, queue group.Scope, chunks []group.ChunkID, done group.PartitionSet) error {
	const chosen = ` WHERE queue = ?1 AND id IN (SELECT value FROM json_each(?2))`
	ids := jsonArray(chunks)
	return q.file.write(ctx, undoable, func(tx *sql.Tx) error {
		_, err := tx.Exec(`UPDATE "holdfast:queue" SET partitions = partitions & ?3`+chosen, string(queue), ids, int64(^done))
		if err == nil {
			_, err = tx.Exec(`DELETE FROM "holdfast:queue"`+chosen+` AND partitions = 0`, string(queue), ids)
		}
		return err
	})
}

func (q groupQueue) Measure(ctx context.Context, queue group.Scope) (size group.QueueSize, err error) {
	err = q.file.query(ctx, `SELECT sum(weight), min(since) FROM "holdfast:queue" WHERE queue = ?`, arguments{string(queue)}, into(orZero(&size.Weight), millis{&size.Since}))
	return size, err
}
