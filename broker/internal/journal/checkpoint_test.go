package journal

import (
	"bytes"
	"log/slog"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func TestImportDropsSessionsAndRenewsIdentities(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	empty := func() *Journal {
		j, err := Open("journal", vfs.NewMem(), slog.New(slog.DiscardHandler))
		check(err)
		t.Cleanup(func() { check(j.Close()) })
		return j
	}
	const channel, queue, session, route, identity = 1, 2, 3, 4, 7
	original, record := empty(), Record{Log: identity, Publisher: &Publisher{Name: "pump"}}
	b := original.Batch()
	b.PutLog(&LogState{Serial: channel, Identity: identity, End: 1, Channel: &ChannelState{Name: "telemetry"}})
	b.PutBlocks(channel, []Record{record})
	b.PutLog(&LogState{Serial: queue, End: 1})
	b.PutRecords(queue, []Record{record})
	b.PutGroup(&GroupState{Serial: route, Kind: GroupRoute})
	b.PutCursor(&CursorState{Serial: 5, Log: channel, Owner: route})
	b.PutCursor(&CursorState{Serial: 6, Log: queue, Owner: session})
	b.PutSession(&SessionState{Serial: session})
	b.PutSubscription(&SubscriptionState{Session: session, Filter: "#"})
	b.PutHeld(session, 0, idsOf(1, Held{ID: 1}))
	b.PutFlows(session, 0, idsOf(1, Flow{ID: 1, Step: AwaitPubrec}))
	check(original.Commit(false))

	var checkpoint bytes.Buffer
	written, err := original.Checkpoint(&checkpoint, func() error {
		b.DeleteLog(channel) // after its moment
		return original.Commit(true)
	})
	check(err)
	restored, next := empty(), func() uint64 { return 9 }
	read, err := restored.Import(bytes.NewReader(checkpoint.Bytes()), next)
	check(err)
	s, err := restored.Load()
	check(err)
	if written != 1 || read != 1 || len(s.Logs) != 1 || s.Logs[0].Identity != 9 || len(s.Cursors) != 1 || s.Cursors[0].Owner != route ||
		len(s.Sessions)+len(s.Subscriptions)+len(s.Held)+len(s.Flows) > 0 {
		t.Fatalf("wrote %d records, read %d, and have %+v", written, read, s)
	}
	if records, err := restored.Records(channel, 0, 0); err != nil || records[0].Log != identity {
		t.Errorf("an old record has lost its identity: %+v, %v", records, err)
	}
	if _, err := empty().Import(bytes.NewReader(checkpoint.Bytes()[:checkpoint.Len()-1]), next); err == nil {
		t.Error("a checkpoint without its end was taken")
	}
}
