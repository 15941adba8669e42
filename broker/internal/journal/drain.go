package journal

// DrainState says that the broker has sent its clients to Reference since Since, in Unix nanoseconds.
// It is zero if the broker takes clients.
type DrainState struct {
	Since     int64  `cbor:"1,keyasint,omitempty"`
	Reference string `cbor:"2,keyasint,omitempty"`
}

// PutDrain saves the state.
func (b *Batch) PutDrain(d *DrainState) { put(b, []byte{keyDrain}, d) }

// Drain returns the saved state.
func (j *Journal) Drain() (DrainState, error) {
	var saved []DrainState
	if err := loadAll(j, keyDrain, &saved); err != nil || len(saved) == 0 {
		return DrainState{}, err
	}
	return saved[0], nil
}
