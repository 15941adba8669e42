package channel

import (
	"cmp"
	"slices"

	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
)

// Cursor is one consumer's place in a log: how far it has read, and which of the records before
// that are still open. An open record is either in flight, or returned and waiting to be sent again.
//
// A cursor that has reached the end is parked: its position is the log's end, wherever that moves,
// until Notify says that a record is for it. So a new record costs nothing for the consumers that it
// does not concern, and retention never overtakes a consumer that has missed nothing.
type Cursor struct {
	Log *Log

	next   uint64
	parked bool

	open     []openRecord // by offset; the first is never done
	done     int
	returned int
	// noneReturnedBefore is the offset at which the search for the next returned record starts.
	noneReturnedBefore uint64
}

type openRecord struct {
	offset uint64
	// before is the record's Before, or zero if the cursor has not seen the record.
	before   int64
	attempts uint32
	state    openState
}

type openState uint8

const (
	inFlight openState = iota
	returned
	done
)

// NewCursor returns a cursor at offset.
func NewCursor(log *Log, offset uint64) *Cursor {
	c := &Cursor{Log: log}
	c.Seek(offset)
	return c
}

// RestoreCursor returns a saved cursor. Its open records count as returned until they are taken.
func RestoreCursor(log *Log, state *journal.CursorState) *Cursor {
	c := &Cursor{Log: log, next: state.Next, parked: state.Parked}
	for _, span := range state.Open {
		for i := range span.Count {
			c.open = append(c.open, openRecord{offset: span.First + i, attempts: span.Attempts, state: returned})
		}
	}
	c.returned = len(c.open)
	return c
}

// Describe writes the cursor's place into state.
func (c *Cursor) Describe(state *journal.CursorState) {
	state.Log, state.Next, state.Parked = c.Log.Serial, c.next, c.parked
	state.Open = state.Open[:0]
	for _, r := range c.open {
		last := len(state.Open) - 1
		switch {
		case r.state == done:
		case last >= 0 && state.Open[last].First+state.Open[last].Count == r.offset && state.Open[last].Attempts == r.attempts:
			state.Open[last].Count++
		default:
			state.Open = append(state.Open, journal.Span{First: r.offset, Count: 1, Attempts: r.attempts})
		}
	}
}

// Seek moves the cursor and forgets its open records.
func (c *Cursor) Seek(offset uint64) {
	*c = Cursor{Log: c.Log, next: offset, parked: offset == c.Log.End}
}

// Notify says that the record just appended at offset is for this consumer. It reports whether
// the cursor changed.
func (c *Cursor) Notify(offset uint64) bool {
	if !c.parked {
		return false
	}
	c.next = offset
	c.parked = false
	return true
}

// Position returns the first offset that the consumer is not done with.
func (c *Cursor) Position() uint64 {
	if len(c.open) > 0 {
		return c.open[0].offset
	}
	return c.Unread()
}

// Unread returns the first offset that the cursor has not looked at.
func (c *Cursor) Unread() uint64 {
	if c.parked {
		return c.Log.End
	}
	return c.next
}

// Next returns the offset to deliver next: the first returned record, or else the first unread.
// With nothing to deliver it is the log's end.
func (c *Cursor) Next() uint64 {
	if c.returned == 0 {
		return c.Unread()
	}
	i, _ := c.search(c.noneReturnedBefore)
	for c.open[i].state != returned {
		i++
	}
	c.noneReturnedBefore = c.open[i].offset
	return c.noneReturnedBefore
}

// Passed reports whether the log no longer has the record that is due next.
func (c *Cursor) Passed() bool { return c.Next() < c.Log.Floor }

// Read returns a record of the log. It suits a caller that is likely to want the next one too.
func (c *Cursor) Read(offset uint64) (*journal.Record, error) { return c.Log.readInOrder(offset) }

// Skip finishes the next unread records of a shared log, as far as they match none of the patterns. Each call
// does a bounded amount of work. It reports whether the next record may match, or the cursor is at the end.
func (c *Cursor) Skip(patterns []Pattern) (isAtCandidate bool) {
	if c.parked || c.returned > 0 {
		return true
	}
	next, isAtCandidate := c.Log.nextCandidate(c.next, patterns)
	c.advance(next)
	return isAtCandidate
}

// Take marks a record that is returned or next unread as in flight.
func (c *Cursor) Take(offset uint64) {
	if c.isUnread(offset) {
		c.open = append(c.open, openRecord{offset: offset})
		c.advance(offset + 1)
	} else if i, found := c.search(offset); found {
		c.set(i, inFlight)
	}
}

// TakeRecord is Take for a caller that has the record, which spares TrimLog a read.
func (c *Cursor) TakeRecord(record *journal.Record) {
	if c.isUnread(record.Offset) {
		c.open = append(c.open, openRecord{offset: record.Offset, before: record.Before})
		c.advance(record.Offset + 1)
		return
	}
	c.Take(record.Offset)
}

// TrimLog is Trim for a log that has no other cursor. Trim reads the record at floor, and a
// message to a thousand queues would cost a thousand reads.
func (c *Cursor) TrimLog(floor uint64) error {
	if len(c.open) == 0 || c.open[0].offset != floor || c.open[0].before == 0 {
		return c.Log.Trim(floor)
	}
	c.Log.moveFloor(floor, c.open[0].before)
	return nil
}

// Finish marks an open or the next unread record as done.
func (c *Cursor) Finish(offset uint64) {
	if c.isUnread(offset) {
		c.advance(offset + 1)
	} else if i, found := c.search(offset); found {
		c.set(i, done)
		c.compact()
	}
}

// Return makes a record in flight due again.
func (c *Cursor) Return(offset uint64) {
	if i, found := c.search(offset); found && c.open[i].state == inFlight {
		c.set(i, returned)
		c.noneReturnedBefore = min(c.noneReturnedBefore, offset)
	}
}

// Fail counts a failed delivery of an open record, and returns how many there have been.
func (c *Cursor) Fail(offset uint64) uint32 {
	i, found := c.search(offset)
	if !found {
		return 0
	}
	c.open[i].attempts++
	return c.open[i].attempts
}

// Finished reports whether the consumer is done with a record.
func (c *Cursor) Finished(offset uint64) bool {
	i, found := c.search(offset)
	return offset < c.Unread() && (!found || c.open[i].state == done)
}

// FinishedBehindOpen counts the finished records that the log keeps only because one before them is open.
func (c *Cursor) FinishedBehindOpen() uint64 {
	return c.Unread() - c.Position() - uint64(len(c.open)-c.done)
}

// Left counts the records that the consumer is not done with.
func (c *Cursor) Left() uint64 { return c.Log.End - c.Unread() + uint64(len(c.open)-c.done) }

// Waiting counts the unread and the returned records with offsets in [from, until).
func (c *Cursor) Waiting(from, until uint64) uint64 {
	count := until - min(max(c.Unread(), from), until)
	for i, _ := c.search(from); c.returned > 0 && i < len(c.open) && c.open[i].offset < until; i++ {
		if c.open[i].state == returned {
			count++
		}
	}
	return count
}

// PassOver finishes the records before until that are returned or unread, and counts them. Those in flight stay open.
func (c *Cursor) PassOver(until uint64) (count uint64) {
	for ; c.returned > 0 && c.Next() < until; count++ {
		c.Finish(c.Next())
	}
	if unread := c.Unread(); unread < until {
		count += until - unread
		c.advance(until)
	}
	return count
}

func (c *Cursor) isUnread(offset uint64) bool { return !c.parked && offset == c.next }

func (c *Cursor) advance(next uint64) {
	c.next = next
	c.parked = next == c.Log.End
}

func (c *Cursor) search(offset uint64) (int, bool) {
	if len(c.open) > 0 && c.open[0].offset == offset {
		return 0, true // acknowledgements mostly come in order
	}
	return slices.BinarySearchFunc(c.open, offset, func(r openRecord, offset uint64) int { return cmp.Compare(r.offset, offset) })
}

func (c *Cursor) set(i int, state openState) {
	if c.open[i].state == done {
		return
	}
	if c.open[i].state == returned {
		c.returned--
	}
	c.open[i].state = state
	switch state {
	case returned:
		c.returned++
	case done:
		c.done++
	case inFlight:
	}
}

// compact drops done records, so that one record left open does not make the list grow.
func (c *Cursor) compact() {
	for len(c.open) > 0 && c.open[0].state == done {
		c.open = c.open[1:]
		c.done--
	}
	if c.done > len(c.open)/2 {
		c.open = slices.DeleteFunc(c.open, func(r openRecord) bool { return r.state == done })
		c.done = 0
	}
	if len(c.open) == 0 {
		c.open = nil
	}
}
