package ingest

import "time"

const (
	sessionExpiry = 3600 // seconds
	// A broker gives up on a silent client after one and a half keep-alives.
	keepAlive = 5 // seconds

	// receiveMaximum covers 160 ms of 100,000 messages a second.
	receiveMaximum = 16384
	// Other makers' brokers search their window for each acknowledgement.
	externalReceiveMaximum = 2048

	maxReconnectPause = 2 * time.Second
	maxStorePause     = time.Second
)

// tuning holds the bounds that tests shorten.
type tuning struct {
	// heldBytes bounds what one subscriber keeps in memory. Beyond it, it stops reading.
	heldBytes int
	ping      time.Duration
	// silence is how long a broker may leave pings unanswered.
	silence time.Duration
	// patience is how long a write may take before the worker gives up its share.
	patience time.Duration
	// attempt bounds the first try of a write. Both grow while the database is slow.
	attempt time.Duration
	// clashPause is the longest pause after a session is taken over.
	clashPause time.Duration
	// drain bounds storing after a cancel, and hangUp the wait for the broker to hang up.
	drain  time.Duration
	hangUp time.Duration
}

func defaultTuning() tuning {
	return tuning{
		heldBytes:  16 << 20,
		ping:       2 * time.Second,
		silence:    7 * time.Second,
		patience:   4 * time.Second,
		attempt:    5 * time.Second,
		clashPause: 8 * time.Second,
		drain:      4 * time.Second,
		hangUp:     2 * time.Second,
	}
}
