package sqlite

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/model/purge"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// hasCommandsOrDevices is true also of a file in which they cannot be read.
func hasCommandsOrDevices(ctx context.Context, path string) bool {
	s, err := Open(path)
	if err != nil {
		return true
	}
	defer func() { _ = s.Close() }()
	var has bool
	err = s.file.query(ctx, `SELECT EXISTS (SELECT 1 FROM `+commandTable+`) OR EXISTS (SELECT 1 FROM `+deviceTable+`)`, nil, into(&has))
	return has || unlessAbsent(err) != nil
}

// restoreCommands makes a dumped file fit to be the store: no command in it is pending, and no worker has a lease.
func restoreCommands(ctx context.Context, s *Store, purges purge.Set) error {
	now := time.Now()
	if err := removePurgedCommands(ctx, s, purges); err != nil {
		return err
	}
	for more := true; more; {
		pending, err := s.read(ctx, `SELECT `+commandColumns+` FROM `+pendingCommands+` WHERE state = 'pending' LIMIT ?`, arguments{pageSize})
		if err != nil {
			return err
		}
		for i := range pending {
			pending[i].Restore(now)
		}
		swapped, err := s.SwapCommands(ctx, pending)
		if err != nil {
			return err
		}
		more = slices.Contains(swapped, true)
	}
	return s.file.write(ctx, durable, func(tx *sql.Tx) error {
		if _, err := tx.Exec(recordSchema); err != nil {
			return err
		}
		if _, err := tx.Exec(`DELETE FROM `+recordTable+` WHERE _id = ?`, store.RecordLeases); err != nil {
			return err
		}
		_, err := tx.Exec(`REPLACE INTO `+recordTable+` VALUES (?, ?, ?)`, store.RecordRestored, store.NewRevision(), store.RestoredText(now))
		return err
	})
}

func removePurgedCommands(ctx context.Context, s *Store, purges purge.Set) error {
	if len(purges) == 0 {
		return nil
	}
	var keys []string
	err := s.Commands(ctx, store.CommandQuery{}, func(c store.Command) error {
		if c.IsPurged(purges) {
			keys = append(keys, c.Key)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for keys := range slices.Chunk(keys, store.MaxDevicesPerCall) {
		if _, err := s.RemoveCommands(ctx, keys); err != nil {
			return err
		}
	}
	return s.Devices(ctx, store.DeviceQuery{}, func(d store.Device) (err error) {
		if d.IsPurged(purges) {
			_, err = s.RemoveDevices(ctx, []store.DeviceID{d.DeviceID})
		}
		return err
	})
}
