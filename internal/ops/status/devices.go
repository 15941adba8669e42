package status

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/ops/devices"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// Devices counts those that have ever connected.
type Devices struct {
	Known  int64 `json:"known"`
	Online int64 `json:"online"`
	// Silent have sent nothing for longer than their role's expect.
	Silent int64 `json:"silent"`
}

// Commands counts those that wait for their devices.
type Commands struct {
	Pending int64 `json:"pending"`
	// OldestSeconds is the age of the oldest.
	OldestSeconds float64 `json:"oldestSeconds"`
}

// deviceFacts are what the store says of devices and commands.
type deviceFacts struct {
	devices  Devices
	commands store.CommandStats
}

// countDevices returns nil while commands are off.
func countDevices(ctx context.Context, sources Sources) (_ *deviceFacts, err error) {
	if !sources.Config.Commands.On() {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	var f deviceFacts
	queries := map[*int64]store.DeviceQuery{&f.devices.Known: {}, &f.devices.Online: {Online: true}}
	if deadlines := devices.Deadlines(sources.Config.Roles, time.Now()); len(deadlines) > 0 {
		queries[&f.devices.Silent] = store.DeviceQuery{Overdue: deadlines}
	}
	for count, query := range queries {
		*count, err = sources.Store.CountDevices(ctx, query)
		if err != nil {
			return nil, err
		}
	}
	f.commands, err = sources.Store.CommandStats(ctx)
	if err != nil {
		return nil, err
	}
	return &f, nil
}

// addDevices only notes silent devices and waiting commands, since neither is the installation's fault.
func (r *Report) addDevices(f facts) {
	if f.devicesErr != nil {
		r.Warnings = append(r.Warnings, fmt.Sprintf("the devices and commands could not be counted: %v", f.devicesErr))
	}
	if f.devices == nil {
		return
	}
	r.Devices, r.Commands = &f.devices.devices, &Commands{Pending: f.devices.commands.Pending}
	if oldest := f.devices.commands.OldestPending; !oldest.IsZero() {
		r.Commands.OldestSeconds = max(0, f.now.Sub(oldest).Seconds())
	}
	if r.Devices.Silent > 0 {
		r.Warnings = append(r.Warnings, fmt.Sprintf(`silent for longer than their role's expect: %d of %d devices; "holdfast devices --overdue" lists them`, r.Devices.Silent, r.Devices.Known))
	}
}

// noteCommandsOff names a broker that has yet to take up the configuration's commands.
func (r *Report) noteCommandsOff(f facts, broker string, routes []model.RouteStatus) {
	if f.config.Commands.On() && !slices.ContainsFunc(routes, func(route model.RouteStatus) bool { return route.Name == config.CommandsRoute }) {
		r.Warnings = append(r.Warnings, fmt.Sprintf(`broker %s has commands off, so its devices get none from the store; give it this configuration, and run "holdfast reload"`, broker))
	}
}

// deviceRow is the one row of the table of devices and commands.
type deviceRow struct {
	Devices
	Commands
}

func (r Report) deviceRows() []deviceRow {
	if r.Devices == nil || r.Commands == nil {
		return nil
	}
	return []deviceRow{{*r.Devices, *r.Commands}}
}

func (deviceRow) Header() []string {
	return []string{"DEVICES", "ONLINE", "SILENT", "PENDING COMMANDS", "OLDEST"}
}

func (d deviceRow) Cells() []string {
	var oldest string
	if d.Pending > 0 {
		oldest = span(d.OldestSeconds)
	}
	return []string{fmt.Sprint(d.Known), fmt.Sprint(d.Online), fmt.Sprint(d.Silent), fmt.Sprint(d.Pending), oldest}
}
