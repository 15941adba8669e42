package heartbeat

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type database = storetest.Database

func want[T any](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if !reflect.DeepEqual(got, wanted) {
		t.Fatalf("%s:\n got %+v\nwant %+v", what, got, wanted)
	}
}

// impatient is a real store whose batches are due at once. It records the delays that were asked for.
type impatient struct {
	store.Store
	delays []time.Duration
	// enqueues is how many more succeed, if it is not negative.
	enqueues int
}

func (s *impatient) Release(ctx context.Context, lease *store.Lease, delay time.Duration) error {
	s.delays = append(s.delays, delay)
	return s.Store.Release(ctx, lease, 0)
}

func (s *impatient) Enqueue(ctx context.Context, batch store.Batch) error {
	s.enqueues--
	if s.enqueues == -1 {
		return errors.Join(errors.New("cut off"), s.Store.Enqueue(ctx, batch))
	}
	return s.Store.Enqueue(ctx, batch)
}

func newWorker(t *testing.T, db *database, o Options) (*Worker, *impatient, *storetest.Log) {
	s, log := &impatient{Store: db, enqueues: -1}, new(storetest.Log)
	o.Name, o.Store, o.Logger, o.Metrics = "h", s, log.Logger(), prometheus.NewRegistry()
	w, err := New(o)
	storetest.Must(t, err)
	return w, s, log
}

// claim takes a batch with a lease that runs out at once.
func claim(t *testing.T, db *database) *store.Lease {
	t.Helper()
	lease, err := db.Claim(t.Context(), "d", 0)
	storetest.Must(t, err)
	return lease
}

func TestOnlyExpiredLeasesAreReleased(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *database) {
		w, _, _ := newWorker(t, db, Options{})
		db.Add(storetest.Batch(storetest.Raw(0)), storetest.Batch(storetest.Raws(1, 4)...))
		live, dead := claim(t, db), claim(t, db)
		storetest.Must(t, db.Renew(t.Context(), live, time.Hour))
		storetest.Must(t, w.releaseExpiredLeases(t.Context()))
		dead.Attempts++
		want(t, "the released batch", claim(t, db).Batch, dead.Batch)
		storetest.Must(t, db.Complete(t.Context(), live, 0))
	})
}

func TestMessageThatKillsItsWorkerIsIsolatedAndGivenUpOn(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *database) {
		const count, deadly = 100, 57
		w, s, _ := newWorker(t, db, Options{})
		batch := storetest.Batch(storetest.Raws(0, count)...)
		poison := batch.Arrival(deadly)
		db.Add(batch)
		done := map[store.Position]int{}
		for range 2 * giveUpSilentAttempts {
			for lease := claim(t, db); lease != nil; lease = claim(t, db) {
				if lease.First <= deadly && deadly < lease.First+len(lease.Messages) {
					continue
				}
				for i := range lease.Messages {
					done[lease.Arrival(i).Position]++
				}
				storetest.Must(t, db.Complete(t.Context(), lease, 0))
			}
			storetest.Must(t, w.releaseExpiredLeases(t.Context()))
		}
		for i := range count {
			want(t, "processed once under its first position", done[batch.Arrival(i).Position] == 1, i != deadly)
		}
		db.WantCounts(store.Counts{Failed: 1})
		got := db.Failures(store.FailedQuery{})[0]
		want(t, "the entry", got, store.Failure{
			Arrival: poison, Tenant: "1", ID: storetest.ID(deadly), Reason: store.ReasonGiveUp,
			Detail: store.GiveUpDetail(silentCause), Attempts: giveUpSilentAttempts, FailedAt: got.FailedAt,
		})
		const second = time.Second
		want(t, "the back-off", s.delays, []time.Duration{second / 4, 2 * second, 4 * second, 8 * second, 16 * second, maxDelay, maxDelay})
	})
}

func TestAnEntryThatIsGivenUpBelongsToItsTopicsTenant(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *database) {
		w, _, _ := newWorker(t, db, Options{})
		storetest.Must(t, db.SaveRoute(t.Context(), storetest.Route, config.Route{Filter: "#", TenantLevel: 1}))
		forged := storetest.Raw(1)
		forged.Topic = "2/pump/telemetry"
		db.Add(storetest.Batch(forged))
		lease, err := db.Claim(t.Context(), "h", time.Hour)
		storetest.Must(t, err)
		storetest.Must(t, w.giveUp(t.Context(), lease))
		want(t, "the tenant", db.Failures(store.FailedQuery{})[0].Tenant, "2")
	})
}

func TestInterruptedSplitLosesAndDoublesNothing(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *database) {
		w, s, _ := newWorker(t, db, Options{})
		batch := storetest.Batch(storetest.Raws(0, 5)...)
		batch.Attempts = splitAttempts
		db.Add(batch)
		claim(t, db)
		lease, err := db.ClaimExpired(t.Context(), "h", time.Hour)
		storetest.Must(t, err)
		s.enqueues = 1
		want(t, "the split fails", w.resolve(t.Context(), lease) != nil, true)
		db.WantCounts(store.Counts{Inbox: 5 + 2})

		storetest.Must(t, db.Renew(t.Context(), lease, 0))
		storetest.Must(t, w.releaseExpiredLeases(t.Context()))
		want(t, "batches", db.Status().Inbox.Batches, 5)
		db.WantCounts(store.Counts{Inbox: 5})
	})
}

func TestUnreadableBatchIsReportedAndNeverDeleted(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *database) {
		w, _, log := newWorker(t, db, Options{})
		db.Add(storetest.Batch(storetest.Raw(0)))
		db.DamageInbox()
		for range giveUpSilentAttempts + 1 {
			claim(t, db)
			storetest.Must(t, w.releaseExpiredLeases(t.Context()))
		}
		db.WantCounts(store.Counts{Inbox: 1})
		want(t, "reported", log.Count("the batch is damaged") > 0, true)
	})
}

func TestRetentionStaysBehindTheOldestBacklog(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *database) {
		const day, messages = 24 * time.Hour, pruneStep + 1
		var lag time.Duration
		var unreachable error
		w, _, _ := newWorker(t, db, Options{Keep: 7 * day, KeepFailed: 2 * day, BrokerLag: func(context.Context) (time.Duration, error) {
			return lag, unreachable
		}})
		after := func(w *Worker, days time.Duration) error { return w.applyRetention(t.Context(), time.Now().Add(days)) }
		batch := storetest.Batch(storetest.Raw(0))
		db.Put(storetest.Messages(0, messages)...)
		storetest.Must(t, db.AddFailures(t.Context(), []store.Failure{{Arrival: batch.Arrival(0), Reason: store.ReasonBadID}}))

		forEver, _, _ := newWorker(t, db, Options{})
		storetest.Must(t, errors.Join(after(forEver, 1000*day), after(w, day)))
		db.WantCounts(store.Counts{Messages: messages, Failed: 1})
		storetest.Must(t, after(w, 6*day))
		db.WantCounts(store.Counts{Messages: messages})

		lag = 2 * day
		storetest.Must(t, after(w, 8*day))
		lag, unreachable = 0, errors.New("broker b is away")
		want(t, "the error names the broker", strings.Contains(after(w, 8*day).Error(), "broker b is away"), true)
		unreachable, batch.ReceivedAt = nil, time.Now().Add(6*day)
		db.Add(batch)
		storetest.Must(t, after(w, 8*day))
		db.WantCounts(store.Counts{Messages: messages, Inbox: 1})

		storetest.Must(t, db.Complete(t.Context(), claim(t, db), 0))
		storetest.Must(t, after(w, 8*day))
		db.WantCounts(store.Counts{})
	})
}

func TestRunningWorkerPrunesAndRecordsItself(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *database) {
		db.Put(storetest.Message(0))
		db.Add(storetest.Batch(storetest.Raw(1)))
		w, _, _ := newWorker(t, db, Options{})
		want(t, "healthy before it runs", w.Health() == nil, false)
		stop := storetest.Start(t, w.Run)
		testenv.Eventually(t, "a live heartbeat", func() bool {
			w.measure(t.Context())
			return testutil.ToFloat64(w.metrics.workers.WithLabelValues("heartbeat")) == 1
		})
		want(t, "the inbox's gauge", testutil.ToFloat64(w.metrics.sizes.WithLabelValues("inbox")), 1)
		storetest.Must(t, w.Health())
		stop()

		storetest.Must(t, db.Complete(t.Context(), claim(t, db), 0))
		time.Sleep(5 * time.Millisecond) // beyond Keep
		pruner, _, _ := newWorker(t, db, Options{Keep: time.Millisecond})
		storetest.Start(t, pruner.Run)
		testenv.Eventually(t, "retention", func() bool { return db.Status().Messages == 0 })
	})
}
