package mongo_test

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
)

// dumpInto loads a dump of one store into another, if there is one, and returns its parts.
func dumpInto(t *testing.T, from, to *storetest.Database) (parts []string) {
	t.Helper()
	storetest.Must(t, from.Dump(t.Context(), "", func(part string, fill func(io.Writer) (store.Tally, error)) error {
		parts = append(parts, part)
		var dump bytes.Buffer
		_, err := fill(&dump)
		if err == nil && to != nil {
			_, err = to.Load(t.Context(), part, &dump, nil)
		}
		return err
	}))
	return parts
}

func TestLoadAddsTheReportsAndRequestsThatAreMissing(t *testing.T) {
	t.Parallel()
	old, live := storetest.New(t, "mongo"), storetest.New(t, "mongo")
	if parts := dumpInto(t, old, nil); slices.Contains(parts, store.ProcessorsCollection) {
		t.Errorf("a store without reports has the parts %v", parts)
	}
	both, lost := store.GroupID{Name: "both"}, store.GroupID{Name: "lost"}
	note := func(db *storetest.Database, group store.GroupID, mark string) {
		db.Report(store.GroupReport{GroupID: group, Selection: store.Selection{Topic: mark}})
		_, err := db.AddGroupRequest(t.Context(), group, store.GroupRequest{Kind: store.RequestRetry, Key: mark})
		storetest.Must(t, err)
	}
	note(old, both, "old")
	note(old, lost, "old")
	note(live, both, "live")
	dumpInto(t, old, live)
	groups := live.Groups()
	if len(groups) != 2 {
		t.Fatalf("the groups are %+v", groups)
	}
	for i, mark := range []string{"live", "old"} {
		requests, err := live.GroupRequests(t.Context(), groups[i].GroupID)
		if err != nil || groups[i].Topic != mark || len(requests) != 1 || requests[0].Key != mark {
			t.Errorf("want what is marked %s, and have %+v, %+v, %v", mark, groups[i], requests, err)
		}
	}
}

func TestAReportWithHugeNotesIsReadWithoutThem(t *testing.T) {
	t.Parallel()
	db, id := storetest.New(t, "mongo"), store.GroupID{Name: "billing"}
	db.Report(store.GroupReport{GroupID: id, SetAside: 1})
	db.TamperWithReport(id, "", bson.M{"latest": bson.A{bson.M{"error": strings.Repeat("x", 1<<20)}}})
	if group := db.Groups()[0]; group.Fault != "" || group.SetAside != 1 || group.Latest != nil {
		t.Errorf("the group is %+v", group)
	}
}
