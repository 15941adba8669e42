package dispatch

import (
	"cmp"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/model/handover"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func want[T comparable](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Errorf("%s: got %v, want %v", what, got, wanted)
	}
}

func TestEachSituationHasItsStep(t *testing.T) {
	now := time.Date(2026, 9, 21, 14, 0, 0, 0, time.UTC)
	ago := func(d time.Duration) int64 { return now.Add(-d).UnixNano() }
	listener := func(connection uint64, age time.Duration, text string) target {
		return target{handover.Listener{Connection: connection, ConnectedAt: ago(age), Filters: []string{text}}, "a/1", now.UnixNano()}
	}
	attempt := func(kind handover.Outcome, then func(*situation)) func(*situation) {
		return func(s *situation) {
			s.Head.Attempt = &store.Attempt{Run: "a/1", Connection: 1, NotAfter: ago(time.Second)}
			s.Head.Note(now.Add(-5*time.Second), store.EventSent, "")
			s.outcome = outcome{kind, "detail"}
			if then != nil {
				then(s)
			}
		}
	}
	unsubscribed := func(connected, waited time.Duration) func(*situation) {
		return func(s *situation) {
			s.targets = []target{listener(1, connected, "1/pump/commands/other")}
			s.Head.Cause = notSubscribed
			s.Head.Note(now.Add(-waited), store.EventWaiting, notSubscribed)
		}
	}
	cancel := func(s *situation) { s.Head.Ending = &store.Ending{State: store.CommandCancelled} }
	for name, test := range map[string]struct {
		change func(*situation)
		want   string
	}{
		"a listener":               {func(*situation) {}, "offer to 1"},
		"the newer of two":         {func(s *situation) { s.targets = append(s.targets, listener(2, time.Second, "#")) }, "offer to 2"},
		"a device that is away":    {func(s *situation) { s.targets = nil }, "wait"},
		"a busy connection":        {func(s *situation) { s.targets[0].Outcome = handover.InFlight }, "wait"},
		"older ones on their way":  {func(s *situation) { s.horizon = s.Head.Arrived }, "held back"},
		"overtaken":                {func(s *situation) { s.Overtaken = true }, "late"},
		"out of time":              {func(s *situation) { s.Head.ExpiresAt = now.Add(-time.Second) }, "expired"},
		"out of time, once sent":   {func(s *situation) { s.Head.ExpiresAt, s.Head.Unanswered = now.Add(-time.Second), 1 }, "unknown"},
		"not subscribed":           {func(s *situation) { s.targets[0].Filters = []string{"x"} }, "pending: " + notSubscribed},
		"still subscribing":        {unsubscribed(time.Second, time.Second), "look again"},
		"long connected":           {unsubscribed(time.Minute, 0), "may block"},
		"never connected for long": {unsubscribed(time.Second, time.Minute), "may block"},
		"just connected again":     {unsubscribed(0, time.Minute), "look again"},
		"in flight":                {attempt(handover.InFlight, nil), "look again"},
		"acknowledged":             {attempt(handover.Acknowledged, cancel), "delivered"},
		"written":                  {attempt(handover.Written, nil), "delivered"},
		"refused":                  {attempt(handover.Refused, nil), "rejected"},
		"ignored":                  {attempt(handover.Ignored, nil), "unknown"},
		"not sent, for once":       {attempt(handover.NotSent, func(s *situation) { s.Head.Once = true }), "pending: detail"},
		"not sent, and cancelled":  {attempt(handover.NotSent, cancel), "cancelled"},
		"under an old filter":      {attempt(handover.NotSent, func(s *situation) { s.filter = "+/+/cmd/#" }), "rejected"},
		"unanswered":               {attempt(handover.Unanswered, nil), "pending: it was sent and not acknowledged, and will be sent again"},
		"unanswered, for once":     {attempt(handover.Unanswered, func(s *situation) { s.Head.Once = true }), "unknown"},
		"unanswered at QoS 0":      {attempt(handover.Unanswered, func(s *situation) { s.Head.QoS = 0 }), "unknown"},
		"unanswered too often":     {attempt(handover.Unanswered, func(s *situation) { s.Head.Unanswered = maxUnanswered - 1 }), "unknown"},
		"unanswered and cancelled": {attempt(handover.Unanswered, cancel), "unknown"},
		"moved on": {
			attempt(handover.InFlight, func(s *situation) { s.targets = append(s.targets, listener(2, 3*time.Second, "#")) }),
			"pending: it was sent and not acknowledged, and will be sent again",
		},
		"on both all along": {attempt(handover.InFlight, func(s *situation) { s.targets = append(s.targets, listener(2, time.Minute, "#")) }), "look again"},
	} {
		s := situation{targets: []target{listener(1, time.Hour, "1/pump/commands/#")}, filter: "+/+/commands/#", horizon: math.MaxInt64, now: now, timeout: time.Minute, offerLife: 4 * time.Second}
		s.Head = store.Command{Raw: store.Raw{Topic: "1/pump/commands/valve"}, QoS: 1, Arrived: ago(time.Minute), ExpiresAt: now.Add(time.Hour)}
		s.Head.State = store.CommandPending
		test.change(&s)
		next := s.decide()
		want(t, name, describe(next, &s.Head), test.want)
		if s.Head.State == store.CommandUnknown {
			want(t, name+" has gone out", s.Head.HasGoneOut(), true)
		}
	}
}

func describe(next step, c *store.Command) string {
	switch {
	case next.offers:
		return fmt.Sprint("offer to ", c.Attempt.Connection)
	case next.saves && c.State == store.CommandPending:
		return "pending: " + c.Cause
	case next.saves:
		return string(c.State)
	case next.heldBack:
		return "held back"
	case next.mayBlock:
		return "may block"
	case next.again > 0:
		return "look again"
	}
	return "wait"
}

func TestAnOfferWithoutATraceIsJudgedOnlyWhenThatIsSafe(t *testing.T) {
	attempt := &store.Attempt{Token: "t", Run: "a/1", Connection: 1, NotAfter: 100}
	for name, test := range map[string]struct {
		changes handover.Changes
		want    handover.Outcome
	}{
		"taken":                {handover.Changes{Now: 200, Listeners: []handover.Listener{{Connection: 1, Token: "t", Outcome: handover.Acknowledged, Gone: true}}}, handover.Acknowledged},
		"still on its way":     {handover.Changes{Now: 100, Listeners: []handover.Listener{{Connection: 1}}}, handover.InFlight},
		"its time is up":       {handover.Changes{Now: 101, Listeners: []handover.Listener{{Connection: 1}}}, handover.NotSent},
		"its listener is gone": {handover.Changes{Listeners: []handover.Listener{{Connection: 1, Gone: true}}}, handover.NotSent},
		"on a later page":      {handover.Changes{Now: 200, More: true}, handover.InFlight},
		"forgotten":            {handover.Changes{Now: 200}, handover.Unanswered},
		"another run":          {handover.Changes{Run: "a/2", Listeners: []handover.Listener{{Connection: 1, Gone: true}}}, handover.Unanswered},
	} {
		var table listenerTable
		test.changes.Run = cmp.Or(test.changes.Run, "a/1")
		table.apply(&test.changes)
		want(t, name, table.outcomeOf(attempt).kind, test.want)
	}
}

func TestTheHorizonWaitsForBacklogsAndNotForAWrongClock(t *testing.T) {
	const now, hour = int64(1e18), int64(time.Hour)
	want(t, "idle", horizonOf([]handover.State{{Now: now + 2}, {Now: now + 1}}, now), now+1)
	want(t, "a backlog", horizonOf([]handover.State{{Now: now}, {Now: now, Oldest: now - hour}}, now), now-hour)
	want(t, "a clock that is behind", horizonOf([]handover.State{{Now: now - hour}}, now), now)
	want(t, "a clock that is ahead", horizonOf([]handover.State{{Now: now}, {Now: now + hour}}, now), now+hour)
}

func TestWorkersShareThePartitionsAndTermsRise(t *testing.T) {
	now := time.Unix(1000, 0)
	record := leaseRecord{Workers: map[string]time.Time{}}
	renew := func(worker string) (held int, first uint64) {
		record.Workers[worker] = now.Add(6 * time.Second)
		for _, term := range record.share(worker, now) {
			if term != 0 {
				held, first = held+1, cmp.Or(first, term)
			}
		}
		return held, first
	}
	var counts []int
	for _, worker := range []string{"a", "b", "a", "b", "c", "a", "b", "c"} {
		held, _ := renew(worker)
		counts = append(counts, held)
	}
	want(t, "the partitions after each renewal", fmt.Sprint(counts), "[16 0 8 8 0 6 6 4]")
	_, before := renew("a")
	now = now.Add(7 * time.Second)
	held, after := renew("b")
	want(t, "the partitions of the last one alive", held, handover.Partitions)
	want(t, "its term is greater", after > before, true)
}
