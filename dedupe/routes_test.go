package dedupe

import (
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

func onRoute(route string, batch store.Batch) store.Batch {
	batch.Route = route
	return batch
}

func TestMessagesOfAnUnknownRouteWaitForIt(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *database) {
		ours, theirs := onRoute("new", delivered(0, storetest.Raw(0), message("t", "junk"))), onRoute("new", storetest.Batch(message("t", "junk")))
		theirs.External = true
		db.Add(ours, theirs, delivered(2, storetest.Raw(1)))
		w, log := newWorker(t, db, strict)
		storetest.Start(t, w.Run)
		testenv.Eventually(t, "the other route's message, and a problem that names the route", func() bool {
			counts, err := db.Count(t.Context())
			storetest.Must(t, err)
			problem := w.problem()
			return counts == store.Counts{Messages: 1, Inbox: 3} && problem != nil && strings.Contains(problem.Error(), `routes ["new"]`) &&
				log.Count("messages wait for a route") == 1
		})
		storetest.Must(t, w.Health())
		expired, err := db.ClaimExpired(t.Context(), "h", time.Hour)
		storetest.Must(t, err)
		want(t, "a batch for heartbeat to count an attempt on", expired, nil)

		w.SetRoutes(map[string]config.Route{storetest.Route: strict, "new": lenient})
		db.AwaitEmptyInbox()
		db.WantCounts(store.Counts{Messages: 4})
		testenv.Eventually(t, "the problem to end", func() bool { return w.problem() == nil })
	})
}

func TestABatchInATenantsQueueWaitsThereForItsRoute(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *database) {
		unknown, known := onRoute("new", delivered(0, storetest.Raw(0))), delivered(1, storetest.Raw(1))
		db.Add(unknown.SetAside("1", []int{0}), known.SetAside("1", []int{0}))
		w, log := newWorker(t, db, strict)
		for w.processWaiting(t.Context(), "1") {
		}
		db.WantCounts(store.Counts{Messages: 1, Inbox: 1})
		want(t, "lines in the log", log.Count("waits for its route"), 1)
		storetest.Must(t, db.Batches(t.Context(), func(b *store.Batch, unreadable error) error {
			want(t, "attempts", b.Attempts, 0)
			return unreadable
		}))
	})
}

func TestARemovedRouteKeepsItsLastSettings(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *database) {
		first, _ := newWorker(t, db, strict)
		stop := storetest.Start(t, first.Run)
		last := config.Route{Filter: "+/a", Policy: config.PolicyLenient, Decode: true, TenantLevel: 1}
		for _, route := range []config.Route{strict, last} {
			first.SetRoutes(map[string]config.Route{"old": route})
			testenv.Eventually(t, "the route to be saved", func() bool {
				saved, found, err := db.SavedRoute(t.Context(), "old")
				return err == nil && found && saved.Equal(route)
			})
		}
		stop()

		process(t, db, strict, onRoute("old", delivered(0, message("1/a", "{}", "t", "1"), message("2/a", "{}", "t", "1"))))
		db.WantCounts(store.Counts{Messages: 1, Failed: 1})
		want(t, "failed", reasons(db), map[store.Reason]int{store.ReasonBadTenant: 1})
	})
}

func TestRetryFindsARenamedRouteByTheTopic(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *database) {
		process(t, db, strict, delivered(0, message("1/a", "junk"), message("1/b", "junk")))
		renamed := map[string]config.Route{"renamed": {Filter: "+/a", Policy: config.PolicyLenient}}
		counts, err := Retry(t.Context(), db, renamed, store.FailedQuery{})
		storetest.Must(t, err)
		want(t, "retried", counts, Retried{Stored: 1, Failed: 1})
	})
}

func TestAReusedNameDoesNotGetTheOldRoutesSettings(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *database) {
		storetest.Must(t, db.SaveRoute(t.Context(), "reused", config.Route{Filter: "old/#", Policy: config.PolicyLenient}))
		forged := onRoute("reused", storetest.Batch(message("2/a", "{}", "t", "1")))
		forged.External = true
		process(t, db, strict, forged, onRoute("reused", delivered(0, message("old/a", "junk"))))
		db.WantCounts(store.Counts{Messages: 1, Inbox: 1})

		w, _ := newWorker(t, db, strict)
		storetest.Start(t, w.Run)
		testenv.Eventually(t, "a problem that names the route", func() bool {
			problem := w.problem()
			return problem != nil && strings.Contains(problem.Error(), `routes ["reused"]`)
		})
		db.WantCounts(store.Counts{Messages: 1, Inbox: 1})

		storetest.Must(t, db.SaveRoute(t.Context(), "reused", config.Route{Filter: "+/a", Policy: config.PolicyLenient, TenantLevel: 1}))
		db.AwaitEmptyInbox()
		want(t, "failed", reasons(db), map[store.Reason]int{store.ReasonBadTenant: 1})
	})
}

func TestRoutesAreSavedAgainInAStoreThatHasLostThem(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *database) {
		table := newRouteTable(db, new(storetest.Log).Logger())
		table.configured.Store(new(routes(strict)))
		savedAfter := func(wait time.Duration) config.Route {
			table.savedAllAt = table.savedAllAt.Add(-wait)
			storetest.Must(t, table.save(t.Context()))
			saved, _, err := db.SavedRoute(t.Context(), storetest.Route)
			storetest.Must(t, err)
			return saved
		}
		want(t, "at the start", savedAfter(0), strict)
		storetest.Must(t, db.SaveRoute(t.Context(), storetest.Route, lenient)) // as in an older backup
		want(t, "at once", savedAfter(0), lenient)
		want(t, "after a minute", savedAfter(time.Minute), strict)
	})
}
