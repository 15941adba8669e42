package group

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

func TestSharesNeverOverlapAndEndEven(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(15, 1))
	var r record
	renew := func(id string) {
		if i := r.join(member{ID: id}, time.Time{}); i >= 0 {
			r.Members[i].Partitions = r.fairShare(i)
		}
	}
	for range 200 {
		for range random.IntN(60) {
			id := fmt.Sprint(random.IntN(100))
			if random.IntN(4) == 0 {
				r.remove(id)
			} else {
				renew(id)
			}
		}
		for range 2 {
			for _, i := range random.Perm(len(r.Members)) {
				renew(r.Members[i].ID)
			}
		}
		var all PartitionSet
		for _, m := range r.Members {
			fair := partitionCount / len(r.Members)
			if all&m.Partitions != 0 || m.Partitions.count() < max(fair, 1) || m.Partitions.count() > fair+1 {
				t.Fatalf("one of %d members has %064b, and earlier ones %064b", len(r.Members), m.Partitions, all)
			}
			all |= m.Partitions
		}
		if len(r.Members) > 0 && (all.count() != partitionCount || r.Reader == "") {
			t.Fatalf("%d members have %064b, and the reader %q", len(r.Members), all, r.Reader)
		}
	}
}

func TestNumberedDevicesSpreadOverThePartitions(t *testing.T) {
	t.Parallel()
	var counts [partitionCount]int
	for n := range 100 * partitionCount {
		counts[device{"1", fmt.Sprintf("meter-%d", n)}.partition()]++
	}
	for partition, count := range counts {
		if count < 60 || count > 140 {
			t.Errorf("partition %d has %d devices, where 100 are fair", partition, count)
		}
	}
}

func TestTheFloorWaitsForTheGroupAndNeverGoesBack(t *testing.T) {
	t.Parallel()
	day := func(n int) time.Time { return time.Date(2026, 1, n, 0, 0, 0, 0, time.UTC) }
	r := record{MarksBegan: day(5)}
	for _, step := range []struct {
		handled, now int
		want         time.Time
	}{{14, 14, time.Time{}}, {10, 30, time.Time{}}, {20, 30, day(10)}, {1, 30, day(10)}, {99, 31, day(21)}} {
		r.raiseFloor(day(step.handled), day(step.now), 10*24*time.Hour)
		if !r.Floor.Equal(step.want) {
			t.Errorf("after %+v, the floor is %s", step, r.Floor)
		}
	}
}

func TestARecordThatCannotBeUsedIsRefused(t *testing.T) {
	t.Parallel()
	for text, words := range map[string]string{`{"version": 2, "queue": 5}`: "newer release", `{"version": 1}`: "not as Holdfast wrote it", `{`: "not as Holdfast wrote it"} {
		if _, err := parseRecord(text); !store.IsPermanent(err) || !strings.Contains(err.Error(), words) {
			t.Errorf("%s gives %v", text, err)
		}
	}
}
