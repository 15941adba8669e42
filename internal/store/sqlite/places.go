package sqlite

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// backend implements store.PlaceBackend and store.PurgeBackend. A place is a table.
type backend struct{ file *dbFile }

// ourTables lists those of some names that exist, and are no one else's.
const ourTables = `SELECT value FROM json_each(?) WHERE EXISTS (SELECT 1 FROM pragma_table_info(value) WHERE name = 'bodyOmitted')`

func quoted(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// jsonList lets one placeholder hold any number of values.
func jsonList[T string | int64](values ...T) string {
	list, _ := json.Marshal(values) // these always can be
	return string(list)
}

// LoadPlaces implements store.PlaceBackend.
func (b backend) LoadPlaces(ctx context.Context) (places store.Places, err error) {
	var tenants []byte
	if err := b.file.query(ctx, `SELECT revision, tenants FROM places`, nil, into(&places.Revision, &tenants)); err != nil {
		return places, err
	}
	if err := json.Unmarshal(tenants, &places.Tenants); err != nil {
		return places, store.Permanent(fmt.Errorf("the table places of %s is not as Holdfast wrote it; restore it from a backup: %w", b.file.path, err))
	}
	return places, nil
}

// SavePlaces implements store.PlaceBackend.
func (b backend) SavePlaces(ctx context.Context, places store.Places) (saved bool, err error) {
	tenants, err := json.Marshal(places.Tenants)
	if err != nil {
		return false, err
	}
	err = b.file.write(ctx, durable, func(tx *sql.Tx) error {
		changed, err := affected(tx.Exec(`UPDATE places SET revision = ?1, tenants = ?2 WHERE revision = ?1 - 1`, places.Revision, string(tenants)))
		saved = changed > 0
		return err
	})
	return saved, err
}

// Prepare implements store.PlaceBackend.
func (b backend) Prepare(ctx context.Context, place store.Place) error {
	if place.Database != "" {
		return store.Permanent(errors.New("an SQLite store has no other databases; give the tenant a collection"))
	}
	name := place.Collection
	return b.file.write(ctx, durable, func(tx *sql.Tx) error {
		var ours, taken bool
		const statement = `SELECT EXISTS (` + ourTables + `), EXISTS (SELECT 1 FROM sqlite_schema WHERE lower(name) = ?)`
		err := tx.QueryRow(statement, jsonList(name), name).Scan(&ours, &taken)
		switch {
		case err != nil:
			return err
		case ours:
			return checkTable(tx, name)
		case taken:
			return store.Permanent(errors.New("something that is no table of messages has this name; rename that, or give the tenant another collection"))
		}
		// No table can have the name of the index, because of its colon.
		_, err = tx.Exec(fmt.Sprintf(`CREATE TABLE %s %s CREATE INDEX %s ON %[1]s (storedAt)`, quoted(name), messageSchema, quoted(name+":storedAt")))
		return err
	})
}

// Holds implements store.PlaceBackend.
func (b backend) Holds(ctx context.Context, place store.Place, tenant string) (held bool, err error) {
	if tables, err := b.file.existing(ctx, place); len(tables) == 0 {
		return false, err
	}
	for _, span := range store.TenantSpans(tenant) {
		statement := `SELECT EXISTS (SELECT 1 FROM ` + quoted(place.Collection) + ` WHERE _id BETWEEN ? AND ?)`
		if err := b.file.query(ctx, statement, arguments{[]byte(span.First), []byte(span.Last)}, into(&held)); err != nil || held {
			return held, err
		}
	}
	return false, nil
}

// existing leaves out the tables that are not there: a tenant's is made for its first message.
func (f *dbFile) existing(ctx context.Context, places ...store.Place) ([]string, error) {
	names := make([]string, len(places))
	for i, place := range places {
		names[i] = place.Collection
	}
	if len(places) == 1 && places[0] == store.Shared() {
		return names, nil
	}
	return f.texts(ctx, ourTables, arguments{jsonList(names...)})
}
