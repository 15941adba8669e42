package traffic

import (
	"bytes"
	"time"

	"github.com/holdfast-mqtt/holdfast/envelope"
)

// maxExamined keeps a look at a payload cheap enough for a broker's loop.
const maxExamined = 4 << 10

// EarlyCreated returns a payload's c if that is before the year 2000, as is a date like 20260304 that counts
// as seconds. It does not look into a payload that is packed or large.
func EarlyCreated(payload []byte) (_ time.Time, isEarly bool) {
	if len(payload) > maxExamined || bytes.HasPrefix(payload, []byte("\x1f\x8b")) {
		return time.Time{}, false
	}
	read, _ := envelope.Read(nil, "", payload) // it reads what it can
	created := time.Unix(0, read.CreatedNanos).UTC()
	return created, read.HasCreated && created.Year() < 2000
}
