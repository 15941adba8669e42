package sqlite

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// indexer implements store.Indexer. SQLite has one writer, so all others wait while an index is built.
type indexer struct{ finder finder }

// searchIndex is an index that a table should have, or should not.
type searchIndex struct {
	table, purpose, columns string
	wanted                  bool
}

// name has a colon, which no table's name can have.
func (i searchIndex) name() string { return i.table + ":" + i.purpose }

// IndexChanges implements store.Indexer.
func (x indexer) IndexChanges(ctx context.Context, byDevice []config.MessageTime) (changes []store.IndexChange, _ error) {
	indexes := []searchIndex{{"failed", "tenant", "tenant, failedAt", true}, {"failed", "id", "id, failedAt", true}}
	if byDevice != nil {
		tables, err := x.finder.tablesOf(ctx, "")
		if err != nil {
			return nil, err
		}
		for _, table := range tables {
			for _, by := range config.MessageTimes() {
				// The name comes first, so that the index also serves a search without a tenant.
				indexes = append(indexes, searchIndex{table, "device:" + string(by), "client, tenant, " + store.TimeField(by), slices.Contains(byDevice, by)})
			}
		}
	}
	existing, err := x.finder.file.texts(ctx, `SELECT name FROM sqlite_schema WHERE type = 'index'`, nil)
	if err != nil {
		return nil, err
	}
	for _, index := range indexes {
		if index.wanted != slices.Contains(existing, index.name()) {
			changes = append(changes, x.change(index))
		}
	}
	return changes, nil
}

func (x indexer) change(index searchIndex) store.IndexChange {
	statement := fmt.Sprintf(`CREATE INDEX IF NOT EXISTS %s ON %s (%s)`, quoted(index.name()), quoted(index.table), index.columns)
	if !index.wanted {
		statement = `DROP INDEX IF EXISTS ` + quoted(index.name())
	}
	apply := func(ctx context.Context) error {
		return x.finder.file.write(ctx, durable, func(tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, statement) // with ctx, so that a stop does not wait for a long build
			return err
		})
	}
	return store.IndexChange{Place: store.Place{Collection: index.table}, Name: index.name(), Drop: !index.wanted, Apply: apply}
}
