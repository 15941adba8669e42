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
	// Arrival is the time of receiving, and then the broker's log and offset.
	Arrival string
	// Bucket begins with the minute of receiving. It is the same for a partition's messages that arrived close
	// together, a few thousand at most, so that a database can keep their arrivals in one document.
	Bucket string
	// Digest tells a copy from another message that has been given the same ID.
	Digest uint32
}

const offsetsInBucket = 4096

// BucketSize is the same for all buckets, because MongoDB sorts binary values by their length first.
const BucketSize = 25

// FirstArrival is not greater than the arrival of any message that was received at this time or later.
func FirstArrival(at time.Time) string { return stamped(at, [16]byte{}) }

// FirstBucket is the same for buckets.
func FirstBucket(at time.Time) string { return bucket(at, [16]byte{}, 0) }

func stamped(at time.Time, name [16]byte) string {
	var text [24]byte
	binary.BigEndian.PutUint64(text[:], uint64(max(at.UnixMilli(), 0)))
	copy(text[8:], name[:])
	return string(text[:])
}

func bucket(at time.Time, name [16]byte, partition int) string {
	return stamped(at.Truncate(time.Minute), name) + string(rune(partition))
}

func markOf(m *Stored, partition int) Mark {
	mark := Mark{ID: string(m.Key), Digest: digestOf(m)}
	position := m.Source.Position()
	if position.IsZero() || m.Fault != "" {
		// Another maker's broker has no log, and replays nothing. One of its batches has one time of receiving.
		sum := sha256.Sum256([]byte(string(m.Key) + m.Fault))
		var instant [16]byte
		binary.BigEndian.PutUint64(instant[8:], uint64(m.ReceivedAt.UnixMilli()))
		mark.Arrival, mark.Bucket = stamped(m.ReceivedAt, [16]byte(sum[:])), bucket(m.ReceivedAt, instant, partition)
	} else {
		record := [16]byte(position[1:17])
		mark.Arrival = stamped(m.ReceivedAt, record)
		binary.BigEndian.PutUint64(record[8:], m.Source.Offset/offsetsInBucket)
		mark.Bucket = bucket(m.ReceivedAt, record, partition)
	}
	// The mark of a spoilt document must not keep the repaired one from the handler. And two messages at one
	// position of a log can swap their keys in a replay.
	if m.Fault != "" || !position.IsZero() && m.Key.IsOfPosition() {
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
