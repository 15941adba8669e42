package status

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/ops/processors"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
)

func TestOnlyAGroupThatHoldsRetentionAndDoesNotRunDegrades(t *testing.T) {
	t.Parallel()
	now, instances := time.Now(), []store.GroupInstance{{Name: "host:1"}}
	for name, c := range map[string]struct {
		report store.GroupReport
		spoilt bool
		keep   time.Duration
		line   string
	}{
		"well":            {report: store.GroupReport{Instances: instances}},
		"stopped":         {line: "note: processor group billing: no instance runs"},
		"nothing expired": {keep: time.Hour, line: "note: processor group billing: no instance runs\n"},
		"behind":          {report: store.GroupReport{Instances: instances, WaitingSince: now.Add(-time.Hour)}, line: "note: processor group billing: it is 1h4m"},
		"set aside":       {report: store.GroupReport{Instances: instances, SetAside: 2}, line: `note: processor group billing: 2 set aside, and "holdfast processors show billing"`},
		"a problem":       {report: store.GroupReport{Instances: []store.GroupInstance{{Problem: "\x1b[2J"}}}, line: `note: processor group billing: \x1b[2J`},
		"malformed":       {spoilt: true, line: "note: processor group billing: its report cannot be used"},
		"catching up":     {report: store.GroupReport{Instances: instances}, keep: time.Nanosecond, line: "note: processor group billing: retention waits"},
		"holding":         {keep: time.Nanosecond, line: "cause: processor group billing: no instance runs; retention waits"},
		"malformed holds": {spoilt: true, keep: time.Nanosecond, line: "cause: processor group billing: retention waits"},
	} {
		db, f := storetest.New(t, "sqlite"), wellFacts()
		db.Put(storetest.Message(0))
		db.Tamper(`UPDATE messages SET storedAt = storedAt - 1000`, nil)
		c.report.Name, f.config.Store = "billing", config.Store{Keep: c.keep}
		db.Report(c.report)
		db.Backdate(c.report.GroupID, now.Add(4*time.Minute))
		if c.spoilt {
			db.SpoilReport(c.report.GroupID)
		}
		f.groups, f.groupsErr = processors.List(t.Context(), db, f.config)
		report, text := f.judge(), new(strings.Builder)
		storetest.Must(t, errors.Join(f.groupsErr, report.Print(text)))
		remarks, degraded := len(report.Causes)+len(report.Warnings), strings.HasPrefix(c.line, "cause")
		if !strings.Contains(text.String(), c.line) || remarks != min(len(c.line), 1) || (report.State == Degraded) != degraded || !strings.Contains(text.String(), "\nbilling  -") {
			t.Errorf("%s: want %q in\n%s", name, c.line, text)
		}
	}
}

func TestHiddenReportsAreNotedOnlyIfRetentionDeletesMessages(t *testing.T) {
	for keep, warnings := range map[time.Duration]int{0: 0, time.Hour: 1} {
		f := wellFacts()
		f.config.Store, f.groupsErr = config.Store{Keep: keep}, store.ErrReportsHidden
		report := f.judge()
		text := strings.Join(report.Warnings, "\n")
		if report.State != OK || len(report.Warnings) != warnings || strings.Count(text, "may delete what one has not read") != warnings || strings.Count(text, "grant it") != warnings {
			t.Errorf("with a keep of %s, the state is %s with %q", keep, report.State, text)
		}
	}
}
