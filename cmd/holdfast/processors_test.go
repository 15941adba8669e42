package main

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
)

func TestProcessorsCommandsOnAStoppedGroup(t *testing.T) {
	s := newSite(t).initialized()
	s.start("processors").exits(0, "no processor group")
	db, billing := storetest.Open(t, "sqlite:"+s.path("holdfast.db")), store.GroupID{Name: "billing"}
	db.Report(store.GroupReport{
		GroupID: billing, Selection: store.Selection{Tenants: []string{"1", "2"}},
		SetAside: 1, Latest: []store.SetAsideNote{{Key: "0a", Topic: "1/a", Error: "no tariff"}},
	})
	s.start("processors").exits(0, "billing  -         stopped  0          0s   1          tenants 1,2")
	s.start("processors", "show", "billing").exits(0, "0a", "no tariff")
	want(t, "set aside", column(s.rows("processors"), "setAside"), "1")

	for call, text := range map[string]string{
		"retry":                                  "the group's name",
		"retry other":                            "--state DATABASE",
		"retry billing --key xyz":                "in hex",
		"dismiss billing":                        "--yes",
		"reset billing --forget":                 "takes effect again",
		"reset billing --yes --start soon":       "oldest or end",
		"reset billing --yes --start 2999-01-01": "future",
		"reset --forget billing":                 "may be the last",
		"dismiss billing --key 0a":               "may be the last",
		"remove billing":                         "--yes",
	} {
		s.start(strings.Fields("processors "+call)...).exits(exitUsage, text)
	}
	before := time.Now().Truncate(time.Millisecond)
	for _, call := range []string{"retry --key 0A", "dismiss --yes", "reset --yes", "reset --yes --start oldest --forget", "reset --yes --start 2026-03-01", "reset --yes --start end"} {
		s.start(strings.Fields("processors "+call+" billing")...).exits(0, "at its next start")
	}
	requests, err := db.GroupRequests(t.Context(), billing)
	storetest.Must(t, err)
	for i := range requests {
		requests[i].At = time.Time{}
	}
	if len(requests) != 6 || requests[5].Since.Before(before) || requests[5].KeepStart || !slices.Equal(requests[:5], []store.GroupRequest{
		{Kind: store.RequestRetry, Key: "0a"}, {Kind: store.RequestDismiss}, {Kind: store.RequestReset, KeepStart: true},
		{Kind: store.RequestReset, Forget: true}, {Kind: store.RequestReset, Since: time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)},
	}) {
		t.Errorf("the requests are %+v", requests)
	}
	s.start("processors", "remove", "billing", "--yes").exits(0, "no longer waits")
	want(t, "groups", len(db.Groups()), 0)
}

func TestNoVariableChangesARequestToAGroup(t *testing.T) {
	s := newSite(t).initialized()
	db, billing := storetest.Open(t, "sqlite:"+s.path("holdfast.db")), store.GroupID{Name: "billing"}
	db.Report(store.GroupReport{GroupID: billing})
	for _, variable := range []string{"START=end", "STATE=other", "FORGET=true", "KEY=0a", "YES=true"} {
		s = s.withEnv("HOLDFAST_" + variable)
	}
	for _, command := range []string{"reset", "dismiss", "remove"} {
		s.start("processors", command, "billing").exits(exitUsage, "add --yes")
	}
	s.start("processors", "reset", "billing", "--yes").exits(0, "keeps the group's start")
	s.ok("processors", "retry", "billing")
	requests, err := db.GroupRequests(t.Context(), billing)
	if err != nil || len(requests) != 2 || !requests[0].KeepStart || requests[0].Forget || requests[1].Key != "" {
		t.Errorf("the requests are %+v, %v", requests, err)
	}
	s.start("processors", "reset", "billing", "--yes", "--start", "2026-03-01").exits(0, "the new start is 2026-03-01")
	s.start("processors", "reset", "billing", "--yes", "--start", "oldest").exits(0, "the new start is the oldest message")
}
