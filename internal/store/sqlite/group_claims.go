package sqlite

import (
	"context"
	"database/sql"

	"github.com/holdfast-mqtt/holdfast/internal/group"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// groupClaims implements group.Claims.
type groupClaims struct{ file *dbFile }

// Claim need not wait for the disk. The marks that depend on it come later in the log, and do.
func (c groupClaims) Claim(ctx context.Context, scope group.Scope, claims []group.Claim) (earlier map[store.Key]group.Claim, err error) {
	err = c.file.write(ctx, undoable, func(tx *sql.Tx) error {
		earlier = map[store.Key]group.Claim{}
		// The update changes nothing, and makes the statement return the row that was there.
		insert, err := tx.Prepare(`INSERT INTO "holdfast:keys" VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET digest = digest RETURNING mark, digest`)
		if err != nil {
			return err
		}
		defer func() { _ = insert.Close() }()
		for _, claim := range claims {
			first := group.Claim{Key: claim.Key}
			row := insert.QueryRow(string(scope), []byte(claim.Key), []byte(claim.Mark), claim.Digest)
			if err := row.Scan((*string)(&first.Mark), &first.Digest); err != nil {
				return err
			}
			if first != claim {
				earlier[claim.Key] = first
			}
		}
		return nil
	})
	return earlier, err
}

func (c groupClaims) PruneClaims(ctx context.Context, scope group.Scope, before group.Mark) (int, error) {
	const statement = `DELETE FROM "holdfast:keys" WHERE scope = ?1 AND key IN (SELECT key FROM "holdfast:keys" WHERE scope = ?1 AND mark < ?2 LIMIT ?3)`
	return c.file.change(ctx, undoable, statement, string(scope), []byte(before), deleteStep)
}
