package sqlite

import (
	"context"
	"database/sql"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// AddBodies implements store.BodyAdder.
func (s *Store) AddBodies(ctx context.Context, place store.Place, messages []store.Message) (added int, err error) {
	table, err := s.file.tableAt(ctx, place)
	if table == "" {
		return 0, err
	}
	err = s.file.write(ctx, durable, func(tx *sql.Tx) error {
		added = 0
		update, err := tx.Prepare(bodyUpdate(table))
		if err != nil {
			return err
		}
		defer func() { _ = update.Close() }()
		for i := range messages {
			m := &messages[i]
			changed, err := affected(update.Exec(known(string(m.EncodedBody)), known(m.BodyOmitted), []byte(m.Key), blob(m.Payload)))
			if err != nil {
				return err
			}
			if m.EncodedBody != nil {
				added += int(changed)
			}
		}
		return nil
	})
	return added, err
}

func bodyUpdate(table string) string {
	return `UPDATE ` + quoted(table) + ` SET body = ?, bodyOmitted = ? WHERE _id = ? AND body IS NULL AND payload = ?`
}
