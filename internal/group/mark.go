package group

import (
	"crypto/sha256"
	"encoding/binary"
	"time"
)

// Mark says that a message has taken effect, or is set aside. It names the message by its first arrival, which no
// read rule changes. It holds bytes, and is a stored format:
//
//	mark:   bucket slot
//	bucket: minute log offset/16384 partition   from a broker's log
//	        minute 0 millisecond partition      from another maker's broker, which has no log and replays nothing
//	slot:   millisecond offset%16384            from a log, with the millisecond within its minute
//	        SHA-256(key)[:8]                    otherwise
//
// Marks sort by the minute of receiving. Messages that arrive together share a bucket, so a database can keep their
// slots together.
type Mark string

const (
	// All marks are equally long, because MongoDB sorts binary values by their length first.
	bucketSize      = 4 + 8 + 8 + 1
	markSize        = bucketSize + 8
	offsetsInBucket = 1 << 14
)

func newMark(received time.Time, log, span uint64, partition int, slot uint64) Mark {
	mark := binary.BigEndian.AppendUint32(make([]byte, 0, markSize), uint32(max(received.Unix(), 0)/60))
	mark = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(mark, log), span)
	return Mark(binary.BigEndian.AppendUint64(append(mark, byte(partition)), slot))
}

// FirstMark is not greater than the mark of any message that was received at this time or later.
func FirstMark(at time.Time) Mark { return newMark(at, 0, 0, 0, 0) }

// Bucket is shared by some thousands of messages at most.
func (m Mark) Bucket() string { return string(m[:bucketSize]) }

// Slot tells the marks of a bucket apart.
func (m Mark) Slot() uint64 { return binary.BigEndian.Uint64([]byte(m[bucketSize:])) }

// arrivalOf returns the mark of this copy of a message.
func arrivalOf(m *Stored) Mark {
	partition, millis := deviceOf(&m.Message).partition(), uint64(m.ReceivedAt.UnixMilli())
	position := m.Source.Position()
	// The mark of a spoilt document must not keep the repaired one from the handler, so it has the fault in it.
	if position.IsZero() || m.Fault != "" {
		sum := sha256.Sum256([]byte(string(m.Key) + m.Fault))
		return newMark(m.ReceivedAt, 0, millis, partition, binary.BigEndian.Uint64(sum[:]))
	}
	log, offset := binary.BigEndian.Uint64(position[1:]), m.Source.Offset
	return newMark(m.ReceivedAt, log, offset/offsetsInBucket, partition, millis%60_000<<32|offset%offsetsInBucket)
}
