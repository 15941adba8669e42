package store

import (
	"context"
	"errors"
	"fmt"
)

// Schema is a database's side of a migration, whose steps have the type Step.
type Schema[Step any] interface {
	// Version reads the stored version.
	Version(ctx context.Context) (int, error)
	// Advance applies a step, and then raises the version by one if it is still from. Another
	// process may be doing the same, and either may be interrupted.
	Advance(ctx context.Context, from int, step Step) error
}

// Migrate brings a schema up to date. The first step leads from version 1 to 2, and so on.
func Migrate[Step any](ctx context.Context, schema Schema[Step], steps []Step) error {
	// Each round leaves the version higher than it found it.
	for range len(steps) + 1 {
		version, err := schema.Version(ctx)
		switch {
		case err != nil:
			return err
		case version < 1:
			return Permanent(fmt.Errorf("the store has schema version %d, which no release writes; restore it from a backup, or point store.url at another database", version))
		case version == len(steps)+1:
			return nil
		case version > len(steps):
			return CheckSchema(version)
		}
		if err := schema.Advance(ctx, version, steps[version-1]); err != nil {
			return fmt.Errorf("cannot migrate the store from schema version %d, where it stays until the next try: %w", version, err)
		}
	}
	return errors.New("the store's schema version fell during a migration; stop whatever restores or changes the store meanwhile")
}
