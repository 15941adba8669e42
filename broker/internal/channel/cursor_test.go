package channel

import (
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// savedRecords are a log's records by offset. They count how often they are read.
type savedRecords struct {
	Reader
	records []journal.Record
	reads   int
}

func (s *savedRecords) Records(_, offset uint64, _ int) ([]journal.Record, error) {
	s.reads++
	return s.records[offset : offset+1], nil
}

func TestTrimmingAQueueReadsOnlyARecordThatTheCursorHasNotSeen(t *testing.T) {
	saved := &savedRecords{}
	log := NewLog(NewSource(saved), Private, journal.LogState{Serial: 1})
	cursor := NewCursor(log, 0)
	for length := range 5 {
		log.Append(&journal.Record{Publisher: &journal.Publisher{}, Message: wire.Message{Topic: strings.Repeat("t", 1+length)}})
	}
	saved.records, log.tail = log.tail, nil
	cursor.Notify(0)
	cursor.TakeRecord(&saved.records[0])
	cursor.TakeRecord(&saved.records[1])
	cursor.Take(2) // as after a restart
	cursor.TakeRecord(&saved.records[3])

	for finished, wantedReads := range []int{0, 1, 1, 2} {
		cursor.Finish(uint64(finished))
		if err := cursor.TrimLog(cursor.Position()); err != nil {
			t.Fatal(err)
		}
		var left int64
		for _, record := range saved.records[finished+1:] {
			left += record.Size()
		}
		if log.Floor != uint64(finished+1) || log.Bytes() != left || saved.reads != wantedReads {
			t.Errorf("after record %d: floor %d, %d bytes and %d reads; wanted %d bytes and %d reads", finished, log.Floor, log.Bytes(), saved.reads, left, wantedReads)
		}
	}
}
