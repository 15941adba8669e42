package storetest

import (
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/model/presence"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

func deviceKeepsEveryField(t *testing.T, db *Database) {
	d := Device("1", "$pump.é", "a/1", commandEpoch)
	at := commandEpoch.UnixNano()
	d.Merge(store.DeviceView{Run: "b/1", Sighting: presence.Sighting{
		Tenant: d.Tenant, Name: d.Name, Role: "meter", At: at + 5e9 + 1, Online: true, ConnectedAt: at + 3e9, ClientID: "$id", Address: "127.0.0.1:1",
		CertificateExpires: at + 9e9, LeftAt: at + 2e9, LeftBecause: "$left", LastMessage: at + 4e9,
	}})
	db.PutDevices(d)
	stored := db.StoredDevices(store.DeviceQuery{})
	d.Revision = stored[0].Revision
	want(t, "the device", stored, []store.Device{d})
}

func staleDeviceChangesNothing(t *testing.T, db *Database) {
	first := Device("1", "pump", "a/1", commandEpoch)
	db.PutDevices(first)
	current := db.StoredDevices(store.DeviceQuery{})[0]
	lost, removed := current, Device("1", "removed", "a/1", commandEpoch)
	lost.Lose("a/1", commandEpoch)
	removed.Revision = current.Revision
	swapped, err := db.SwapDevices(t.Context(), []store.Device{first, lost, current, removed, Device("1", "valve", "a/1", commandEpoch)})
	Must(t, err)
	want(t, "swapped", swapped, []bool{false, true, false, false, true})
	stored := db.StoredDevices(store.DeviceQuery{})
	want(t, "the devices", deviceNames(stored), "1/pump 1/valve")
	want(t, "whether the pump is online", stored[0].Online, false)
}

func deviceNames(list []store.Device) string {
	var names []string
	for i := range list {
		names = append(names, list[i].String())
	}
	return strings.Join(names, " ")
}

func devicesAreSelected(t *testing.T, db *Database) {
	later := commandEpoch.Add(time.Hour)
	both, lost := Device("1", "pump", "a/1", commandEpoch), Device("1", "valve", "a/2", commandEpoch)
	both.Merge(store.DeviceView{Run: "b/1", Sighting: presence.Sighting{Role: "meter", At: 1, Online: true, ConnectedAt: later.UnixNano(), LastMessage: later.UnixNano()}})
	lost.Lose("a/2", later)
	db.PutDevices(Device("10", "Éa.%", "a/11", later), lost, both, Device("1", "tap", "a/1", commandEpoch))
	for _, c := range []struct {
		query store.DeviceQuery
		names string
	}{
		{store.DeviceQuery{}, "1/pump 1/tap 1/valve 10/Éa.%"},
		{store.DeviceQuery{IDs: []store.DeviceID{valve, pump, {Tenant: "10", Name: "tap"}}}, "1/pump 1/valve"},
		{store.DeviceQuery{Tenant: "10"}, "10/Éa.%"},
		{store.DeviceQuery{Search: "éA"}, "10/Éa.%"},
		{store.DeviceQuery{Search: "."}, "10/Éa.%"},
		{store.DeviceQuery{Search: "%"}, "10/Éa.%"},
		{store.DeviceQuery{Search: "\x00(\xff"}, ""},
		{store.DeviceQuery{Role: "meter"}, "1/pump"},
		{store.DeviceQuery{Online: true, Tenant: "1"}, "1/pump 1/tap"},
		{store.DeviceQuery{Offline: true}, "1/valve"},
		{store.DeviceQuery{Broker: "b"}, "1/pump"},
		{store.DeviceQuery{Run: "a/1"}, "1/pump 1/tap"},
		{store.DeviceQuery{Run: "a/2"}, ""},
		{store.DeviceQuery{SilentSince: later}, "1/tap 1/valve"},
		{store.DeviceQuery{Overdue: map[string]time.Time{"meter": later.Add(time.Second), "device": commandEpoch}}, "1/pump"},
		{store.DeviceQuery{Overdue: map[string]time.Time{}}, ""},
		{store.DeviceQuery{After: store.DeviceID{Tenant: "1", Name: "tap"}}, "1/valve 10/Éa.%"},
	} {
		want(t, "the selection", deviceNames(db.StoredDevices(c.query)), c.names)
		c.query.Limit = 1
		first, _, _ := strings.Cut(c.names, " ")
		want(t, "its first", deviceNames(db.StoredDevices(c.query)), first)
		count, err := db.CountDevices(t.Context(), c.query)
		Must(t, err)
		want(t, "its count", int(count), len(strings.Fields(c.names)))
	}
	runs, err := db.OnlineRuns(t.Context())
	Must(t, err)
	want(t, "the runs", runs, map[presence.Run]int{"a/1": 2, "a/11": 1, "b/1": 1})
}
