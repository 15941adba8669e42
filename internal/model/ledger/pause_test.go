package ledger

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func (e *Entry) dropAt(at Time, drops uint64, skips ...Skip) {
	e.Count(&Entry{Drops: drops, First: at, Last: at, Skips: skips})
}

func TestAPeriodCountsOnlyItsOwnDrops(t *testing.T) {
	var e Entry
	for i := range 11 {
		e.dropAt(ago(10)+Time(i), 1)
	}
	e.dropAt(ago(0), 1)
	for minutes, want := range map[[2]int]string{{1, -1}: "1 0", {11, 1}: "11 0", {11, -1}: "12 0", {9, 1}: "0 0"} {
		s := View{&e}.Summarize(Query{Since: ago(minutes[0]).UTC(), Until: ago(minutes[1]).UTC()})
		if got := fmt.Sprint(s.Total, s.Uncertain); got != want {
			t.Errorf("%v minutes ago: got %s, want %s", minutes, got, want)
		}
	}
}

func TestAnEntryWithoutPausesSaysThatItsCountIsUncertain(t *testing.T) {
	old := Entry{Drops: 12, First: ago(10), Last: ago(0)}
	if s := (View{&old}).Summarize(Query{Since: ago(1).UTC()}); s.Total != 12 || s.Uncertain != 12 {
		t.Errorf("got %+v", s)
	}
}

func TestTheTrueCountOfAPeriodLiesWithinWhatIsSaid(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		var brokers [2]Entry
		var times []Time
		at := ago(0)
		for range 300 {
			at += Time(time.Millisecond << random.IntN(20))
			times = append(times, at)
			if random.IntN(100) == 0 {
				times[len(times)-1] -= Time(time.Minute) // the clock has stepped back
			}
			brokers[random.IntN(2)].dropAt(times[len(times)-1], 1)
		}
		since := times[random.IntN(len(times))]
		until, want := since+Time(time.Second<<random.IntN(14)), uint64(0)
		for _, at := range times {
			if since <= at && at < until {
				want++
			}
		}
		s := View{brokers[0].merge(&brokers[1])}.Summarize(Query{Since: since.UTC(), Until: until.UTC()})
		if want > s.Total || want < s.Total-s.Uncertain || len(brokers[0].Pauses) > maxPauses {
			t.Fatalf("%d drops are counted as %d, %d of them uncertain, with %d pauses", want, s.Total, s.Uncertain, len(brokers[0].Pauses))
		}
	}
}

func TestASteadyFloodKeepsItsLatestTimesFinest(t *testing.T) {
	const day = 24 * 60 * 60
	var e Entry
	for second := range day {
		e.dropAt(ago(0)-Time(time.Duration(day-1-second)*time.Second), 1)
	}
	for _, minutes := range []int{1, 60} {
		if s := (View{&e}).Summarize(Query{Since: ago(minutes).UTC()}); s.Total > uint64(5*60*minutes) {
			t.Errorf("the last %d minutes count %d", minutes, s.Total)
		}
	}
}

func TestASeekBackTakesOutOnlyWhatItRecovers(t *testing.T) {
	var e Entry
	e.dropAt(ago(30), 4, Skip{Consumer: 1, From: 0, Drops: 4, At: ago(30)})
	e.dropAt(ago(20), 5, Skip{Consumer: 2, From: 0, Drops: 5, At: ago(20)})
	e.dropAt(ago(10), 3, Skip{Consumer: 1, From: 10, Drops: 3, At: ago(10)})
	for _, step := range []struct{ offset, all, oldest uint64 }{{13, 12, 4}, {11, 10, 4}, {11, 10, 4}, {1, 6, 1}, {0, 5, 0}} {
		e.TakeBack(Rewind{Consumer: 1, Offset: step.offset})
		if oldest := (View{&e}).Summarize(Query{Until: ago(25).UTC()}).Total; e.Drops != step.all || oldest != step.oldest {
			t.Errorf("back at %d, %d drops are left, %d of them the oldest", step.offset, e.Drops, oldest)
		}
	}
}

func TestALongClientIDFindsItsEntry(t *testing.T) {
	long := strings.Repeat("é", 63) + "x€ and more"
	e := Entry{Key: Key{ClientID: long}}
	e.Clip()
	for _, asked := range []Text{{long, true}, {long, false}, {e.ClientID, true}} {
		if len(View{&e}.Select(Query{Client: asked})) != 1 || !IsClipped(e.ClientID, long) {
			t.Errorf("%+v does not find %q", asked, e.ClientID)
		}
	}
}

func TestAPageCanEndBetweenEntriesOfOneInstant(t *testing.T) {
	var changes Changes
	for i := range 32 {
		key := Key{Topic: fmt.Sprint(i & 1), Tenant: fmt.Sprint(i & 2), Name: fmt.Sprint(i & 4), Direction: Direction(fmt.Sprint(i & 8)), Folded: i&16 > 0}
		changes.Entries = append(changes.Entries, Numbered{uint64(i), Entry{Key: key, Drops: 1, Last: ago(1)}})
	}
	var m Mirror
	m.Apply("a", &changes)
	seen, page := map[Key]bool{}, Page{Limit: 1}
	for range 32 {
		l, err := Merge([]*Mirror{&m}).List(Query{}, page)
		if err != nil {
			t.Fatal(err)
		}
		seen[l.Entries[0].Key], page.After = true, l.End
	}
	if len(seen) != 32 || page.After != nil {
		t.Errorf("saw %d entries, and then %v", len(seen), page.After)
	}
}
