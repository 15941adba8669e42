// Package channel keeps logs of records, and each consumer's position in them. It writes only to
// a journal batch, and has no clock of its own.
package channel

import (
	"sort"

	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
)

// Kind says how a log is kept.
type Kind uint8

const (
	// Shared is a channel's log: written in blocks, with its tail in memory for all its consumers.
	Shared Kind = iota
	// Private is one consumer's queue on disk. There may be millions, so it keeps nothing in memory.
	Private
	// Volatile is one consumer's queue in memory only.
	Volatile
)

const (
	// tailBytes is how far a consumer may trail a shared log before it is fed from disk.
	tailBytes = 8 << 20
	// tailRecords bounds the same for tiny records, whose bookkeeping outweighs their bytes.
	tailRecords = 32 << 10
)

// Log is a sequence of records. Its owner reads the embedded state and leaves changes to the methods.
type Log struct {
	journal.LogState
	kind   Kind
	source *Source

	tail       []journal.Record // ends at End, and covers at least what is not saved
	tailArray  []journal.Record // what a shared log's tail is a part of
	savedFloor uint64
	savedEnd   uint64
	tally      *tally // only in a shared log
	corrupt    []corruptRange
}

// NewLog returns a log with the given state, all of whose records are in the journal.
func NewLog(source *Source, kind Kind, state journal.LogState) *Log {
	l := &Log{LogState: state, kind: kind, source: source, savedFloor: state.Floor, savedEnd: state.End}
	if kind == Shared {
		l.tally = &tally{}
	}
	return l
}

// Durable reports whether the log survives a restart.
func (l *Log) Durable() bool { return l.kind != Volatile }

// Len returns the number of records held.
func (l *Log) Len() uint64 { return l.End - l.Floor }

// Bytes returns the size of the records held.
func (l *Log) Bytes() int64 { return l.EndBytes - l.FloorBytes }

// Append adds a copy of the record and returns its offset.
func (l *Log) Append(record *journal.Record) uint64 {
	if l.kind == Shared && len(l.tail) == cap(l.tail) {
		l.makeRoomInTail()
	}
	l.tail = append(l.tail, *record)
	added := &l.tail[len(l.tail)-1]
	added.Log, added.Offset, added.Before = l.Identity, l.End, l.EndBytes
	l.End++
	l.EndBytes += added.Size()
	if l.kind == Shared {
		l.tally.add(added)
	}
	return added.Offset
}

// makeRoomInTail moves the tail to the start of its array, or to a new one if it has come to need another size.
// The tail slides, and with append's own growth each record would be moved four times.
func (l *Log) makeRoomInTail() {
	length := len(l.tail)
	if size := len(l.tailArray); size <= length*5/4 || size > 4*length {
		l.tailArray = make([]journal.Record, length*3/2+1)
	}
	copy(l.tailArray, l.tail)
	clear(l.tailArray[length:])
	l.tail = l.tailArray[:length]
}

// Number gives a record the log's next offset without keeping it.
func (l *Log) Number(record *journal.Record) {
	record.Log, record.Offset = l.Identity, l.End
	l.End++
	l.Floor, l.savedFloor, l.savedEnd = l.End, l.End, l.End
}

// At returns the record at an offset from Floor up to End. It is valid until the log next changes.
func (l *Log) At(offset uint64) (*journal.Record, error) {
	var once []journal.Record
	return l.read(offset, &once, 0)
}

// Oldest returns a volatile log's records before an offset. They are valid until the log next changes.
func (l *Log) Oldest(before uint64) []journal.Record { return l.tail[:before-l.Floor] }

func (l *Log) read(offset uint64, ahead *[]journal.Record, maxBytes int) (*journal.Record, error) {
	if record := find(l.tail, offset); record != nil {
		*ahead = nil
		return record, nil
	}
	if record := find(*ahead, offset); record != nil {
		return record, nil
	}
	if known := l.corruptAt(offset); known != nil {
		return nil, known.cause
	}
	var err error
	*ahead, err = l.source.journal.Records(l.Serial, offset, maxBytes)
	return find(*ahead, offset), err
}

// readInOrder is At with the read-ahead that all logs share.
func (l *Log) readInOrder(offset uint64) (*journal.Record, error) {
	if record := find(l.tail, offset); record != nil {
		return record, nil
	}
	if known := l.corruptAt(offset); known != nil {
		return nil, known.cause
	}
	return l.source.read(l, offset)
}

func find(records []journal.Record, offset uint64) *journal.Record {
	if len(records) == 0 || offset < records[0].Offset || offset-records[0].Offset >= uint64(len(records)) {
		return nil
	}
	return &records[offset-records[0].Offset]
}

// Search returns the offset of the first record that satisfies a condition which, once true,
// stays true. Without one it returns End. Unreadable records go with the next readable one.
func (l *Log) Search(satisfies func(*journal.Record) bool) (offset uint64, err error) {
	var block []journal.Record
	holds := func(i int) bool {
		if err != nil {
			return true
		}
		var record *journal.Record
		record, err = l.nearest(l.Floor+uint64(i), &block, 0)
		return err != nil || satisfies(record)
	}
	if l.Len() == 0 || holds(0) {
		return l.Floor, err
	}
	found := sort.Search(int(l.Len()), holds)
	return l.Floor + uint64(found), err
}

// Trim lets go of the records before floor.
func (l *Log) Trim(floor uint64) error {
	if floor <= l.Floor {
		return nil
	}
	floorBytes := l.EndBytes
	if floor < l.End {
		record, err := l.Nearest(floor)
		if err != nil {
			return err
		}
		floorBytes = record.Before
	}
	if l.kind == Shared {
		last, err := l.At(floor - 1)
		if err == nil {
			l.TrimmedThrough = last.Arrived
		} else if !journal.IsDamage(err) {
			return err
		}
	}
	l.moveFloor(floor, floorBytes)
	return nil
}

func (l *Log) moveFloor(floor uint64, floorBytes int64) {
	if floor <= l.Floor {
		return
	}
	l.Floor, l.FloorBytes = floor, floorBytes
	l.dropTail(func(r *journal.Record) bool { return r.Offset < floor })
}

func (l *Log) dropTail(drop func(*journal.Record) bool) {
	n := 0
	for n < len(l.tail) && drop(&l.tail[n]) {
		n++
	}
	clear(l.tail[:n])
	l.tail = l.tail[n:]
	if len(l.tail) == 0 {
		l.tail, l.tailArray = nil, nil
	}
}

// Save adds the log's changes to the batch. Nothing may read the log until that is committed.
func (l *Log) Save(batch *journal.Batch) {
	if l.kind == Volatile {
		return
	}
	unsaved := l.tail[uint64(len(l.tail))-(l.End-max(l.savedEnd, l.Floor)):]
	trimmed := min(l.Floor, l.savedEnd)
	if l.kind == Private {
		batch.DeleteRecords(l.Serial, l.savedFloor, trimmed)
		batch.PutRecords(l.Serial, unsaved)
		l.tail = nil
	} else {
		if trimmed > l.savedFloor {
			batch.DeleteBlocks(l.Serial, l.savedFloor, trimmed)
		}
		batch.PutBlocks(l.Serial, unsaved)
		l.saveSegments(batch)
		l.boundTail()
	}
	batch.PutLog(&l.LogState)
	l.savedFloor, l.savedEnd = l.Floor, l.End
}

func (l *Log) boundTail() {
	bytes, records := int64(l.source.cacheSize(tailBytes)), uint64(l.source.cacheSize(tailRecords))
	l.dropTail(func(r *journal.Record) bool { return l.EndBytes-r.Before > bytes || l.End-r.Offset > records })
}

// Delete removes the log and its records. The log must not be used again.
func (l *Log) Delete(batch *journal.Batch) {
	if l.kind != Volatile {
		batch.DeleteRecords(l.Serial, l.savedFloor, l.savedEnd)
		batch.DeleteLog(l.Serial)
	}
	l.kind, l.tail, l.tailArray = Volatile, nil, nil
}
