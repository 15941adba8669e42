package sqlite

import (
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksumOf covers all that a stored message takes from its batch. SQLite has no checksums of its
// own outside its log, so a flipped bit would otherwise be stored as a message.
func checksumOf(b *store.Batch, packed []byte) int64 {
	head := fmt.Appendf(nil, "%x %x %q %q %t", b.ID[:], b.Origin[:], b.Route, b.Broker, b.External)
	head = binary.AppendVarint(binary.AppendVarint(head, b.ReceivedAt.UnixMilli()), int64(b.First))
	return int64(crc32.Update(crc32.Checksum(head, castagnoli), castagnoli, packed))
}

// unpack accepts a batch without a checksum, which an earlier release has written.
func unpack(b *store.Batch, packed []byte, checksum sql.NullInt64) ([]store.Raw, error) {
	if checksum.Valid && checksum.Int64 != checksumOf(b, packed) {
		return nil, store.ErrDamagedBatch
	}
	return store.Unpack(packed)
}

// CheckFiles implements store.Examiner.
func (s *Store) CheckFiles(ctx context.Context) error {
	verdict, err := s.file.texts(ctx, `PRAGMA integrity_check(1)`, nil)
	if err != nil {
		return err
	}
	if verdict[0] != "ok" {
		return s.file.damaged(errors.New(store.ValidText(verdict[0])))
	}
	tables, err := s.tablesOf(ctx, "")
	if err != nil {
		return err
	}
	if err := s.file.checkColumns(ctx, tables); err != nil {
		return err
	}
	// SQLite's own check does not know these rules. No lease or delay lasts a day.
	faults := map[string]string{
		"a batch in inbox can never be claimed": `SELECT 1 FROM inbox WHERE leased NOT IN (0, 1) OR dueAt > ` + now + ` + 86400000`,
	}
	for _, table := range tables {
		faults["counters.stored is behind the table "+table] = `SELECT 1 FROM ` + quoted(table) + ` WHERE seq > (SELECT coalesce(max(stored), 0) FROM counters)`
		faults["the table "+table+" has a negative sourceOffset"] = `SELECT 1 FROM ` + quoted(table) + ` WHERE sourceOffset < 0`
	}
	for fault, statement := range faults {
		var found bool
		if err := s.file.query(ctx, `SELECT EXISTS (`+statement+`)`, nil, into(&found)); err != nil {
			return err
		}
		if found {
			return s.file.damaged(errors.New(fault))
		}
	}
	return nil
}

func (f *dbFile) damaged(cause error) error {
	return store.Permanent(fmt.Errorf("%s is damaged; restore it from a backup or move it away, and seek the routes back: %w", f.path, cause))
}
