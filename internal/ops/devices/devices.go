package devices

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/command"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// ErrNoDevice is for a name that the store does not have.
var ErrNoDevice = errors.New("no device of that name has connected")

// Device is a device's document, with what the configuration makes of it.
type Device struct {
	store.Device
	// Silent says that it has sent nothing for longer than its role's expect, or than the filter's SilentFor.
	Silent bool
}

// Point is where it stands in a list of devices.
func (d Device) Point() paging.Point { return paging.Point{Key: d.String()} }

// DeviceFilter selects devices, in a person's words. A zero field selects all.
type DeviceFilter struct {
	Tenant string
	// Search is a part of the name, in any case.
	Search          string
	Role, Broker    string
	Online, Offline bool
	// SilentFor selects the devices that have sent nothing for so long.
	SilentFor time.Duration
	// Overdue selects the devices that have sent nothing for longer than their role's expect.
	Overdue bool
	// After leaves out the devices up to this one, for the next page.
	After store.DeviceID
	// Limit keeps only the first so many.
	Limit int
}

// On narrows the filter to one page. Devices come in ascending order only.
func (f DeviceFilter) On(page paging.Request) DeviceFilter {
	f.Limit = page.Limit
	if page.After != nil {
		f.After.Tenant, f.After.Name, _ = strings.Cut(page.After.Key, "/")
	}
	return f
}

func (s *Service) deviceQuery(f DeviceFilter, now time.Time) (store.DeviceQuery, error) {
	tenant, err := storedTenant(f.Tenant)
	query := store.DeviceQuery{
		Tenant: tenant, Search: f.Search, Role: f.Role, Broker: f.Broker, Online: f.Online, Offline: f.Offline, After: f.After, Limit: f.Limit,
	}
	if f.SilentFor > 0 {
		query.SilentSince = now.Add(-f.SilentFor)
	}
	if f.Overdue {
		query.Overdue = Deadlines(s.config.Roles, now)
	}
	switch {
	case err != nil:
		return query, err
	case f.Online && f.Offline:
		return query, usage.Errorf("no device is both online and offline; leave out both to get all")
	case f.SilentFor < 0:
		return query, usage.Errorf("a silence cannot last %s; give a positive duration, such as 1h", f.SilentFor)
	case f.Overdue && len(query.Overdue) == 0:
		return query, usage.Errorf(`no role says how often its devices are expected; add "expect: 1h" to one under roles, or ask for a silence of some duration`)
	}
	return query, nil
}

// Devices visits the selected devices, by tenant and name.
func (s *Service) Devices(ctx context.Context, filter DeviceFilter, visit func(Device) error) error {
	now := time.Now()
	query, err := s.deviceQuery(filter, now)
	if err != nil {
		return err
	}
	return s.visitDevices(ctx, query, now, visit)
}

func (s *Service) visitDevices(ctx context.Context, query store.DeviceQuery, now time.Time, visit func(Device) error) error {
	deadlines := Deadlines(s.config.Roles, now)
	return s.store.Devices(ctx, query, func(d store.Device) error {
		quiet := d.QuietSince()
		return visit(Device{Device: d, Silent: quiet.Before(deadlines[d.Role]) || quiet.Before(query.SilentSince)})
	})
}

// CountDevices does not heed the filter's Limit.
func (s *Service) CountDevices(ctx context.Context, filter DeviceFilter) (int64, error) {
	query, err := s.deviceQuery(filter, time.Now())
	if err != nil {
		return 0, err
	}
	return s.store.CountDevices(ctx, query)
}

// Device returns one device, or ErrNoDevice.
func (s *Service) Device(ctx context.Context, tenant, name string) (Device, error) {
	id, err := command.DeviceOf(tenant, name)
	if err != nil {
		return Device{}, usage.Mark(err)
	}
	var found Device
	err = s.visitDevices(ctx, store.DeviceQuery{IDs: []store.DeviceID{id}}, time.Now(), func(d Device) error {
		found = d
		return nil
	})
	if err == nil && found.Name == "" {
		err = ErrNoDevice
	}
	return found, err
}
