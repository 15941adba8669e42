package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/group"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// groupTables hold the groups' state. The first group makes them.
var groupTables = addition{
	present: `SELECT EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'holdfast:groups')`,
	statement: `CREATE TABLE "holdfast:groups" (name TEXT PRIMARY KEY, revision TEXT NOT NULL, record TEXT NOT NULL) STRICT;
	CREATE TABLE "holdfast:queue" (
		queue      TEXT NOT NULL,
		id         TEXT NOT NULL,
		partitions INTEGER NOT NULL,
		since      INTEGER NOT NULL,
		weight     INTEGER NOT NULL,
		data       BLOB NOT NULL,
		UNIQUE (queue, id)
	) STRICT;
	CREATE TABLE "holdfast:keys" (
		scope  TEXT,
		key    BLOB,
		mark   BLOB NOT NULL,
		digest INTEGER NOT NULL,
		PRIMARY KEY (scope, key)
	) STRICT, WITHOUT ROWID;
	CREATE INDEX "holdfast:keys_mark" ON "holdfast:keys" (scope, mark);
	CREATE TABLE "holdfast:marks" (scope TEXT, mark BLOB, PRIMARY KEY (scope, mark)) STRICT, WITHOUT ROWID;
	CREATE TABLE "holdfast:setaside" (
		scope      TEXT NOT NULL,
		id         BLOB NOT NULL,
		partition  INTEGER NOT NULL,
		due        INTEGER NOT NULL,
		doubtful   INTEGER NOT NULL,
		at         INTEGER NOT NULL,
		key        TEXT NOT NULL,
		note       TEXT NOT NULL,
		tenant     TEXT NOT NULL,
		client     TEXT NOT NULL,
		topic      TEXT NOT NULL,
		receivedAt INTEGER NOT NULL,
		data       BLOB NOT NULL,
		UNIQUE (scope, id)
	) STRICT;
	CREATE INDEX "holdfast:setaside_at" ON "holdfast:setaside" (scope, at);
	CREATE INDEX "holdfast:setaside_key" ON "holdfast:setaside" (scope, key);
	CREATE INDEX "holdfast:setaside_due" ON "holdfast:setaside" (scope, at) WHERE due`,
}

// groupBackend implements group.Backend. The state is in the store's file, so a backup has both as of one moment.
type groupBackend struct {
	groupSource
	groupClaims
	groupQueue
	groupMarks
	groupEntries
	file *dbFile
	id   store.GroupID
	// opened is the file as of Prepare. A restore puts another in its place, and open connections stay with the old one.
	opened os.FileInfo
}

// OpenGroup does not touch the file.
func (s *Store) OpenGroup(_ context.Context, id store.GroupID) (group.Backend, error) {
	if id.State != "" {
		return nil, errors.New("an SQLite store has no other databases, and keeps a group's state in its own file; name no database for the state")
	}
	return &groupBackend{groupSource{s, id}, groupClaims{s.file}, groupQueue{s.file}, groupMarks{s.file}, groupEntries{s.file}, s.file, id, nil}, nil
}

func (b *groupBackend) ID() store.GroupID { return b.id }

func (b *groupBackend) Prepare(ctx context.Context, _ store.Selection) (err error) {
	if err := b.file.setUp(ctx); err != nil {
		return err
	}
	b.opened, err = os.Stat(b.file.path)
	if err != nil {
		return err
	}
	return b.file.add(ctx, groupTables)
}

func (*groupBackend) Close(context.Context) {}

func (b *groupBackend) LoadRecord(ctx context.Context) (saved group.SavedRecord, at time.Time, err error) {
	if present, err := os.Stat(b.file.path); b.opened != nil && (errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(present, b.opened)) {
		return saved, at, store.Permanent(fmt.Errorf("%s has been removed or replaced; start this again once the store is restored", b.file.path))
	}
	const statement = `SELECT revision, record, ` + now + ` FROM (SELECT 1) LEFT JOIN "holdfast:groups" ON name = ?`
	err = b.file.query(ctx, statement, arguments{b.id.Name}, into(orZero(&saved.Revision), orZero(&saved.Text), millis{&at}))
	return saved, at, err
}

func (b *groupBackend) SaveRecord(ctx context.Context, old string, next group.SavedRecord) (saved bool, err error) {
	statement := `UPDATE "holdfast:groups" SET revision = ?2, record = ?3 WHERE name = ?1 AND revision = ?4`
	if old == "" {
		statement = `INSERT OR IGNORE INTO "holdfast:groups" SELECT ?1, ?2, ?3 WHERE ?4 = ''`
	}
	changed, err := b.file.change(ctx, durable, statement, b.id.Name, next.Revision, next.Text, old)
	return changed > 0, err
}

// change runs one statement, and counts the rows that it has changed.
func (f *dbFile) change(ctx context.Context, sync synchronous, statement string, args ...any) (changed int, err error) {
	err = f.write(ctx, sync, func(tx *sql.Tx) error {
		count, err := affected(tx.Exec(statement, args...))
		changed = int(count)
		return err
	})
	return changed, err
}
