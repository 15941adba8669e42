package drops_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
)

// during returns what a walk sees, or nil if it is forgotten.
func (r *rig) during(walk model.Walk) map[ledger.Key]ledger.Entry {
	changes, mirror := r.Changes(r.mirror.Mark, walk), &r.mirror
	mirror.Apply("a", &changes)
	if walk.Resumes {
		if changes.Past == nil {
			return nil
		}
		mirror = cmp.Or(mirror.Before("a", changes.Past), mirror)
	}
	return byKey(ledger.Merge([]*ledger.Mirror{mirror}))
}

func TestEachWalkSeesTheLedgerAsOnItsFirstPage(t *testing.T) {
	r, random := newRig(t, 20), rand.New(rand.NewPCG(5, 6))
	var first []map[ledger.Key]ledger.Entry
	for range 100 {
		first = append(first, r.during(model.Walk{ID: int64(len(first) + 1)}))
		for range random.IntN(6) {
			r.drop(fmt.Sprint(random.IntN(3)), fmt.Sprint(random.IntN(10)), "")
		}
		i := random.IntN(len(first))
		if got := r.during(model.Walk{ID: int64(i + 1), Resumes: true}); !reflect.DeepEqual(got, first[i]) {
			t.Fatalf("walk %d of %d sees %v, and saw %v", i+1, len(first), got, first[i])
		}
	}
}

func TestAWalkIsForgottenWhenItIsIdleOrCostsTooMuch(t *testing.T) {
	r := newRig(t, 2000)
	remembers := func(id int64) bool { return r.Changes(ledger.Mark{}, model.Walk{ID: id, Resumes: true}).Past != nil }
	for id := range int64(102) {
		for topic := range 1000 {
			r.drop("1", fmt.Sprint(topic), "")
		}
		r.Changes(ledger.Mark{}, model.Walk{ID: id + 1})
	}
	if remembers(1) || !remembers(3) {
		t.Error("only the oldest walks should give way to the bound")
	}
	for range 3 {
		r.must(r.Save(r.journal, r.bounds, r.now))
		r.now = r.now.Add(model.WalkPatience - time.Minute)
		if !remembers(102) {
			t.Fatal("a walk that goes on is forgotten")
		}
	}
	if remembers(101) {
		t.Error("an idle walk is remembered")
	}
}
