package audit

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/model/purge"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// commandSweepStore is what the deletion of purged commands and devices needs of a store.
type commandSweepStore interface {
	commandReader
	RemoveCommands(ctx context.Context, keys []string) (int, error)
	Devices(ctx context.Context, query store.DeviceQuery, visit func(store.Device) error) error
	RemoveDevices(ctx context.Context, devices []store.DeviceID) (int, error)
}

// sweepAll deletes all that recorded purges cover. Commands go first, since a pending one may be sent until then.
func sweepAll(ctx context.Context, sources Sources, purges purge.Set) (deleted Deleted, err error) {
	if err := sweepCommands(ctx, sources, purges, &deleted); err != nil {
		return deleted, err
	}
	messages, err := sweep(ctx, sources.Store, purges)
	messages.Commands, messages.Devices = deleted.Commands, deleted.Devices
	return messages, err
}

// sweepCommands also runs while commands are off, since they may have been on.
func sweepCommands(ctx context.Context, sources Sources, purges purge.Set, deleted *Deleted) error {
	until := map[string]time.Time{}
	for scope, p := range purges {
		if p.Before.After(until[scope.Tenant]) {
			until[scope.Tenant] = p.Before
		}
	}
	for tenant, before := range until {
		var hidden bool
		err := withRetries(ctx, func() error {
			err := sweepTenant(ctx, sources.Store, store.CommandQuery{Tenant: tenant, Until: before}, purges, deleted)
			// A user whose rights are from before there were commands has stored none.
			hidden = errors.Is(err, store.ErrCommandsHidden) && !sources.Config.Commands.On()
			if hidden {
				return nil
			}
			return err
		})
		if err != nil || hidden {
			return err
		}
	}
	return nil
}

// sweepTenant reads all of a tenant's commands, since a device's purge also covers those that it has sent to others.
func sweepTenant(ctx context.Context, s commandSweepStore, query store.CommandQuery, purges purge.Set, deleted *Deleted) error {
	var keys []string
	err := s.Commands(ctx, query, func(c store.Command) error {
		if c.IsPurged(purges) {
			keys = append(keys, c.Key)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := removeAll(ctx, s.RemoveCommands, keys, &deleted.Commands); err != nil {
		return err
	}
	var devices []store.DeviceID
	err = s.Devices(ctx, store.DeviceQuery{Tenant: query.Tenant}, func(d store.Device) error {
		if d.IsPurged(purges) {
			devices = append(devices, d.DeviceID)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return removeAll(ctx, s.RemoveDevices, devices, &deleted.Devices)
}

func removeAll[K any](ctx context.Context, remove func(context.Context, []K) (int, error), keys []K, count *int) error {
	for chunk := range slices.Chunk(keys, store.MaxDevicesPerCall) {
		removed, err := remove(ctx, chunk)
		*count += removed
		if err != nil {
			return err
		}
	}
	return nil
}
