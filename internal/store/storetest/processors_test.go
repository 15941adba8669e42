package storetest

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

func TestReportsAreReplacedListedAndRemoved(t *testing.T) {
	Each(t, func(t *testing.T, db *Database) {
		want(t, "the groups of a new store", db.Groups(), nil)
		at := time.Unix(1700000000, 0).UTC()
		billing := store.GroupReport{
			GroupID:   store.GroupID{Name: "billing", State: "z"},
			Selection: store.Selection{Tenants: []string{"1", "2"}, Topic: "$a/#"},
			Since:     at, ReadThrough: at.Add(time.Hour), WaitingSince: at.Add(time.Minute), RequestsThrough: at,
			Instances: []store.GroupInstance{{Name: "$host:1", StartedAt: at, Partitions: 64, Problem: "$p"}},
			SetAside:  3,
			Latest:    []store.SetAsideNote{{Key: "ab", Tenant: "1", ID: "i", Topic: "t", Client: "c", Error: "e", Attempts: 5, At: at}},
		}
		own := store.GroupReport{GroupID: store.GroupID{Name: "billing"}}
		export := store.GroupReport{GroupID: store.GroupID{Name: "export", State: "a"}, Instances: billing.Instances}
		db.Report(store.GroupReport{GroupID: own.GroupID, SetAside: 9, ReadThrough: at}, export, billing, own)
		db.Backdate(export.GroupID, at)

		groups := db.Groups()
		want(t, "the number of groups", len(groups), 3)
		for i, report := range []store.GroupReport{own, billing, export} {
			report.ReportedAt = groups[i].ReportedAt
			want(t, "the report", groups[i], store.GroupStatus{GroupReport: report, Age: groups[i].Age})
		}
		want(t, "the time of the report is the database's", time.Since(groups[1].ReportedAt).Abs() < time.Hour, true)
		want(t, "the age of a new report is short", groups[1].Age < time.Hour, true)
		want(t, "the instances of an old report", groups[2].Running(), nil)

		for _, there := range []bool{true, false} {
			removed, err := db.RemoveGroup(t.Context(), billing.GroupID)
			Must(t, err)
			want(t, "removed", removed, there)
		}
		want(t, "the groups that are left", len(db.Groups()), 2)
		wantWords(t, db.SaveGroupReport(t.Context(), store.GroupReport{GroupID: store.GroupID{Name: "a/b"}}), "cannot be called")
	})
}

func TestALongReportIsClipped(t *testing.T) {
	Each(t, func(t *testing.T, db *Database) {
		long := "\xff" + strings.Repeat("é", 5000)
		db.Report(store.GroupReport{
			GroupID:   store.GroupID{Name: "long"},
			Instances: slices.Repeat([]store.GroupInstance{{Name: long, Problem: long}}, 200),
			Latest:    slices.Repeat([]store.SetAsideNote{{Topic: long, Error: long}}, 200),
		})
		group := db.Groups()[0]
		want(t, "the fault", group.Fault, "")
		want(t, "the notes", len(group.Latest), store.MaxReportedSetAside)
		if text := group.Latest[0].Error; len(text) > 1024 || !utf8.ValidString(text) || !strings.HasSuffix(text, "é…") {
			t.Errorf("the error is %q", text)
		}
	})
}

func TestAMalformedReportHasAFaultAndSpoilsNoOther(t *testing.T) {
	Each(t, func(t *testing.T, db *Database) {
		huge, future := strings.Repeat("x", store.MaxReportBytes), time.Date(9000, 1, 1, 0, 0, 0, 0, time.UTC)
		cases := []struct {
			columns string
			fields  bson.M
			fault   string
		}{
			{`report = json_set(report, '$.tenants', 7)`, bson.M{"tenants": 7}, "tenants"},
			{`report = json_set(report, '$.more', '` + huge + `')`, bson.M{"more": huge}, "larger than 256 KiB"},
			{`report = json_set(report, '$.group', 'other')`, bson.M{"group": "other"}, "differ from its _id"},
			{`report = json_set(report, '$.readThrough', '9000-01-01T00:00:00Z')`, bson.M{"readThrough": future}, "readThrough is in the future"},
			{fmt.Sprint("reportedAt = ", future.UnixMilli()), bson.M{"reportedAt": future}, "reportedAt"},
			{`report = json_set(report, '$.since', '0000-01-01T00:00:00Z')`, bson.M{"since": future.AddDate(5000, 0, 0)}, "outside the years"},
			{`report = json_set(report, '$.setAside', -1)`, bson.M{"setAside": -1}, "negative"},
		}
		idOf := func(i int) store.GroupID { return store.GroupID{Name: fmt.Sprint("group", i), State: "s"} }
		for i, c := range cases {
			db.Report(store.GroupReport{GroupID: idOf(i), ReadThrough: time.Now(), Selection: store.Selection{Tenants: []string{"1"}}})
			db.TamperWithReport(idOf(i), c.columns, c.fields)
		}
		db.Report(store.GroupReport{GroupID: store.GroupID{Name: "sound"}})
		db.Tamper(`INSERT INTO "holdfast:processors" VALUES ('<b>', 0, ''), ('a/b/c', 0, '{}'), ('`+huge+`', 0, '')`, bson.D{
			{Key: "insert", Value: store.ProcessorsCollection},
			{Key: "documents", Value: bson.A{bson.M{"_id": "<b>"}, bson.M{"_id": bson.M{"a": 1}}, bson.M{"_id": huge}}},
		})

		groups := db.Groups()
		want(t, "the number of groups", len(groups), 3+len(cases)+1)
		for _, unnamed := range groups[:3] {
			want(t, "the fault", unnamed.Fault, "its _id names no group")
			removed, err := db.RemoveGroup(t.Context(), unnamed.GroupID)
			Must(t, err)
			want(t, "removed", removed, true)
		}
		groups = db.Groups()
		for i, c := range cases {
			want(t, "what is left of a malformed report", groups[i].GroupReport, store.GroupReport{GroupID: idOf(i)})
			if !strings.Contains(groups[i].Fault, c.fault) {
				t.Errorf("the fault is %q, want %q", groups[i].Fault, c.fault)
			}
		}
		want(t, "the sound report's fault", groups[len(cases)].Fault, "")
	})
}

func TestTooManyReportsAreAFault(t *testing.T) {
	Each(t, func(t *testing.T, db *Database) {
		Must(t, db.Check(t.Context()))
		var rows []string
		var documents bson.A
		for i := range store.MaxGroups + 5 {
			name := fmt.Sprintf("g%04d", i)
			rows = append(rows, fmt.Sprintf(`('%s', 1, '{"group": %[1]q}')`, name))
			documents = append(documents, bson.M{"_id": name, "group": name, "reportedAt": time.Now()})
		}
		db.Tamper(`INSERT INTO "holdfast:processors" VALUES `+strings.Join(rows, ","),
			bson.D{{Key: "insert", Value: store.ProcessorsCollection}, {Key: "documents", Value: documents}})
		groups := db.Groups()
		want(t, "the number of groups", len(groups), store.MaxGroups+1)
		want(t, "the fault of the last that is used", groups[store.MaxGroups-1].Fault, "")
		want(t, "the fault", groups[store.MaxGroups].Fault, "the store has more than 1000 reports, and the rest are not read")
	})
}

func TestRequestsGetRisingTimesAndTheLatestStay(t *testing.T) {
	Each(t, func(t *testing.T, db *Database) {
		group, other := store.GroupID{Name: "billing", State: "a"}, store.GroupID{Name: "billing"}
		list := func(group store.GroupID) []store.GroupRequest {
			requests, err := db.GroupRequests(t.Context(), group)
			Must(t, err)
			return requests
		}
		want(t, "the requests of a new store", list(group), nil)
		reset := store.GroupRequest{Kind: store.RequestReset, Key: "$k", Since: time.Unix(1700000000, 0).UTC(), KeepStart: true, Forget: true}
		added, err := db.AddGroupRequest(t.Context(), other, reset)
		Must(t, err)
		want(t, "the time is the database's", time.Since(added.At).Abs() < time.Hour, true)
		reset.At = added.At
		want(t, "the request", added, reset)

		// The clock seems to have been set back since this request.
		ahead := time.Now().Add(time.Hour).Truncate(time.Millisecond).UTC()
		db.Tamper(fmt.Sprintf(`INSERT INTO "holdfast:requests" VALUES ('a/billing', %d, '{}')`, ahead.UnixMilli()), bson.D{
			{Key: "insert", Value: "meta"},
			{Key: "documents", Value: bson.A{bson.M{"_id": group.RequestsID(), "requests": bson.A{bson.M{"at": ahead}}}}},
		})
		var adding sync.WaitGroup
		for range store.MaxGroupRequests {
			adding.Go(func() {
				if _, err := db.AddGroupRequest(t.Context(), group, store.GroupRequest{Kind: store.RequestRetry}); err != nil {
					t.Error(err)
				}
			})
		}
		adding.Wait()
		requests := list(group)
		want(t, "the number of requests", len(requests), store.MaxGroupRequests)
		for i, request := range requests {
			want(t, "the request", request, store.GroupRequest{Kind: store.RequestRetry, At: ahead.Add(time.Duration(i+1) * time.Millisecond)})
		}
		want(t, "the other group's requests", list(other), []store.GroupRequest{reset})
	})
}
