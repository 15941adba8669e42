package processors

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var retry = store.GroupRequest{Kind: store.RequestRetry}

// newStore is SQLite, since the contract tests hold both stores to the same.
func newStore(t *testing.T) *storetest.Database {
	t.Parallel()
	return storetest.New(t, "sqlite")
}

func stopped(name, state string) store.GroupReport {
	return store.GroupReport{GroupID: store.GroupID{Name: name, State: state}}
}

// run reports an instance, from so far ahead that it stays alive.
func run(db *storetest.Database, report store.GroupReport) {
	report.Instances = append(report.Instances, store.GroupInstance{Name: "host:1"})
	db.Report(report)
	db.Backdate(report.GroupID, time.Now().Add(4*time.Minute))
}

func wantUsage(t *testing.T, err error, words string) {
	t.Helper()
	if _, ok := errors.AsType[usage.Error](err); !ok || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want a wrong call with %q", err, words)
	}
}

func requestsOf(t *testing.T, db *storetest.Database, id store.GroupID) int {
	t.Helper()
	requests, err := db.GroupRequests(t.Context(), id)
	storetest.Must(t, err)
	return len(requests)
}

func TestARequestGoesToTheChosenGroupOnly(t *testing.T) {
	db := newStore(t)
	db.Report(stopped("billing", ""), stopped("billing", "b"), stopped("export", "e"))
	for choice, words := range map[Choice]string{
		{"billing", ""}: "choose one with --state, which can be -, b", {"other", ""}: "takes a request with --state",
		{"a b", "db"}: "cannot be called", {"other", "a/b"}: "no database is called",
	} {
		_, err := Send(t.Context(), db, choice, retry, 0)
		wantUsage(t, err, words)
	}
	for _, c := range []struct {
		choice         Choice
		state, outcome string
		words          string
	}{
		{Choice{"billing", "-"}, "", AtNextStart, "next start"}, {Choice{"billing", "b"}, "b", AtNextStart, "next start"},
		{Choice{"export", ""}, "e", AtNextStart, "next start"}, {Choice{"hidden", "h"}, "h", Unconfirmed, "cannot confirm"},
		{Choice{"export", "typo"}, "typo", Unconfirmed, "--state can be e"},
	} {
		receipt, err := Send(t.Context(), db, c.choice, retry, time.Hour)
		id := store.GroupID{Name: c.choice.Name, State: c.state}
		if err != nil || receipt.GroupID != id || receipt.Outcome != c.outcome || !strings.Contains(receipt.Message, c.words) || requestsOf(t, db, id) != 1 {
			t.Errorf("%v: %+v, %v", c.choice, receipt, err)
		}
	}
}

func TestTheStoresDatabaseByNameIsItsOwnState(t *testing.T) {
	t.Parallel()
	db := storetest.New(t, "mongo")
	own := testenv.MongoDatabase(t, db.URL).Name()
	db.Report(stopped("billing", ""))
	for name, outcome := range map[string]string{"billing": AtNextStart, "hidden": Unconfirmed} {
		receipt, err := Send(t.Context(), db, Choice{name, own}, retry, 0)
		if err != nil || receipt.Outcome != outcome || requestsOf(t, db, store.GroupID{Name: name}) != 1 {
			t.Errorf("%s: %+v, %v", name, receipt, err)
		}
	}
}

// hiddenReports is a real store as a user sees it who may not read the reports.
type hiddenReports struct{ *storetest.Database }

func (hiddenReports) GroupReports(context.Context) ([]store.GroupStatus, error) {
	return nil, store.ErrReportsHidden
}

func TestARequestWithAStateNeedsNoReports(t *testing.T) {
	db := hiddenReports{newStore(t)}
	if _, err := Send(t.Context(), db, Choice{Name: "billing"}, retry, 0); !errors.Is(err, store.ErrReportsHidden) {
		t.Errorf("without a state: %v", err)
	}
	receipt, err := Send(t.Context(), db, Choice{"billing", "b"}, retry, 0)
	if err != nil || receipt.Outcome != Unconfirmed || !strings.Contains(receipt.Message, "grant it") {
		t.Errorf("with a state: %+v, %v", receipt, err)
	}
}

// obeyed is a real store in which a group reports each request as carried out, once the sender has looked in vain.
type obeyed struct {
	*storetest.Database
	report store.GroupReport
}

func (o obeyed) GroupReports(ctx context.Context) ([]store.GroupStatus, error) {
	groups, err := o.Database.GroupReports(ctx)
	if requests, _ := o.GroupRequests(ctx, o.report.GroupID); len(requests) > 0 {
		o.report.RequestsThrough = requests[len(requests)-1].At
		run(o.Database, o.report)
	}
	return groups, err
}

func TestSendWaitsForARunningGroup(t *testing.T) {
	db, billing := newStore(t), stopped("billing", "")
	run(db, billing)
	if receipt, err := Send(t.Context(), db, Choice{Name: "billing"}, retry, 0); err != nil || receipt.Outcome != Pending {
		t.Errorf("without an answer: %+v, %v", receipt, err)
	}
	receipt, err := Send(t.Context(), obeyed{db, billing}, Choice{Name: "billing"}, retry, time.Hour)
	if err != nil || receipt.Outcome != Done || !db.Groups()[0].RequestsThrough.Equal(receipt.Request.At) {
		t.Errorf("with an answer: %+v, %v", receipt, err)
	}
}

func TestAKeyIsCheckedOnlyAgainstAWholeList(t *testing.T) {
	db, billing := newStore(t), stopped("billing", "")
	billing.SetAside, billing.Latest = 1, []store.SetAsideNote{{Key: "0a"}}
	db.Report(billing)
	other := store.GroupRequest{Kind: store.RequestRetry, Key: "0b"}
	_, err := Send(t.Context(), db, Choice{Name: "billing"}, other, 0)
	wantUsage(t, err, "no message aside with that key")
	billing.SetAside = 2
	db.Report(billing)
	_, err = Send(t.Context(), db, Choice{Name: "billing"}, other, 0)
	storetest.Must(t, err)
}

func TestNoRequestIsPushedOutBeforeItIsCarriedOut(t *testing.T) {
	db, billing := newStore(t), stopped("billing", "")
	db.Report(billing)
	for i := range store.MaxGroupRequests {
		receipt, err := Send(t.Context(), db, Choice{Name: "billing"}, retry, 0)
		storetest.Must(t, err)
		if i == 0 {
			billing.RequestsThrough = receipt.Request.At
		}
	}
	_, err := Send(t.Context(), db, Choice{Name: "billing"}, retry, 0)
	wantUsage(t, err, "start it first")
	db.Report(billing)
	_, err = Send(t.Context(), db, Choice{Name: "billing"}, retry, 0)
	storetest.Must(t, err)
}

func TestOnlyAGroupThatDoesNotRunIsRemoved(t *testing.T) {
	db, billing := newStore(t), stopped("billing", "b")
	run(db, billing)
	if _, err := Remove(t.Context(), db, Choice{Name: "billing"}); err == nil || !strings.Contains(err.Error(), "stop all its instances") || len(db.Groups()) != 1 {
		t.Errorf("removing a group that runs: %v", err)
	}
	db.Backdate(billing.GroupID, time.Now().Add(-time.Minute))
	if removed, err := Remove(t.Context(), db, Choice{Name: "billing"}); err != nil || removed != billing.GroupID || len(db.Groups()) != 0 {
		t.Errorf("removing a silent group: %v, %v", removed, err)
	}
	_, err := Remove(t.Context(), db, Choice{Name: "billing"})
	wantUsage(t, err, "has made itself known")
}

func TestAGroupsTextStaysText(t *testing.T) {
	const hostile, shown = "\x1b[2J\nGROUP", `\x1b[2J\nGROUP`
	db, billing := newStore(t), stopped("billing", "it's; so")
	billing.Topic, billing.SetAside = hostile, 3
	billing.Instances = []store.GroupInstance{{Name: hostile, Problem: hostile}}
	billing.Latest = []store.SetAsideNote{{Key: hostile, Tenant: hostile, ID: hostile, Topic: hostile, Error: hostile}}
	run(db, billing)
	group, err := Show(t.Context(), db, &config.Config{}, Choice{Name: "billing"})
	storetest.Must(t, err)
	var text strings.Builder
	storetest.Must(t, group.Print(&text))
	if strings.Count(text.String(), shown) != 9 || strings.Contains(text.String(), "\x1b") || !strings.Contains(text.String(), "2 more are set aside") {
		t.Errorf("the details are\n%s", &text)
	}
	if arguments := billing.Arguments(); arguments != `billing --state 'it'\''s; so'` {
		t.Errorf("the arguments are %s", arguments)
	}
}
