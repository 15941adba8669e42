package formats

import (
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/command"
	"github.com/holdfast-mqtt/holdfast/internal/model/presence"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
)

func TestCommandsInSQLite(t *testing.T) {
	eachSQLiteSample(t, "commands-sqlite", fillWithCommands, wantCommands)
}

func TestCommandsInMongoDB(t *testing.T) {
	eachMongoSample(t, "commands-mongodb", fillWithCommands, wantCommands)
}

func commands() []store.Command {
	full, delivered := storetest.Command("pump", 1), storetest.Command("pump", 2)
	full.ContentType, full.Properties = "text/plain", []store.Property{{Name: "i", Value: "1"}}
	full.ResponseTopic, full.CorrelationData, full.PayloadFormat = "r", []byte{0, 1}, 1
	full.Retain, full.Replaces, full.Once, full.TellsExpiry, full.Via, full.Sender = true, "motor", true, true, store.ViaMQTT, "app"
	full.Source = store.Source{Broker: "a", Log: "00000000000000ff", Offset: 7}
	full.Attempt, full.Unanswered = &store.Attempt{Token: "t", Run: "a/1", Connection: 3, NotAfter: 4}, 1
	full.End(created, store.CommandCancelled, "why")
	delivered.Finish(created, store.CommandDelivered, "")
	return []store.Command{full, delivered}
}

func pumpOnBothBrokers() store.Device {
	at := created.UnixNano()
	d := storetest.Device("1", "pump", "a/1", created)
	d.Merge(store.DeviceView{Run: "b/1", Sighting: presence.Sighting{
		Tenant: "1", Name: "pump", Role: "meter", At: at + 4e9, Online: true, ConnectedAt: at + 2e9, ClientID: "p", Address: "127.0.0.1:1",
		CertificateExpires: at + 9e9, LeftAt: at + 1e9, LeftBecause: "why", LastMessage: at + 3e9,
	}})
	return d
}

func fillWithCommands(t *testing.T, db *storetest.Database) {
	db.TurnCommandsOn(5)
	db.PutCommands(commands()...)
	db.PutDevices(pumpOnBothBrokers())
}

func wantCommands(t *testing.T, db *storetest.Database) {
	wanted, stored := commands(), db.StoredCommands(store.CommandQuery{})
	want(t, "the number of commands", len(stored), len(wanted))
	for i := range wanted {
		wanted[i].Revision = stored[i].Revision
	}
	want(t, "the commands", stored, wanted)
	pump := wanted[0].Device
	queues, err := db.Queues(t.Context(), []store.DeviceID{pump})
	must(t, err)
	want(t, "the queue", queues, []store.CommandQueue{{Head: wanted[0], Overtaken: true}})
	unseen, err := db.UnseenCommands(t.Context(), []int{pump.Partition()}, 9)
	must(t, err)
	want(t, "the unseen", unseen, []store.CommandRef{{Key: wanted[0].Key, Device: pump, Arrived: wanted[0].Arrived}})

	devices := db.StoredDevices(store.DeviceQuery{Run: "b/1"})
	want(t, "the number of devices", len(devices), 1)
	devices[0].Revision = ""
	want(t, "the device", devices[0], pumpOnBothBrokers())
	settings, err := command.SavedSettings(t.Context(), db)
	must(t, err)
	want(t, "the settings", []any{settings.Filter, settings.TTL, settings.Pending, settings.MaxBytes}, []any{"+/+/commands/#", time.Hour, 5, 256 << 10})
}
