//go:build long

package console

import (
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
)

// processors leaves a group with messages set aside first in the list.
func (f fixture) processors() {
	db, now := storetest.Open(f.t, "sqlite:"+filepath.Join(string(f.Dir), "holdfast.db")), time.Now()
	billing := store.GroupReport{
		GroupID: store.GroupID{Name: "billing", State: "<b>db"}, Selection: store.Selection{Tenants: []string{"1"}, Topic: "1/" + markup + "/#"},
		ReadThrough: now, SetAside: 23,
		Latest: []store.SetAsideNote{
			{Key: "0a", ID: tracedID, Topic: "1/" + hostileID, Error: "panic: " + markup + strings.Repeat("long", 60), Attempts: 5, At: now},
			{Key: "0b", Topic: "1/meter/telemetry", Error: "no tariff", Attempts: 5, At: now},
		},
	}
	export := store.GroupReport{
		GroupID: store.GroupID{Name: "export"}, ReadThrough: now, WaitingSince: now.Add(-2 * time.Hour),
		Instances: []store.GroupInstance{{Name: "host-" + markup, StartedAt: now, Partitions: 64, Problem: "not now: " + markup}},
	}
	spoilt := store.GroupReport{GroupID: store.GroupID{Name: "spoilt"}}
	db.Report(billing, export, spoilt)
	db.SpoilReport(spoilt.GroupID)
	// A report from ahead keeps the group running for the length of the test.
	db.Backdate(export.GroupID, now.Add(4*time.Minute))

	f.open("/processors", "<b>db", "1/"+markup+"/#", "1/"+hostileShown, "panic: "+markup, "21 more messages", "2.1 h", "unreadable")
	f.inspect("processors")
	f.press("Details", "panic: ")
	f.sees(tracedID)
	f.inspect("processors-details")
	f.keys(kb.Escape)
	f.press("Details", "no tariff")
	f.press("Retry…", "")
	f.press("Retry", "")
	f.sees("will carry out the retry at its next start")
	f.inspect("processors-retry")
	f.press("Done", "")
	f.press("Dismiss all…", "")
	f.sees("<b>db/billing", "23 messages at its last report", "may be the last")
	billing.SetAside++
	db.Report(billing)
	f.provokes(http.StatusBadRequest)
	f.press("Dismiss", "")
	f.sees("has set 24 aside by now")
	f.open("/processors", "22 more messages")
	f.press("Dismiss all…", "")
	f.press("Dismiss", "")
	f.sees("will carry out the dismissal")
	f.press("Done", "")
	requests, err := db.GroupRequests(f.t.Context(), billing.GroupID)
	if err != nil || len(requests) != 2 || requests[0].Kind != store.RequestRetry || requests[0].Key != "0b" || requests[1].Kind != store.RequestDismiss || requests[1].Key != "" {
		f.t.Errorf("the requests are %+v, %v", requests, err)
	}

	f.press("export", "")
	f.isAt("/processors?group=export&state=-")
	f.sees("host-"+markup, "not now: "+markup)
	f.lacks("no tariff")
	f.inspect("processors-running")
	f.press("spoilt", "")
	f.sees("report cannot be used", "holdfast processors remove spoilt --yes")
	f.open("/processors?group=gone&state=-", "That group is not known")
	f.lacks("Dismiss all…")
}
