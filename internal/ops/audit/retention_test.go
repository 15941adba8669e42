package audit

import (
	"fmt"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/heartbeat"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

func TestBooksBalanceAfterRetention(t *testing.T) {
	onEachStore(t, func(t *testing.T, p *plant) {
		p.publish(p.a, good(1), good(1), message(`{"i":8}`))
		p.drain()
		p.Config.Store = config.Store{Keep: time.Nanosecond, KeepFailed: time.Nanosecond}
		p.wantSums("while they are due", Sums{Stored: 1, Duplicates: 1, Failed: 1})

		worker, err := heartbeat.New(heartbeat.Options{Name: "1", Store: p.db, Keep: time.Nanosecond, KeepFailed: time.Nanosecond, Logger: quiet})
		storetest.Must(t, err)
		stop := storetest.Start(t, worker.Run)
		testenv.Eventually(t, "retention", func() bool {
			counts, err := p.db.Count(t.Context())
			return err == nil && counts == store.Counts{}
		})
		testenv.Eventually(t, "retention to be counted", func() bool {
			stats, err := p.db.Stats(t.Context())
			return err == nil && stats.Pruned == 1 && stats.PrunedFailed == 1
		})
		stop()
		p.publish(p.a, good(2))
		p.wantSums("after retention", Sums{Removed: 3, Waiting: 1})
		want(t, "a trace", states(p.trace("8")), "removed: a2 removed")
		p.Config.Store = config.Store{Keep: time.Hour, KeepFailed: time.Hour}
		p.wantSums("if they were too young", Sums{Missing: 3, Waiting: 1})
	})
}

func TestWhatRetentionExcuses(t *testing.T) {
	const day, id = 24 * time.Hour, `"i":1,`
	now := time.Now()
	l := newLocator(Sources{Config: &config.Config{
		Store:   config.Store{Keep: 10 * day, KeepFailed: 2 * day},
		Tenants: map[string]config.Tenant{"2": {Keep: 30 * day}, "3": {Keep: day, KeepFailed: 5 * day}},
		Routes:  map[string]config.Route{"strict": {}, "lenient": {Policy: config.PolicyLenient}},
	}})
	for name, c := range map[string]struct {
		tenant, route, id  string
		arrived, created   time.Duration
		conflicts, removed bool
	}{
		"young":                           {"1", "strict", id, 9 * day, 9 * day, false, false},
		"old":                             {"1", "strict", id, 11 * day, 11 * day, false, true},
		"a late copy of an old one":       {"1", "strict", id, 9 * day, 11 * day, false, false},
		"young, with a clock in the past": {"1", "strict", id, day, 9000 * day, false, false},
		"late, with no ID to be a copy":   {"1", "lenient", "", 9 * day, 11 * day, false, false},
		"a young failure":                 {"1", "strict", "", day, day, false, false},
		"an old failure":                  {"1", "strict", "", 3 * day, 3 * day, false, true},
		"an old conflict":                 {"1", "strict", id, 3 * day, 3 * day, true, true},
		"no failure on a lenient route":   {"1", "lenient", "", 3 * day, 3 * day, false, false},
		"a tenant's longer keep":          {"2", "strict", id, 11 * day, 11 * day, false, false},
		"a tenant's failures for ever":    {"2", "strict", "", 99 * day, 99 * day, false, false},
		"a tenant's shorter keep":         {"3", "strict", id, 2 * day, 2 * day, false, true},
		"a tenant's longer keep_failed":   {"3", "strict", "", 3 * day, 3 * day, false, false},
	} {
		e := &entry{conflicts: c.conflicts, Arrival: store.Arrival{Route: c.route, ReceivedAt: now.Add(-c.arrived), Raw: store.Raw{
			Topic: topic, Payload: fmt.Appendf(nil, `{%s"c":%d}`, c.id, now.Add(-c.created).Unix()), Properties: []store.Property{{Name: "t", Value: c.tenant}},
		}}}
		l.identifier.Routes = l.config.Routes
		l.identifier.identify(e)
		l.findRemoved(e, now)
		if (e.state == Removed) != c.removed {
			t.Errorf("%s: the state is %q", name, e.state)
		}
	}
}

func TestALossFromABacklogIsOnlyPossiblyRemoved(t *testing.T) {
	p := onSQLite(t)
	created := time.Now().Add(-6 * 24 * time.Hour)
	p.publish(p.a, good(1), message(fmt.Sprintf(`{"c":%d}`, created.Unix()), "i="+storetest.ID(2)))
	p.drain()
	p.deleteByHand("messages", storetest.ID(2))
	p.Config.Store.Keep = time.Since(created) + time.Second
	p.wantSums("after the loss", Sums{Stored: 1, PossiblyRemoved: 1})
	report, _ := p.audit(Options{})
	wantWords(t, report.Notes, "1 records of route telemetry on broker a are possibly removed", "offset 1 with ID "+storetest.ID(2))
	trail := p.trace(storetest.ID(2))
	want(t, "a trace", states(trail), "possibly_removed: a1 possibly_removed")
	wantWords(t, trail.Messages[0].State.inWords(), "or else is lost")
}
