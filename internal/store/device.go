package store

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/model/presence"
	"github.com/holdfast-mqtt/holdfast/internal/model/purge"
)

// DeviceStore keeps a document for each device that has connected. A store that has never had one answers as an empty one.
type DeviceStore interface {
	// Devices visits the selected devices, by tenant and name.
	Devices(ctx context.Context, query DeviceQuery, visit func(Device) error) error
	// CountDevices does not heed the query's Limit.
	CountDevices(ctx context.Context, query DeviceQuery) (int64, error)
	// SwapDevices durably replaces each device that still has the given Revision, which is empty for a new one.
	// After an error, any of them may have been replaced, and so may one that others have changed twice during the call.
	SwapDevices(ctx context.Context, devices []Device) (swapped []bool, err error)
	// OnlineRuns counts the devices by each of their Runs. It reads no device that is offline.
	OnlineRuns(ctx context.Context) (map[presence.Run]int, error)
	// RemoveDevices deletes devices durably, and counts those that were there.
	RemoveDevices(ctx context.Context, devices []DeviceID) (int, error)
}

// DeviceQuery selects devices. A zero field selects all.
type DeviceQuery struct {
	// IDs are MaxDevicesPerCall at most.
	IDs    []DeviceID
	Tenant string
	// Search is a part of the name, in any case. It is plain text.
	Search string
	Role   string
	// Online and Offline exclude each other.
	Online, Offline bool
	// Broker selects by Device.Broker, and Run by Device.Runs.
	Broker string
	Run    presence.Run
	// SilentSince selects the devices whose QuietSince is earlier.
	SilentSince time.Time
	// Overdue, unless it is nil, selects the devices of these roles whose QuietSince is earlier than their role's time.
	Overdue map[string]time.Time
	// After leaves out the devices up to this one.
	After DeviceID
	// Limit keeps only the first so many.
	Limit int
}

// Device is a document in devices. Its times are kept to the millisecond, and are zero where there is none.
type Device struct {
	DeviceID
	// Revision is the store's. It is another after each change, also across a restore.
	Revision string
	// Views has the latest sighting of each run that has the device, and of the run of each broker that it left last.
	// The fields from Role to CertificateExpires follow from it.
	Views []DeviceView

	Role   string
	Online bool
	// Broker is where it connected last, among those that still have it if any does.
	Broker string
	// Since is when it connected there, or when it left if it is offline.
	Since              time.Time
	ClientID, Address  string
	CertificateExpires time.Time

	// FirstSeen is its earliest known connection, and LastSeen its latest connection, message or reported leaving.
	FirstSeen, LastSeen time.Time
	LastMessage         time.Time
	LeftAt              time.Time
	LeftBecause         string
}

// DeviceView is a sighting with the run that reported it.
type DeviceView struct {
	Run presence.Run `json:"run"`
	presence.Sighting
}

// Runs are those that have the device connected.
func (d *Device) Runs() (runs []presence.Run) {
	for _, view := range d.Views {
		if view.Online {
			runs = append(runs, view.Run)
		}
	}
	slices.Sort(runs)
	return runs
}

// QuietSince is its last message, or its first connection if it has sent none.
func (d *Device) QuietSince() time.Time {
	if d.LastMessage.IsZero() {
		return d.FirstSeen
	}
	return d.LastMessage
}

// IsPurged reports whether a purge covers all that is known of the device.
func (d *Device) IsPurged(purges purge.Set) bool {
	return purges.Covers(purge.Subject{Tenant: d.Tenant, Client: d.Name, Arrived: d.LastSeen})
}

// Merge takes in a sighting. The order of sightings makes no difference, once the runs that are over have been lost.
// Only sightings of one run replace each other, since a broker's clock may be put back between two.
func (d *Device) Merge(view DeviceView) {
	connected := millisecond(view.ConnectedAt)
	if d.FirstSeen.IsZero() || connected.Before(d.FirstSeen) {
		d.FirstSeen = connected
	}
	d.LastMessage = later(d.LastMessage, millisecond(view.LastMessage))
	d.LastSeen = later(d.LastSeen, millisecond(max(view.ConnectedAt, view.LastMessage, view.LeftAt)))
	d.noteLeaving(millisecond(view.LeftAt), view.LeftBecause)

	d.Views = slices.Clone(d.Views)
	i := slices.IndexFunc(d.Views, func(known DeviceView) bool { return known.Run == view.Run })
	switch {
	case i < 0:
		d.Views = append(d.Views, view)
	case view.At > d.Views[i].At:
		d.Views[i] = view
	}
	d.summarize()
}

// Lose ends the device's connections to a run, which was last heard of at a time.
func (d *Device) Lose(run presence.Run, at time.Time) {
	if len(d.Views) == 0 {
		return // it was removed meanwhile
	}
	d.Views = slices.Clone(d.Views)
	for i := range d.Views {
		if view := &d.Views[i]; view.Run == run && view.Online {
			view.Online = false
			left := max(at.UnixNano(), view.At)
			// The loss must not hide what the device has done since that broker's restart.
			if slices.ContainsFunc(d.Views, func(v DeviceView) bool { return v.Run.Broker() == run.Broker() && v.At > view.At }) {
				left = view.At
			}
			d.noteLeaving(millisecond(left), presence.BrokerLost)
		}
	}
	d.summarize()
}

func (d *Device) noteLeaving(at time.Time, because string) {
	if cmp.Or(at.Compare(d.LeftAt), cmp.Compare(because, d.LeftBecause)) > 0 {
		d.LeftAt, d.LeftBecause = at, because
	}
}

// forgetOldViews keeps a view in which the device is offline until it has left a later run of that broker.
func (d *Device) forgetOldViews() {
	slices.SortFunc(d.Views, func(a, b DeviceView) int { return cmp.Or(cmp.Compare(b.At, a.At), cmp.Compare(a.Run, b.Run)) })
	hasLeft := map[string]bool{}
	d.Views = slices.DeleteFunc(d.Views, func(view DeviceView) bool {
		isOld := !view.Online && hasLeft[view.Run.Broker()]
		if !view.Online || view.LeftAt != 0 {
			hasLeft[view.Run.Broker()] = true
		}
		return isOld
	})
}

func (d *Device) summarize() {
	d.forgetOldViews()
	latest := slices.MaxFunc(d.Views, func(a, b DeviceView) int {
		if a.Online == b.Online {
			return cmp.Or(cmp.Compare(a.ConnectedAt, b.ConnectedAt), cmp.Compare(a.Run, b.Run))
		}
		if a.Online {
			return 1
		}
		return -1
	})
	d.Role, d.Online, d.Broker = latest.Role, latest.Online, latest.Run.Broker()
	d.ClientID, d.Address, d.CertificateExpires = latest.ClientID, latest.Address, millisecond(latest.CertificateExpires)
	d.Since = d.LeftAt
	if d.Online {
		d.Since = millisecond(latest.ConnectedAt)
	}
}

func millisecond(nanos int64) time.Time {
	if nanos == 0 {
		return time.Time{}
	}
	return time.Unix(0, nanos).UTC().Truncate(time.Millisecond)
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
