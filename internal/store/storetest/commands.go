package storetest

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model/presence"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// commandEpoch is when Command's numbers begin.
var commandEpoch = time.Unix(1790000000, 0).UTC()

// Command returns a pending command for a device of tenant 1. A greater number arrives later, by a millisecond each.
func Command(device string, number int) store.Command {
	arrived := commandEpoch.Add(time.Duration(number) * time.Millisecond)
	c := store.Command{
		Key: fmt.Sprintf("%032x", number), Device: store.DeviceID{Tenant: "1", Name: device}, ID: fmt.Sprint(number),
		Raw: store.Raw{Topic: "1/" + device + "/commands", Payload: []byte("stop")},
		QoS: 1, Via: store.ViaSend, Arrived: arrived.UnixNano(), ExpiresAt: arrived.Add(time.Hour),
		Progress: store.Progress{State: store.CommandPending},
	}
	c.Note(arrived, store.EventAccepted, "")
	return c
}

// Device returns a device that has connected to a run at a time.
func Device(tenant, name string, run presence.Run, at time.Time) store.Device {
	d := store.Device{DeviceID: store.DeviceID{Tenant: tenant, Name: name}}
	d.Merge(store.DeviceView{Run: run, Sighting: presence.Sighting{
		Tenant: tenant, Name: name, Role: "device", At: at.UnixNano(), Online: true, ConnectedAt: at.UnixNano(),
	}})
	return d
}

// TurnCommandsOn saves settings as a dispatch worker does, with a bound on each device's pending commands.
func (d *Database) TurnCommandsOn(pending int) {
	d.t.Helper()
	// This is command.Settings, whose package may use this one in its tests.
	settings, err := json.Marshal(struct {
		config.Commands
		MaxBytes int `json:"maxBytes"`
	}{config.Commands{Filter: "+/+/commands/#", TTL: time.Hour, Keep: time.Hour, Pending: pending}, store.MaxCommandBytes})
	Must(d.t, err)
	saved, err := d.SaveCommandRecord(d.t.Context(), store.RecordSettings, "", string(settings))
	Must(d.t, err)
	if !saved {
		d.t.Fatal("the store has settings for commands already")
	}
}

// PutCommands inserts commands, which must be new, and returns them with their revisions.
func (d *Database) PutCommands(commands ...store.Command) []store.Command {
	d.t.Helper()
	taken, err := d.InsertCommands(d.t.Context(), commands)
	Must(d.t, err)
	for i := range taken {
		if taken[i] {
			d.t.Fatalf("the key of command %d is taken", i)
		}
	}
	return commands
}

// StoredCommands lists commands.
func (d *Database) StoredCommands(query store.CommandQuery) (all []store.Command) {
	d.t.Helper()
	Must(d.t, d.Commands(d.t.Context(), query, func(c store.Command) error {
		all = append(all, c)
		return nil
	}))
	return all
}

// PutDevices saves devices, which must be new or have their current revisions.
func (d *Database) PutDevices(devices ...store.Device) {
	d.t.Helper()
	swapped, err := d.SwapDevices(d.t.Context(), devices)
	Must(d.t, err)
	for i := range swapped {
		if !swapped[i] {
			d.t.Fatalf("the revision of %s is out of date", devices[i].DeviceID)
		}
	}
}

// StoredDevices lists devices.
func (d *Database) StoredDevices(query store.DeviceQuery) (all []store.Device) {
	d.t.Helper()
	Must(d.t, d.Devices(d.t.Context(), query, func(device store.Device) error {
		all = append(all, device)
		return nil
	}))
	return all
}
