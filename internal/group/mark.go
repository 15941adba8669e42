package group

import (
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"
	"time"

	"github.com/holdfast-mqtt/holdfast/envelope"
)

// Mark says that a message has taken effect, or is set aside. It is a stored format, and its texts hold bytes.
//
// A message has two identities, and each is unique among the marks. Its key is the same for every copy
// that a device sends. Its arrival is the same under every read rule, and so survives a replay that gives
// the message another key.
type Mark struct {
	// ID is the key. Where the key could pass to another message, it is the arrival.
	ID string
	// Arrival is ArrivalSize bytes: the time of receiving, and then the broker's log and offset.
	Arrival string
	// Digest tells a copy from another message that has been given the same ID.
	Digest uint32
}

// ArrivalSize is the same for all marks, because MongoDB sorts binary values by their length first.
const ArrivalSize = 24

// FirstArrival is not greater than the arrival of any message that was received at this time or later.
func FirstArrival(at time.Time) string { return arrival(at, make([]byte, 16)) }

func arrival(at time.Time, record []byte) string {
	millis := binary.BigEndian.AppendUint64(make([]byte, 0, ArrivalSize), uint64(max(at.UnixMilli(), 0)))
	return string(append(millis, record...))
}

func markOf(m *Stored) Mark {
	mark := Mark{ID: string(m.Key), Digest: digestOf(m)}
	position := m.Source.Position()
	switch {
	case m.Fault != "":
		// The mark of a spoilt document must not keep the repaired one from the handler.
		sum := sha256.Sum256([]byte(string(m.Key) + m.Fault))
		mark.Arrival = arrival(m.StoredAt, sum[:16])
		return mark.byArrival()
	case position.IsZero():
		// Another maker's broker has no log, and replays nothing.
		sum := sha256.Sum256([]byte(m.Key))
		mark.Arrival = arrival(m.ReceivedAt, sum[:16])
		return mark
	}
	mark.Arrival = arrival(m.ReceivedAt, position[1:17])
	if m.Key.IsOfPosition() {
		// Two messages at one position can swap their keys in a replay.
		return mark.byArrival()
	}
	return mark
}

// byArrival returns the mark without its key. No key begins with the byte 255.
func (m Mark) byArrival() Mark {
	m.ID = "\xff" + m.Arrival
	return m
}

// digestOf looks through gzip, which packs the same bytes in many ways.
func digestOf(m *Stored) uint32 {
	content, err := envelope.Unpack(m.Payload)
	if err != nil {
		content = m.Payload
	}
	return crc32.Update(crc32.ChecksumIEEE([]byte(m.Topic)), crc32.IEEETable, content)
}

// markIndex finds marks by either identity.
type markIndex struct {
	digests  map[string]uint32
	arrivals map[string]bool
}

func newMarkIndex(size int) markIndex {
	return markIndex{make(map[string]uint32, size), make(map[string]bool, size)}
}

func (x markIndex) add(m Mark) {
	x.digests[m.ID] = m.Digest
	x.arrivals[m.Arrival] = true
}

// collides reports whether the mark could not be stored beside those of the index.
func (x markIndex) collides(m Mark) bool {
	_, isTaken := x.digests[m.ID]
	return isTaken || x.arrivals[m.Arrival]
}

// covers reports whether the index has a mark of this message, or of a copy of it.
func (x markIndex) covers(m Mark) bool {
	digest, isTaken := x.digests[m.ID]
	return isTaken && digest == m.Digest || x.arrivals[m.Arrival]
}
