package envelope

// field is a value that a message may give several times, as long as all agree.
type field[T comparable] struct {
	seen bool
	// value is zero if err is set.
	value T
	err   *Error
}

// add takes one occurrence. The first error stands; differ makes the one for a disagreement.
func (f *field[T]) add(value T, err *Error, differ func(first, second T) *Error) {
	if f.err != nil {
		return
	}
	if err == nil && f.seen && value != f.value {
		err = differ(f.value, value)
	}
	if err != nil {
		*f = field[T]{seen: true, err: err}
		return
	}
	f.seen, f.value = true, value
}
