package restore

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/command"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/ops/fleet"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// leftUnrecorded is why a device left, if the store has lost the report of it.
const leftUnrecorded = "not known, since the store was restored"

// settleDevices takes those devices offline that have left a running broker since the backup. The broker has
// reported that once, and never will again. Dispatch sees to the devices of a broker that does not answer.
func settleDevices(ctx context.Context, s command.DeviceStore, brokers *fleet.Fleet, name string) error {
	// The store is read first, so a device that connects meanwhile has a later view, which stays.
	gone := map[store.DeviceID]store.DeviceView{}
	err := s.Devices(ctx, store.DeviceQuery{Online: true}, func(d store.Device) error {
		for _, view := range d.Views {
			// Only the latest can be of the run that answers.
			if view.Online && view.Run.Broker() == name && view.At > gone[d.DeviceID].At {
				gone[d.DeviceID] = view
			}
		}
		return nil
	})
	if err != nil || len(gone) == 0 {
		return err
	}
	sessions, err := brokers.Only(name).Sessions(ctx, model.SessionQuery{})
	if err != nil {
		return err
	}
	for i := range sessions {
		if session := &sessions[i]; session.Connected {
			delete(gone, store.DeviceID{Tenant: session.Tenant, Name: session.Name})
		}
	}
	now := time.Now()
	return command.ChangeDevices(ctx, s, slices.Collect(maps.Keys(gone)), func(d *store.Device) {
		view := gone[d.DeviceID]
		if !slices.Contains(d.Views, view) {
			return
		}
		// Any report that is still on its way is later, and so replaces this.
		view.At++
		view.Online, view.LeftAt, view.LeftBecause = false, now.UnixNano(), leftUnrecorded
		lastSeen := d.LastSeen
		d.Merge(view)
		d.LastSeen = lastSeen
	})
}
