package journal

import (
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(disk vfs.FS) (*Journal, error) { return Open("journal", disk, slog.New(slog.DiscardHandler)) }

func openEmpty(t *testing.T) *Journal {
	j, err := open(vfs.NewMem())
	must(t, err)
	t.Cleanup(func() { must(t, j.Close()) })
	return j
}

func TestANewerFormatIsRefusedByName(t *testing.T) {
	disk := vfs.NewMem()
	j, err := open(disk)
	must(t, err)
	j.batch.set([]byte{keyVersion}, []byte{FormatVersion + 1})
	must(t, j.Commit(true))
	must(t, j.Close())
	if _, err := open(disk); err == nil || !strings.Contains(err.Error(), fmt.Sprintf("format %d, from a newer release", FormatVersion+1)) {
		t.Errorf("got %v", err)
	}
}

func sample() (*Snapshot, []Record) {
	publisher := &Publisher{"7", "d", "c"}
	records := []Record{
		{Message: wire.Message{Topic: "a", QoS: 2, Expires: true, Expiry: 300, Properties: []byte{1, 1}, Payload: []byte("x")}, Publisher: publisher, Arrived: 1e18, Log: 9, Offset: 5, Before: 100},
		{Message: wire.Message{Topic: "a", Retain: true, Properties: []byte{}, Payload: []byte{}}, Publisher: publisher, Arrived: 1e18 - 1, Log: 9, Offset: 6, Before: 136},
	}
	return &Snapshot{
		Counters: Counters{4, 1, 36},
		Logs:     []LogState{{1, 9, 5, 7, 100, 169, &ChannelState{"t", "append", "#", 1, 2, 3, 4}, 8}},
		Cursors:  []CursorState{{2, 1, 3, 6, true, []Span{{First: 5, Count: 1, Attempts: 2}}, []RouteFilter{{"a", 1, NoEnd}}, []Discard{{1, 2, 3, "me"}}, nil, 0}},
		Groups:   []GroupState{{3, GroupRoute, "7", "g", "a"}},
		Sessions: []SessionState{{4, "7", "d", "device", "c", 60, 8, AppendBlock(nil, records[:1]), 9, "", false}},

		Subscriptions: []SubscriptionState{{4, "a", 300, 2, true, true, new("b"), 0}},
		Retentions:    []Retention{{"7", 1, 36}},
		Held:          map[uint64][]Held{4: {{33, 1 << 63, 2, 5}}},
		Flows:         map[uint64][]Flow{4: {{65535, AwaitPubrec, 2, 5, 300}}},
	}, records
}

// The file is format 1 as it was released: a key and its value on each line. It never changes.
func TestFormat1(t *testing.T) {
	s, records := sample()
	j := openEmpty(t)
	b := j.Batch()
	b.PutCounters(&s.Counters)
	b.PutLog(&s.Logs[0])
	b.PutCursor(&s.Cursors[0])
	b.PutGroup(&s.Groups[0])
	b.PutSession(&s.Sessions[0])
	b.PutSubscription(&s.Subscriptions[0])
	b.PutHeld(4, 33/PageSize, idsOf(33, s.Held[4][0]))
	b.PutFlows(4, 65535/PageSize, idsOf(65535, s.Flows[4][0]))
	b.PutBlocks(1, records)
	b.PutRetained(&records[0])
	b.PutRetention(&s.Retentions[0])
	drain, purged, segment := DrainState{1, "b"}, PurgeState{"7", "d", 1, 2}, Segment{5, 7, map[string]int64{"7": 69}}
	b.PutDrain(&drain)
	b.PutPurge(&purged)
	b.PutSegment(1, &segment)
	must(t, j.Commit(true))
	drops := []ledger.Numbered{{Number: 1, Entry: ledger.Entry{
		Key:   ledger.Key{Reason: ledger.RateLimits, Direction: ledger.Delivery, Tenant: "7", Name: "d", ClientID: "c", Topic: "a", Folded: true},
		Drops: 2, First: 3, Last: 4, QoS: 1, Detail: "why", UserName: "u", CertificateName: "n", ClientType: "device",
	}}}
	must(t, j.SaveDrops(drops, nil))
	var written strings.Builder
	must(t, j.scan([]byte{0}, []byte{0xFF}, func(key, value []byte) (bool, error) {
		_, err := fmt.Fprintf(&written, "%x %x\n", key, value)
		return true, err
	}))
	released, err := os.ReadFile("testdata/format1.txt")
	must(t, err)
	fields := strings.Fields(string(released))
	if !reflect.DeepEqual(strings.Fields(written.String()), fields) {
		t.Errorf("the journal is now written as:\n%s", &written)
	}

	j = openEmpty(t)
	for i := 0; i < len(fields); i += 2 {
		key, _ := hex.DecodeString(fields[i])
		value, _ := hex.DecodeString(fields[i+1])
		j.batch.set(key, value)
	}
	must(t, j.Commit(true))
	if loaded, err := j.Load(); err != nil || !reflect.DeepEqual(loaded, s) {
		t.Errorf("loaded %+v, error %v", loaded, err)
	}
	if read, err := j.Records(1, 6, 0); err != nil || !reflect.DeepEqual(read, records) {
		t.Errorf("read %+v, error %v", read, err)
	}
	if retained, err := j.RetainedAt("a"); err != nil || !reflect.DeepEqual(retained, &records[0]) {
		t.Errorf("retained %+v, error %v", retained, err)
	}
	readDrain, drainErr := j.Drain()
	readPurges, purgesErr := j.Purges()
	readDrops, dropsErr := j.Drops()
	var readSegment Segment
	must(t, errors.Join(drainErr, purgesErr, dropsErr, j.Segments(1, 0, NoEnd, func(s *Segment) error { readSegment = *s; return nil })))
	if got := []any{readDrain, readPurges, readDrops, readSegment}; !reflect.DeepEqual(got, []any{drain, []PurgeState{purged}, drops, segment}) {
		t.Errorf("read %+v", got)
	}
}

func TestDamageIsAnErrorAndNeverAGap(t *testing.T) {
	_, records := sample()
	j := openEmpty(t)
	j.batch.PutBlocks(1, records)
	block := AppendBlock(nil, records[:1])
	for n := range block {
		j.batch.set(blockKey(uint64(2+n), 5), block[:n])
	}
	must(t, j.Commit(true))
	for _, offset := range []uint64{4, 7} {
		if _, err := j.Records(1, offset, 0); err == nil {
			t.Errorf("offset %d was never written, and reads without an error", offset)
		}
	}
	for n := range block {
		if _, err := j.Records(uint64(2+n), 5, 0); err == nil {
			t.Errorf("a block cut to %d bytes reads without an error", n)
		}
	}
}
