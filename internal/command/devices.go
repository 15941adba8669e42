package command

import (
	"context"
	"slices"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// DeviceStore is what ChangeDevices needs of a store.
type DeviceStore interface {
	Devices(ctx context.Context, query store.DeviceQuery, visit func(store.Device) error) error
	SwapDevices(ctx context.Context, devices []store.Device) (swapped []bool, err error)
}

// ChangeDevices has change alter each device's document, and does so again where another process was quicker. A device
// that is not in the store comes with only its ID, and stays out of it unless change gives it a view.
func ChangeDevices(ctx context.Context, s DeviceStore, devices []store.DeviceID, change func(*store.Device)) error {
	for chunk := range slices.Chunk(devices, store.MaxDevicesPerCall) {
		for attempt := 0; len(chunk) > 0; attempt++ {
			if attempt == maxSwaps {
				return errContended
			}
			var err error
			chunk, err = changeOnce(ctx, s, chunk, change)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func changeOnce(ctx context.Context, s DeviceStore, ids []store.DeviceID, change func(*store.Device)) (stale []store.DeviceID, _ error) {
	known := map[store.DeviceID]store.Device{}
	err := s.Devices(ctx, store.DeviceQuery{IDs: ids}, func(d store.Device) error {
		known[d.DeviceID] = d
		return nil
	})
	if err != nil {
		return nil, err
	}
	var changed []store.Device
	for _, id := range ids {
		d := known[id]
		d.DeviceID = id
		change(&d)
		if len(d.Views) > 0 {
			changed = append(changed, d)
		}
	}
	if len(changed) == 0 {
		return nil, nil
	}
	swapped, err := s.SwapDevices(ctx, changed)
	if err != nil {
		return nil, err
	}
	for i := range changed {
		if !swapped[i] {
			stale = append(stale, changed[i].DeviceID)
		}
	}
	return stale, nil
}
