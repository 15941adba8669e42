package traffic

import (
	"bytes"
	"encoding/binary"
	"time"

	"github.com/holdfast-mqtt/holdfast/envelope"
)

const (
	// maxExamined keeps a look at a payload cheap enough for a broker's loop.
	maxExamined = 4 << 10
	startOf2000 = 946_684_800
)

// EarlyCreated returns a payload's c if that is before the year 2000, as is a date like 20260304 that counts
// as seconds. It does not look into a payload that is packed or large.
func EarlyCreated(payload []byte) (_ time.Time, isEarly bool) {
	if len(payload) > maxExamined || !mayBeEarly(payload) {
		return time.Time{}, false
	}
	read, _ := envelope.Read(nil, "", payload) // it reads what it can
	created := time.Unix(0, read.CreatedNanos).UTC()
	return created, read.HasCreated && created.Unix() < startOf2000
}

// mayBeEarly spares the reading of a payload with no c, or with a recent one as the device library writes it.
func mayBeEarly(payload []byte) bool {
	const majorMap = 5
	if len(payload) == 0 || payload[0]>>5 != majorMap {
		return bytes.Contains(payload, []byte(`"c"`)) && payload[0] != 0x1f
	}
	_, value, hasKey := bytes.Cut(payload, []byte("\x61c"))
	// That is tag 1001, and a map whose key 1 has the seconds in 32 bits.
	seconds, isExtended := bytes.CutPrefix(value, []byte("\xd9\x03\xe9\xa2\x01\x1a"))
	return hasKey && (!isExtended || len(seconds) < 4 || binary.BigEndian.Uint32(seconds) < startOf2000)
}
