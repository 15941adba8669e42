package sqlite

import (
	"context"
	"database/sql"
	"strings"

	sqlite3 "modernc.org/sqlite/lib"
)

// addition is a part of the schema that earlier releases ignore, so it needs no new version, and
// they can go on using the file.
type addition struct {
	// present is a query that says whether the file has it.
	present, statement string
}

var additions = []addition{{
	// The colon keeps its name apart from those of the tenants' tables.
	present: `SELECT EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'holdfast:routes')`,
	statement: `CREATE TABLE "holdfast:routes" (
		name        TEXT PRIMARY KEY,
		filter      TEXT NOT NULL,
		policy      TEXT NOT NULL,
		decode      INTEGER NOT NULL,
		tenantLevel INTEGER NOT NULL
	) STRICT, WITHOUT ROWID`,
}, {
	present:   `SELECT EXISTS (SELECT 1 FROM pragma_table_info('inboxContent') WHERE name = 'checksum')`,
	statement: `ALTER TABLE inboxContent ADD COLUMN checksum INTEGER`,
}, {
	present: `SELECT EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'holdfast:rules')`,
	statement: `CREATE TABLE "holdfast:rules" (revision TEXT NOT NULL, list TEXT NOT NULL) STRICT;
		INSERT INTO "holdfast:rules" VALUES ('', '')`,
}, {
	present:   `SELECT EXISTS (SELECT 1 FROM pragma_table_info('holdfast:routes') WHERE name = 'read')`,
	statement: `ALTER TABLE "holdfast:routes" ADD COLUMN read TEXT`,
}, {
	present: `SELECT EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'holdfast:dismissed')`,
	statement: `CREATE TABLE "holdfast:dismissed" (
		seq         INTEGER PRIMARY KEY AUTOINCREMENT,
		_id         BLOB NOT NULL UNIQUE,
		tenant      TEXT,
		id          TEXT,
		topic       TEXT NOT NULL,
		client      TEXT,
		reason      TEXT NOT NULL,
		receivedAt  INTEGER NOT NULL,
		dismissedBy TEXT NOT NULL,
		dismissedAt INTEGER NOT NULL
	) STRICT;
	CREATE INDEX "holdfast:dismissed_dismissedAt" ON "holdfast:dismissed" (dismissedAt)`,
}, {
	present: `SELECT EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'holdfast:processors')`,
	statement: `CREATE TABLE "holdfast:processors" (
		_id        TEXT NOT NULL UNIQUE,
		reportedAt INTEGER NOT NULL,
		report     TEXT NOT NULL
	) STRICT;
	CREATE TABLE "holdfast:requests" (
		groupId TEXT,
		at      INTEGER,
		request TEXT NOT NULL,
		PRIMARY KEY (groupId, at)
	) STRICT, WITHOUT ROWID`,
}, {
	// Earlier releases fill workers without naming its columns, so that table can take no other.
	present: `SELECT EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'holdfast:versions')`,
	statement: `CREATE TABLE "holdfast:versions" (
		instance TEXT PRIMARY KEY,
		version  TEXT NOT NULL
	) STRICT, WITHOUT ROWID`,
}}

// unlessAbsent takes an addition's table for empty in a read-only file that lacks it.
func unlessAbsent(err error) error {
	if err != nil && strings.Contains(err.Error(), "no such table: holdfast:") {
		return nil
	}
	return err
}

// add takes the write lock only if the file lacks the addition.
func (f *dbFile) add(ctx context.Context, a addition) error {
	var present bool
	err := f.whenUnlocked(ctx, func() error { return f.writer.QueryRowContext(ctx, a.present).Scan(&present) })
	if err != nil || present {
		return err
	}
	err = f.transact(ctx, durable, func(tx *sql.Tx) error {
		if err := tx.QueryRow(a.present).Scan(&present); err != nil || present {
			return err
		}
		_, err := tx.Exec(a.statement)
		return err
	})
	if codeOf(err) == sqlite3.SQLITE_READONLY {
		return nil // its messages can be read all the same, and Check refuses it
	}
	return err
}
