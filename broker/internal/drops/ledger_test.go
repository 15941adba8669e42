package drops_test

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/holdfast-mqtt/holdfast/broker/internal/drops"
	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
)

type rig struct {
	*drops.Ledger
	t       *testing.T
	disk    *vfs.MemFS
	journal *journal.Journal
	bounds  config.Drops
	now     time.Time
	runs    uint64
	mirror  ledger.Mirror
}

func newRig(t *testing.T, entries int) *rig {
	r := &rig{t: t, disk: vfs.NewCrashableMem(), bounds: config.Drops{Keep: time.Hour, Entries: entries}, now: time.Unix(2e9, 0)}
	r.open()
	t.Cleanup(func() { r.must(r.journal.Close()) })
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) open() {
	var err error
	r.journal, err = journal.Open("journal", r.disk, slog.New(slog.DiscardHandler))
	r.must(err)
	r.runs++
	r.Ledger, err = drops.Open(r.journal, r.bounds, r.runs)
	r.must(err)
}

func (r *rig) saveAndCutPower() {
	r.must(r.Save(r.journal, r.bounds, r.now))
	r.disk = r.disk.CrashClone(vfs.CrashCloneCfg{})
	r.must(r.journal.Close())
	r.open()
}

func (r *rig) drop(tenant, topic, detail string) {
	r.now = r.now.Add(time.Millisecond)
	r.Record(ledger.Entry{
		Key:   ledger.Key{Reason: ledger.NotAuthorized, Direction: ledger.Reception, Tenant: tenant, ClientID: "c", Topic: topic},
		Drops: 1, Last: ledger.Time(r.now.UnixNano()), Detail: detail,
	})
}

// view is of a mirror that has followed every change.
func (r *rig) view() ledger.View {
	r.mirror.Apply("a", new(r.Changes(r.mirror.Mark, model.Walk{})))
	return ledger.Merge([]*ledger.Mirror{&r.mirror})
}

func TestAnEntrySumsItsDropsAndSurvivesAPowerCut(t *testing.T) {
	r := newRig(t, 10)
	r.drop("1", "a", "first")
	first := r.now
	r.saveAndCutPower()
	r.drop("1", "a", "second")
	r.saveAndCutPower()
	if v := r.view(); len(v) != 1 || v[0].Drops != 2 || v[0].Detail != "second" || !v[0].First.UTC().Equal(first) || !v[0].Last.UTC().Equal(r.now) {
		t.Errorf("got %+v", v[0])
	}
}

func TestAnEntryAgesFromItsLastDrop(t *testing.T) {
	r := newRig(t, 3)
	for _, topic := range []string{"folded", "folded too", "recurring", "once"} {
		r.drop("1", topic, "")
	}
	r.now = r.now.Add(40 * time.Minute)
	r.drop("1", "recurring", "")
	r.saveAndCutPower()
	r.now = r.now.Add(40 * time.Minute)
	r.saveAndCutPower()
	if v := r.view(); len(v) != 1 || v[0].Topic != "recurring" || v[0].Drops != 2 {
		t.Errorf("got %+v", v)
	}
}

func TestAFloodKeepsTheTotalsAndSparesOtherTenants(t *testing.T) {
	const flood = 20_000
	r := newRig(t, 100)
	r.drop("2", "precious", "")
	for i := range flood {
		r.drop("1", fmt.Sprint(i, strings.Repeat("é", 1000)), "\xff")
	}
	r.saveAndCutPower()
	v := r.view()
	if all, _ := v.List(ledger.Query{Tenant: "1"}, ledger.Page{}); len(v) != 100 || all.Drops != flood {
		t.Errorf("%d entries count %d drops", len(v), all.Drops)
	}
	if spared, _ := v.List(ledger.Query{Search: "precious"}, ledger.Page{}); spared.Matched != 1 {
		t.Error("the other tenant's entry is gone")
	}
	for _, e := range v {
		if len(e.Topic) > 300 {
			t.Fatalf("a topic of %d bytes is kept", len(e.Topic))
		}
	}
}

func TestAMirrorThatFollowsAgreesWithAFreshOne(t *testing.T) {
	r, random := newRig(t, 20), rand.New(rand.NewPCG(3, 4))
	for total := uint64(1); total <= 2000; total++ {
		r.drop(fmt.Sprint(random.IntN(30)), fmt.Sprint(random.IntN(3)), "")
		if random.IntN(200) == 0 {
			r.saveAndCutPower()
		}
		if random.IntN(3) > 0 {
			continue
		}
		var fresh ledger.Mirror
		fresh.Apply("a", new(r.Changes(ledger.Mark{}, model.Walk{})))
		followed := r.view()
		if !reflect.DeepEqual(byKey(followed), byKey(ledger.Merge([]*ledger.Mirror{&fresh}))) {
			t.Fatalf("they differ after %d drops", total)
		}
		if sum := followed.Summarize(ledger.Query{}).Total; sum != total || len(followed) > 20 {
			t.Fatalf("%d entries count %d of %d drops", len(followed), sum, total)
		}
	}
}

func byKey(v ledger.View) map[ledger.Key]ledger.Entry {
	entries := map[ledger.Key]ledger.Entry{}
	for _, e := range v {
		entries[e.Key] = *e
	}
	return entries
}

func TestAFailedSaveLeavesItsChangesToTheNextRound(t *testing.T) {
	r := newRig(t, 10)
	other, err := journal.Open("other", r.disk, slog.New(slog.DiscardHandler))
	r.must(err)
	r.must(other.Close())
	unwritable, err := journal.OpenReadOnly("other", r.disk, slog.New(slog.DiscardHandler))
	r.must(err)
	defer func() { r.must(unwritable.Close()) }()

	r.Record(ledger.Entry{Key: ledger.Key{Topic: "t"}, Drops: 1, Acknowledged: 1, Last: ledger.Time(r.now.UnixNano())})
	if r.Save(unwritable, r.bounds, r.now) == nil {
		t.Fatal("the save has not failed")
	}
	r.must(r.SaveWith(r.journal, r.journal.NewBatch()))
	if saved, err := r.journal.Drops(); err != nil || len(saved) != 1 || saved[0].Acknowledged != 1 {
		t.Errorf("the journal has %+v, error %v", saved, err)
	}
}
