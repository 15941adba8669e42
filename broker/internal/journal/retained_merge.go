package journal

import "bytes"

// Stamp orders the retained messages and deletions of one topic among linked brokers.
type Stamp struct {
	// Time is in Unix nanoseconds. It is the arrival, unless that would not be later than what the message replaced.
	Time int64
	// IsMerged says that this broker has it from another.
	IsMerged bool
}

// Stamp is for a retained message or a deletion. One that was stored without the link goes by its arrival.
func (r *Record) Stamp() Stamp {
	if r.Before == 0 {
		return Stamp{Time: r.Arrived}
	}
	return Stamp{Time: r.Before >> 1, IsMerged: r.Before&1 != 0}
}

// SetStamp keeps the stamp in Before, which means nothing outside a log. So it is written and
// replaced together with its message, also by a release that does not know of it.
func (r *Record) SetStamp(stamp Stamp) {
	r.Before = stamp.Time << 1
	if stamp.IsMerged {
		r.Before |= 1
	}
}

func deletionKey(topic string) []byte { return append([]byte{keyDeletion}, topic...) }

// PutDeletion records that a topic's retained message was deleted.
func (b *Batch) PutDeletion(r *Record) { b.putBlock(deletionKey(r.Topic), []Record{*r}) }

// ForgetDeletion removes what PutDeletion saved.
func (b *Batch) ForgetDeletion(topic string) { b.delete(deletionKey(topic)) }

// Deletions calls visit, until it returns false, for each deletion whose topic does not sort before from.
func (j *Journal) Deletions(from string, visit func(*Record) bool) error {
	return j.scan(deletionKey(from), []byte{keyDeletion + 1}, func(_, value []byte) (bool, error) {
		records, err := DecodeBlock(nil, bytes.Clone(value))
		return err == nil && visit(&records[0]), err
	})
}

// DeletionAt returns a topic's deletion, or nil.
func (j *Journal) DeletionAt(topic string) (*Record, error) { return j.recordAt(deletionKey(topic)) }
