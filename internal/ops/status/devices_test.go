package status

import (
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/ops/fleet"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
)

func TestVerdictWithCommands(t *testing.T) {
	for name, test := range map[string]struct {
		change         func(*facts)
		cause, warning string
	}{
		"all is well":             {change: func(*facts) {}},
		"silent devices":          {change: func(f *facts) { f.devices.devices.Silent = 2 }, warning: "2 of 9 devices"},
		"a broker without":        {change: func(f *facts) { f.brokers[0].Value.Routes = f.brokers[0].Value.Routes[:1] }, warning: "broker a has commands off"},
		"no dispatch":             {change: func(f *facts) { f.stats.Workers[4].Stopped = true }, cause: "without --no-dispatch"},
		"dispatch has a problem":  {change: func(f *facts) { f.stats.Workers[4].Problem = "clocks differ" }, cause: "dispatch 1: clocks differ"},
		"no one reads commands":   {change: func(f *facts) { f.brokers[0].Value.Routes[1].Members = nil }, cause: "no ingest reads route _commands"},
		"only commands to ingest": {change: func(f *facts) { f.config.Routes, f.stats.Workers[0].Stopped = nil, true }, cause: "no ingest is running"},
		"off, and no dispatch":    {change: func(f *facts) { f.config.Commands.Filter, f.stats.Workers[4].Stopped = "", true }},
	} {
		f := wellFacts()
		f.config.Commands.Filter, f.devices = "+/+/commands/#", &deviceFacts{devices: Devices{Known: 9}}
		f.brokers[0].Value.Routes = append(f.brokers[0].Value.Routes, model.RouteStatus{Name: config.CommandsRoute, Members: []string{"ingest"}})
		f.stats.Workers = append(f.stats.Workers, f.stats.Workers[3])
		f.stats.Workers[4].Role = "dispatch"
		test.change(&f)
		report := f.judge()
		for wanted, got := range map[*string][]string{&test.cause: report.Causes, &test.warning: report.Warnings} {
			if len(got) != min(len(*wanted), 1) || !strings.Contains(strings.Join(got, ""), *wanted) {
				t.Errorf("%s: want %q, and got %q", name, *wanted, got)
			}
		}
	}
}

func TestDevicesAndCommandsAreCounted(t *testing.T) {
	db := storetest.New(t, "sqlite")
	gone := storetest.Device("1", "gone", "a/1", time.Now().Add(-2*time.Hour))
	gone.Lose("a/1", time.Now())
	db.PutDevices(gone, storetest.Device("1", "one", "a/2", time.Now()), storetest.Device("2", "two", "a/2", time.Now()))
	waiting := storetest.Command("gone", 1)
	waiting.Arrived = time.Now().Add(-time.Hour).UnixNano()
	db.PutCommands(waiting)
	sources := Sources{Config: &config.Config{Roles: map[string]config.Role{"device": {Expect: time.Hour}}}, Fleet: &fleet.Fleet{}, Store: db}
	if report := Gather(t.Context(), sources); report.Devices != nil || report.Commands != nil {
		t.Errorf("with commands off, the report is %+v", report)
	}
	sources.Config.Commands.Filter = "+/+/commands/#"
	report := Gather(t.Context(), sources)
	if *report.Devices != (Devices{Known: 3, Online: 2, Silent: 1}) || report.Commands.Pending != 1 || report.Commands.OldestSeconds < 3599 {
		t.Errorf("the counts are %+v and %+v", report.Devices, report.Commands)
	}
}
