package heartbeat

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
)

const waitWarning = "retention waits for a processor group"

func report(name string, readThrough time.Time, tenants ...string) store.GroupReport {
	return store.GroupReport{GroupID: store.GroupID{Name: name, State: "db"}, Selection: store.Selection{Tenants: tenants}, ReadThrough: readThrough}
}

func remove(t *testing.T, db *database, group store.GroupReport) {
	t.Helper()
	_, err := db.RemoveGroup(t.Context(), group.GroupID)
	storetest.Must(t, err)
}

func TestRetentionKeepsWhatAGroupHasNotRead(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *database) {
		db = db.Alert()
		w, _, log := newWorker(t, db, Options{Keep: day, Tenants: store.Tenants{"3": {Collection: "acme", Keep: 2 * day}}})
		db.Switch("3", store.Place{Collection: "acme"})
		for _, tenant := range []string{"", "1", "2", "3"} {
			db.Put(storetest.MessageOf(tenant, 0))
		}
		wantLeft := func(when, left string) {
			t.Helper()
			storetest.Must(t, w.applyRetention(t.Context(), time.Now().Add(3*day)))
			want(t, "left "+when, tenantsLeft(db), left)
		}
		all, some, idle := report("all", time.Time{}), report("some", time.Now(), "2", "3"), report("idle", time.Time{}, "9")
		db.Report(all, idle)
		wantLeft("before a group has read anything", "[1][2][3][]/")
		all.ReadThrough = time.Now()
		db.Report(all)
		wantLeft("while a write may be late", "[1][2][3][]/")
		db.SpoilReport(all.GroupID)
		wantLeft("while a report is malformed", "[1][2][3][]/")
		want(t, "the warnings", log.Count(waitWarning), 1)
		want(t, "the cure", log.Count("processors remove all --state db --yes"), 1)

		db.Report(some)
		remove(t, db, all)
		wantLeft("for a group of some tenants", "[2][3]/")
		want(t, "the ends of a wait", log.Count("no longer waits"), 1)
		some.ReadThrough = time.Now().Add(store.LateWrites + time.Second)
		db.Report(some)
		db.Backdate(some.GroupID, time.Now().Add(time.Minute))
		wantLeft("once they are read", "/")
		want(t, "warnings about a group that holds nothing back", log.Count("idle"), 0)
	})
}

// watched is a real store that calls afterStep after each step of retention, and can fail to list the groups.
type watched struct {
	store.Store
	afterStep func()
	unknown   error
}

func (s *watched) Prune(ctx context.Context, expiry store.Expiry, _ int) (store.Pruned, error) {
	defer s.afterStep()
	return s.Store.Prune(ctx, expiry, 1)
}

func (s *watched) GroupReports(ctx context.Context) ([]store.GroupStatus, error) {
	if s.unknown != nil {
		return nil, s.unknown
	}
	return s.Store.GroupReports(ctx)
}

func TestRetentionStopsForAGroupThatComesDuringAPassOrIsNotKnown(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *database) {
		db.Put(storetest.Messages(0, 3)...)
		w, _, _ := newWorker(t, db, Options{Keep: day})
		s := &watched{Store: db, afterStep: func() { db.Report(report("new", time.Time{})) }, unknown: errors.New("no answer")}
		w.store = s
		want(t, "the error", errors.Is(w.applyRetention(t.Context(), time.Now().Add(2*day)), s.unknown), true)
		db.WantCounts(store.Counts{Messages: 3})
		s.unknown = nil
		storetest.Must(t, w.applyRetention(t.Context(), time.Now().Add(2*day)))
		db.WantCounts(store.Counts{Messages: 2})
	})
}

func TestRetentionGoesOnWithAWarningIfTheReportsAreHidden(t *testing.T) {
	db := storetest.New(t, "sqlite")
	db.Put(storetest.Messages(0, 3)...)
	for _, c := range []struct {
		keep     time.Duration
		warnings int
	}{{0, 0}, {day, 1}} {
		w, _, log := newWorker(t, db, Options{Keep: c.keep})
		w.store = &watched{Store: db, afterStep: func() {}, unknown: store.ErrReportsHidden}
		storetest.Must(t, w.applyRetention(t.Context(), time.Now().Add(2*day)))
		want(t, "the warnings with the cure", log.Count("grant it find"), c.warnings)
	}
	db.WantCounts(store.Counts{})
}

func TestAGroupThatKeepsUpIsNotNamedUnderAShortKeep(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *database) {
		db.Put(storetest.Message(0))
		soon := time.Now().Add(2 * time.Minute)
		db.Report(report("quick", soon))
		w, _, log := newWorker(t, db, Options{Keep: time.Minute})
		storetest.Must(t, w.applyRetention(t.Context(), soon))
		db.WantCounts(store.Counts{Messages: 1})
		want(t, "the warnings", log.Count(waitWarning), 0)
	})
}

func TestEachGroupHasGauges(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *database) {
		db.Put(storetest.MessageOf("1", 0))
		running, stopped := report("running", time.Now().Add(-time.Hour), "2"), report("stopped", time.Time{})
		running.Instances, running.SetAside, running.WaitingSince = make([]store.GroupInstance, 2), 3, running.ReadThrough
		stopped.State = `"<b>{\`
		db.Report(running, stopped)
		db.Backdate(running.GroupID, time.Now().Add(time.Minute))
		w, _, _ := newWorker(t, db, Options{Keep: day})
		storetest.Must(t, w.applyRetention(t.Context(), time.Now().Add(2*day)))
		w.measure(t.Context())
		registry := w.options.Metrics.(prometheus.Gatherer)
		families, err := registry.Gather()
		storetest.Must(t, err)
		values := map[string]float64{}
		for _, family := range families {
			for _, metric := range family.GetMetric() {
				if name, found := strings.CutPrefix(family.GetName(), metricPrefix+"processor_"); found {
					values[name+" "+metric.GetLabel()[0].GetValue()+" "+metric.GetLabel()[1].GetValue()] = metric.GetGauge().GetValue()
				}
			}
		}
		want(t, "the lag is an hour or more", values["lag_seconds running db"] >= 3600, true)
		delete(values, "lag_seconds running db")
		want(t, "the gauges", values, map[string]float64{
			"instances running db": 2, "set_aside running db": 3, "holds_retention running db": 0,
			`instances stopped "<b>{\`: 0, `set_aside stopped "<b>{\`: 0, `holds_retention stopped "<b>{\`: 1, `lag_seconds stopped "<b>{\`: 0,
		})

		remove(t, db, stopped)
		w.measure(t.Context())
		want(t, "the gauges after a removal", testutil.CollectAndCount(w.metrics.groups), 4)
	})
}
