package sqlite

import (
	"context"
	"database/sql"
)

// LoadRules implements store.RuleBackend.
func (b backend) LoadRules(ctx context.Context, known string) (revision, list string, err error) {
	err = b.file.query(ctx, `SELECT revision, iif(revision = ?, '', list) FROM "holdfast:rules"`, arguments{known}, into(&revision, &list))
	return revision, list, unlessAbsent(err)
}

// SaveRules implements store.RuleBackend.
func (b backend) SaveRules(ctx context.Context, old, revision, list string) (saved bool, err error) {
	return b.saveList(ctx, "holdfast:rules", old, revision, list)
}

// HasMessages implements store.RuleBackend.
func (b backend) HasMessages(ctx context.Context) (has bool, err error) {
	err = b.file.query(ctx, `SELECT stored > 0 FROM counters`, nil, into(&has))
	return has, err
}

// saveList replaces the one row of a table, if that still has the old revision.
func (b backend) saveList(ctx context.Context, table, old, revision, list string) (saved bool, err error) {
	err = b.file.write(ctx, durable, func(tx *sql.Tx) error {
		changed, err := affected(tx.Exec(`UPDATE `+quoted(table)+` SET revision = ?, list = ? WHERE revision = ?`, revision, list, old))
		saved = changed > 0
		return err
	})
	return saved, err
}
