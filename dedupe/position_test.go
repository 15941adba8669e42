package dedupe

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
)

// reading returns a message without an ID at offset 7, which arrived in the given second.
func reading(topic, payload string, second int64) store.Raw {
	return message(topic, payload, "t", "1", "_j", "00000000000000ab", "_o", "7", "_r", strconv.FormatInt(second*1e9+123456, 10))
}

// rivals are four messages at one position.
var rivals = []store.Raw{reading("1/a", "21.5", 1), reading("1/a", "21.5", 2), reading("1/b", "21.5", 1), reading("1/a", "22", 1)}

var allRivals = []string{"1/a 21.5 1", "1/a 21.5 2", "1/a 22 1", "1/b 21.5 1"}

// wantHeld compares both collections with lists of "topic payload second".
func wantHeld(t *testing.T, db *database, when string, messages, failed []string) {
	t.Helper()
	var inMessages, inFailed []string
	for _, m := range db.Stored(store.Query{}) {
		inMessages = append(inMessages, fmt.Sprintf("%s %s %d", m.Topic, m.Payload, m.ReceivedAt.Unix()))
	}
	for _, f := range db.Failures(store.FailedQuery{}) {
		inFailed = append(inFailed, fmt.Sprintf("%s %s %d", f.Topic, f.Payload, f.ReceivedAt.Unix()))
	}
	slices.Sort(inMessages)
	slices.Sort(inFailed)
	want(t, "messages "+when, inMessages, messages)
	want(t, "failed "+when, inFailed, failed)
}

func oneByOne(raws []store.Raw) (batches []store.Batch) {
	for _, raw := range raws {
		batches = append(batches, storetest.Batch(raw))
	}
	return batches
}

func TestMessagesAtOnePositionAreEachKeptOnce(t *testing.T) {
	for name, batches := range map[string]func() []store.Batch{
		"together":   func() []store.Batch { return []store.Batch{storetest.Batch(slices.Concat(rivals, rivals)...)} },
		"one by one": func() []store.Batch { return oneByOne(rivals) },
	} {
		t.Run("lenient, "+name, func(t *testing.T) {
			storetest.Each(t, func(t *testing.T, db *database) {
				process(t, db, lenient, batches()...)
				wantHeld(t, db, "at first", allRivals, nil)
				process(t, db, lenient, batches()...)
				wantHeld(t, db, "after a replay", allRivals, nil)
			})
		})
		t.Run("strict, "+name, func(t *testing.T) {
			storetest.Each(t, func(t *testing.T, db *database) {
				process(t, db, strict, slices.Concat(batches(), batches())...)
				wantHeld(t, db, "at first", nil, allRivals)
				// The last entry goes first, and so takes another key in messages than it has in failed.
				for _, entry := range slices.Backward(db.Failures(store.FailedQuery{})) {
					counts, err := Retry(t.Context(), db, routes(lenient), store.FailedQuery{Position: entry.Position})
					storetest.Must(t, err)
					want(t, "retried", counts, Retried{Stored: 1})
				}
				for _, route := range []config.Route{lenient, strict} {
					process(t, db, route, batches()...)
					wantHeld(t, db, "after a retry and a replay", allRivals, nil)
				}
			})
		})
	}
}

func TestReplayFindsTheSecondMessageOnceTheFirstIsGone(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *database) {
		second := []string{"1/a 21.5 2"}
		process(t, db, strict, oneByOne(rivals[:2])...)
		first := storetest.Batch(rivals[0])
		storetest.Must(t, db.DeleteFailures(t.Context(), []store.Position{first.Arrival(0).Position}))
		process(t, db, strict, storetest.Batch(rivals[1]))
		wantHeld(t, db, "on a strict route", nil, second)

		process(t, db, lenient, first)
		_, err := Retry(t.Context(), db, routes(lenient), store.FailedQuery{})
		storetest.Must(t, err)
		_, err = db.Remove(t.Context(), store.Shared(), []store.Key{new(Inspector).Document(first.Arrival(0)).Key})
		storetest.Must(t, err)
		process(t, db, lenient, storetest.Batch(rivals[1]))
		wantHeld(t, db, "on a lenient route", second, nil)
	})
}

func TestHeartbeatGivesUpOnEachMessageAtOnePosition(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *database) {
		for _, batch := range oneByOne(slices.Concat(rivals, rivals)) {
			batch.Attempts = 100
			db.Add(batch)
			lease, err := db.Claim(t.Context(), "d", time.Hour)
			storetest.Must(t, err)
			storetest.Must(t, db.Abandon(t.Context(), lease, "refused"))
		}
		startHeartbeat(t, db)
		db.AwaitEmptyInbox()
		wantHeld(t, db, "after giving up", nil, allRivals)
	})
}

// restore loads a dump of one store into another.
func restore(t *testing.T, from, into *database) {
	storetest.Must(t, from.Dump(t.Context(), t.TempDir(), func(part string, fill func(io.Writer) (store.Tally, error)) error {
		var dumped bytes.Buffer
		if _, err := fill(&dumped); err != nil {
			return err
		}
		_, err := into.Load(t.Context(), part, &dumped, nil)
		return err
	}))
}

func TestRestoreKeepsEachMessageAtOnePosition(t *testing.T) {
	for _, route := range []config.Route{strict, lenient} {
		t.Run(string(route.Policy), func(t *testing.T) {
			storetest.Each(t, func(t *testing.T, backedUp *database) {
				process(t, backedUp, route, oneByOne(rivals[:3])...)
				db := storetest.New(t, strings.TrimSuffix(backedUp.Kind(), "db"))
				// MongoDB's restore adds to what is there, and SQLite's replaces the file.
				if db.Kind() == "mongodb" {
					process(t, db, route, oneByOne([]store.Raw{rivals[1], rivals[3]})...)
					restore(t, backedUp, db)
				}
				restore(t, backedUp, db)
				for _, replayed := range [][]store.Raw{rivals[3:], rivals} {
					process(t, db, route, oneByOne(replayed)...)
					if route.Equal(strict) {
						wantHeld(t, db, "after the restore", nil, allRivals)
					} else {
						wantHeld(t, db, "after the restore", allRivals, nil)
					}
				}
			})
		})
	}
}

func TestRestoreKeepsAMessageWhoseIDIsTaken(t *testing.T) {
	t.Parallel()
	backedUp, db := storetest.New(t, "mongo"), storetest.New(t, "mongo")
	earlier := message("1/earlier", created, "i", storetest.ID(1), "t", "1")
	process(t, backedUp, strict, delivered(0, earlier, storetest.Raw(2)))
	process(t, db, strict, delivered(5, storetest.Raw(1), storetest.Raw(2)))
	restore(t, backedUp, db)
	want(t, "failed", reasons(db), map[store.Reason]int{store.ReasonIDConflict: 1})
	want(t, "the entry", db.Failures(store.FailedQuery{})[0].Raw, earlier)
	process(t, db, strict, delivered(0, earlier))
	db.WantCounts(store.Counts{Messages: 2, Failed: 1})
}

func TestReplayDoesNotBringBackWhatARetryHasStored(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *database) {
		noTime := message("1/a", "{}", "i", storetest.ID(1), "t", "1")
		raws := []store.Raw{noTime, noTime, message("1/a", "21.5", "t", "1"), message("2/a", created, "i", "5", "t", "1")}
		checked := config.Route{TenantLevel: 1}
		process(t, db, checked, delivered(0, raws...))
		entries := db.Failures(store.FailedQuery{})
		counts, err := Retry(t.Context(), db, routes(lenient), store.FailedQuery{})
		storetest.Must(t, err)
		want(t, "retried", counts, Retried{Stored: 3, Duplicates: 1})

		// Another message with a stored ID fails for its own reason.
		process(t, db, checked, delivered(0, append(raws, message("1/a", `{"x":1}`, "i", storetest.ID(1), "t", "1"))...))
		left := map[store.Reason]int{store.ReasonMissingCreated: 1}
		want(t, "failed after a seek", reasons(db), left)

		var arrivals []store.Arrival
		for _, entry := range entries {
			arrivals = append(arrivals, entry.Arrival)
		}
		storetest.Must(t, Replay(t.Context(), db, routes(checked), arrivals))
		want(t, "failed after a repair", reasons(db), left)
		db.WantCounts(store.Counts{Messages: 3, Failed: 1})
	})
}
