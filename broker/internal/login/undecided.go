package login

import "errors"

// undecided is the error of a login that could not be checked, through no fault of what the client presented.
type undecided struct{ error }

func (u undecided) Unwrap() error { return u.error }

// IsUndecided reports whether the same login may succeed later, since the broker or a service that it asks has failed.
func IsUndecided(err error) bool { return errors.As(err, new(undecided)) }
