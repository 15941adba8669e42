package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"strings"

	"github.com/holdfast-mqtt/holdfast/internal/model/purge"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// LoadPurges implements store.PurgeBackend.
func (b backend) LoadPurges(ctx context.Context, known string) (revision, list string, err error) {
	err = b.file.query(ctx, `SELECT revision, iif(revision = ?, '', list) FROM purges`, arguments{known}, into(&revision, &list))
	return revision, list, err
}

// SavePurges implements store.PurgeBackend.
func (b backend) SavePurges(ctx context.Context, old, revision, list string) (saved bool, err error) {
	return b.saveList(ctx, "purges", old, revision, list)
}

// tableAt returns a place's table, or failed for the zero Place. It is empty if there is none.
func (f *dbFile) tableAt(ctx context.Context, place store.Place) (string, error) {
	if place == (store.Place{}) {
		return "failed", nil
	}
	if place == store.Dismissed() {
		return place.Collection, nil
	}
	tables, err := f.existing(ctx, place)
	if len(tables) == 0 {
		return "", err
	}
	return tables[0], err
}

// Subjects implements store.Purger.
func (s *Store) Subjects(ctx context.Context, place store.Place, tenant string, visit func(store.Key, purge.Subject) error) error {
	table, err := s.file.tableAt(ctx, place)
	if table == "" {
		return err
	}
	spans := store.TenantSpans(tenant)
	if table == "failed" || place == store.Dismissed() {
		spans = []store.Span{{First: "\x00", Last: store.Key(strings.Repeat("\xff", len(store.Position{})))}}
	}
	// SQLite does not sort keys by length first, so the spans overlap. One range from the lowest start to
	// the highest end covers them all.
	from, last := spans[0].First, spans[0].Last
	for _, span := range spans {
		from, last = min(from, span.First), max(last, span.Last)
	}
	type found struct {
		key store.Key
		purge.Subject
	}
	statement := `SELECT _id, tenant, client, topic, receivedAt FROM ` + quoted(table) + ` WHERE _id BETWEEN ? AND ? ORDER BY _id LIMIT ?`
	for {
		var page []found
		err := s.file.query(ctx, statement, arguments{[]byte(from), []byte(last), pageSize}, func(rows *sql.Rows) error {
			var f found
			err := rows.Scan((*string)(&f.key), orZero(&f.Tenant), orZero(&f.Client), &f.Topic, millis{&f.Arrived})
			page = append(page, f)
			return err
		})
		for i := 0; i < len(page) && err == nil; i++ {
			from, err = page[i].key+"\x00", visit(page[i].key, page[i].Subject)
		}
		if err != nil || len(page) < pageSize {
			return err
		}
	}
}

// Remove implements store.Purger.
func (s *Store) Remove(ctx context.Context, place store.Place, keys []store.Key) (int, error) {
	table, err := s.file.tableAt(ctx, place)
	if table == "" || len(keys) == 0 {
		return 0, err
	}
	return s.file.removeKeys(ctx, table, keys)
}

// DropBatch implements store.Purger.
func (s *Store) DropBatch(ctx context.Context, id store.BatchID) (dropped bool, err error) {
	err = s.file.write(ctx, durable, func(tx *sql.Tx) error {
		var content int64
		err := tx.QueryRow(`DELETE FROM inbox WHERE _id = ? AND (leased = 0 OR dueAt <= `+now+`) RETURNING content`, id[:]).Scan(&content)
		if err == nil {
			_, err = tx.Exec(`DELETE FROM inboxContent WHERE content = ?`, content)
		}
		return err
	})
	if errors.Is(err, sql.ErrNoRows) {
		return false, nil
	}
	return err == nil, err
}
