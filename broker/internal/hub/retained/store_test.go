package retained_test

import (
	"fmt"
	"log/slog"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/disk"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/retained"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/tenants"
	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

func openJournal(t *testing.T) *journal.Journal {
	j, err := journal.Open("journal", vfs.NewMem(), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := j.Close(); err != nil {
			t.Error(err)
		}
	})
	return j
}

// open returns a store on a journal in memory, and a function that writes its changes there.
// A message whose payload is "stale" is stale.
func open(t *testing.T) (_ *retained.Store, _ *disk.Budget, write func()) {
	check := func(err error) bool {
		if err != nil {
			t.Fatal(err)
		}
		return true
	}
	j := openJournal(t)
	budget := disk.New(config.Limits{}, 1<<30)
	store := retained.New(retained.Config{
		Journal: j, Disk: budget, Check: check,
		Accounts: tenants.New(func(string) config.Quota { return config.Quota{} }, nil),
		IsStale:  func(r *journal.Record) bool { return string(r.Payload) == "stale" },
	}, journal.Counters{})
	return store, budget, func() {
		batch := j.NewBatch()
		store.Save(batch)
		check(j.Write(batch, false))
	}
}

func message(topic, payload string) *journal.Record {
	return &journal.Record{Message: wire.Message{Topic: topic, Payload: []byte(payload)}, Publisher: &journal.Publisher{Tenant: "1"}}
}

func TestASearchSeesWrittenAndUnwrittenChangesInOrder(t *testing.T) {
	store, _, write := open(t)
	var want []string
	for i := range 600 {
		topic := fmt.Sprintf("a/%03d", i)
		store.Set(message(topic, "old"))
		want = append(want, topic+"=old")
	}
	store.Set(message("b", "elsewhere"))
	write()
	store.Set(message("a/000", ""))
	store.Set(message("a/300", "new"))
	store.Set(message("a/600", "new"))
	want[300] = "a/300=new"
	want = append(want[1:], "a/600=new")

	var got []string
	from, pages := "", 0
	for ; pages == 0 || from != "" && pages < 10; pages++ {
		page := store.Search("a/+", from)
		for _, r := range page.Records {
			got = append(got, r.Topic+"="+string(r.Payload))
		}
		from = page.Next
	}
	if pages != 3 || !slices.Equal(got, want) {
		t.Errorf("%d pages gave %q", pages, got)
	}
}

func TestASweepFreesTheRoomOfStaleMessages(t *testing.T) {
	store, budget, write := open(t)
	kept := message("kept", "x")
	store.Set(kept)
	store.Set(message("gone", "stale"))
	write()
	if store.CheckRoom(message("third", "x"), 2) == nil || store.CheckRoom(kept, 2) != nil {
		t.Error("at the limit, a new topic must be refused and a replacement must not")
	}
	store.Sweep()
	write()
	if count, bytes := store.Totals(); count != 1 || bytes != kept.Size() || budget.Used() != bytes || store.At("gone") != nil {
		t.Errorf("%d messages of %d bytes are left, and the budget has %d", count, bytes, budget.Used())
	}
}
