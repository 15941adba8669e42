package store

import (
	"errors"
	"fmt"
)

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Permanent marks an error that no retry cures until someone changes something.
func Permanent(err error) error { return permanentError{err} }

// IsPermanent reports whether err needs a person: a wrong password, say, or a store from a newer
// release. Any other error of a Store is worth a retry.
func IsPermanent(err error) bool {
	_, ok := errors.AsType[permanentError](err)
	return ok
}

// ErrRefused is in the error of a write that a working database rejected for its content.
var ErrRefused = errors.New("the database refused it")

// CheckSchema refuses a store that a newer release has set up.
func CheckSchema(version int) error {
	if version > SchemaVersion {
		return Permanent(fmt.Errorf("the store has schema version %d, from a newer release of Holdfast, and this one knows version %d; upgrade holdfast, or point store.url at another database", version, SchemaVersion))
	}
	return nil
}
