package command

import (
	"context"
	"maps"
	"slices"

	"github.com/holdfast-mqtt/holdfast/internal/model/presence"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// A purge is recorded before it sweeps, and an Intake reads the purges again after it has written. So however long
// a write stalls, one of the two finds what it has left. An Intake also looks for what it has left out, since an
// earlier try of the batch may have written that and then failed.

func (in *Intake) removePurgedCommands(ctx context.Context, commands []store.Command) error {
	purges, err := in.store.Purges(ctx)
	if err != nil {
		return err
	}
	stored, err := in.queue.find(ctx, slices.DeleteFunc(commands, func(c store.Command) bool { return !c.IsPurged(purges) }))
	if err != nil {
		return err
	}
	// A resend from after the purge has the same key, and stays.
	maps.DeleteFunc(stored, func(_ string, c store.Command) bool { return !c.IsPurged(purges) })
	for keys := range slices.Chunk(slices.Collect(maps.Keys(stored)), store.MaxDevicesPerCall) {
		if _, err := in.store.RemoveCommands(ctx, keys); err != nil {
			return err
		}
	}
	return nil
}

func (in *Intake) removePurgedDevices(ctx context.Context, sightings []presence.Sighting) error {
	purges, err := in.store.Purges(ctx)
	if err != nil {
		return err
	}
	covered := map[store.DeviceID]bool{}
	for _, s := range sightings {
		if isPurged(s, purges) {
			covered[store.DeviceID{Tenant: s.Tenant, Name: s.Name}] = true
		}
	}
	isNewer := func(view store.DeviceView) bool { return !isPurged(view.Sighting, purges) }
	for ids := range slices.Chunk(slices.Collect(maps.Keys(covered)), store.MaxDevicesPerCall) {
		var purged []store.DeviceID
		err := in.store.Devices(ctx, store.DeviceQuery{IDs: ids}, func(d store.Device) error {
			if d.IsPurged(purges) && !slices.ContainsFunc(d.Views, isNewer) {
				purged = append(purged, d.DeviceID)
			}
			return nil
		})
		if err == nil && len(purged) > 0 {
			_, err = in.store.RemoveDevices(ctx, purged)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
