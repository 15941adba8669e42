package sqlite

import (
	"context"
	"database/sql"
	"encoding/json"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// Beat implements store.Liveness.
func (s *Store) Beat(ctx context.Context, w store.Worker) (previous string, err error) {
	err = s.file.write(ctx, undoable, func(tx *sql.Tx) error {
		err := tx.QueryRow(`SELECT max(instance) FROM workers WHERE role = ? AND name = ?`, w.Role, w.Name).Scan(orZero(&previous))
		if err == nil {
			_, err = tx.Exec(`REPLACE INTO workers VALUES (?, ?, ?, ?, ?, ?, ?, `+now+`)`,
				w.Role, w.Name, w.Instance, w.Host, w.StartedAt.UnixMilli(), w.Problem, w.Stopped)
		}
		if err == nil && w.Version != "" {
			_, err = tx.Exec(`INSERT OR IGNORE INTO "holdfast:versions" VALUES (?, ?)`, w.Instance, w.Version)
		}
		return err
	})
	return previous, err
}

// ForgetWorkers implements store.Registry.
func (s *Store) ForgetWorkers(ctx context.Context, silence time.Duration) error {
	return s.file.write(ctx, undoable, func(tx *sql.Tx) error {
		_, err := tx.Exec(`DELETE FROM workers WHERE lastSeen < `+now+` - ?`, silence.Milliseconds())
		if err == nil {
			_, err = tx.Exec(`DELETE FROM canaries WHERE lastSeen < `+now+` - ?`, silence.Milliseconds())
		}
		if err == nil {
			_, err = tx.Exec(`DELETE FROM "holdfast:versions" WHERE instance NOT IN (SELECT instance FROM workers)`)
		}
		return err
	})
}

func (s *Store) workers(ctx context.Context) (all []store.WorkerStatus, err error) {
	const statement = `SELECT role, name, instance, host, startedAt, problem, stopped, lastSeen, NOT stopped AND lastSeen >= ` + now + ` - ?
		FROM workers ORDER BY role, name`
	err = s.file.query(ctx, statement, arguments{store.AliveWithin.Milliseconds()}, func(rows *sql.Rows) error {
		var w store.WorkerStatus
		err := rows.Scan(&w.Role, &w.Name, &w.Instance, &w.Host, millis{&w.StartedAt}, &w.Problem, &w.Stopped, millis{&w.LastSeen}, &w.Alive)
		all = append(all, w)
		return err
	})
	if err != nil {
		return nil, err
	}
	return all, addVersions(ctx, s.file, all)
}

// addVersions goes by instance, so a worker that reports no version does not get its predecessor's.
func addVersions(ctx context.Context, file *dbFile, workers []store.WorkerStatus) error {
	versions := map[string]string{}
	err := file.query(ctx, `SELECT instance, version FROM "holdfast:versions" JOIN workers USING (instance)`, nil, func(rows *sql.Rows) error {
		var instance, version string
		err := rows.Scan(&instance, &version)
		versions[instance] = version
		return err
	})
	for i := range workers {
		workers[i].Version = versions[workers[i].Instance]
	}
	return unlessAbsent(err)
}

// Subscriptions implements store.Registry.
func (s *Store) Subscriptions(ctx context.Context, broker, clientID string) (filters []string, err error) {
	var text []byte
	err = s.file.query(ctx, `SELECT filters FROM subscriptions WHERE broker = ? AND clientId = ?`, arguments{broker, clientID}, into(&text))
	if err == nil && text != nil {
		err = json.Unmarshal(text, &filters)
	}
	return filters, err
}

// SetSubscriptions implements store.Registry.
func (s *Store) SetSubscriptions(ctx context.Context, broker, clientID string, subscriptions []string) error {
	text, _ := json.Marshal(subscriptions) // strings always can be
	return s.file.write(ctx, durable, func(tx *sql.Tx) error {
		_, err := tx.Exec(`REPLACE INTO subscriptions VALUES (?, ?, ?)`, broker, clientID, string(text))
		return err
	})
}
