package audit

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/model/purge"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
)

// withCommands is on SQLite. The stores' contract covers how they differ, and test/recovery runs both.
func withCommands(t *testing.T) *plant {
	t.Parallel()
	commands := config.DefaultCommands()
	commands.Filter = "+/+/commands/#"
	return newPlantWith(t, storetest.New(t, "sqlite"), commands)
}

func commandFor(device, payload string, properties ...string) *packets.Publish {
	return on("1/"+device+"/commands/valve", message(payload, properties...))
}

// wantCommands is wantSums for commands, in a plant without messages.
func (p *plant) wantCommands(when string, sums Sums) []Copy {
	p.t.Helper()
	report, missing := p.audit(Options{})
	sums.Records = sums.Stored + sums.Duplicates + sums.Waiting + sums.Discarded + sums.Removed + sums.Purged + sums.Missing
	want(p.t, when, report.Commands.Total, sums)
	want(p.t, when+": messages", report.Total, Sums{})
	want(p.t, when+": books", len(report.Books)+len(report.Commands.Books), 4)
	want(p.t, when+": named", uint64(len(missing)), sums.Missing)
	want(p.t, fmt.Sprint(when, ": balanced, with the problems ", report.Problems), report.Balanced, sums.Missing == 0)
	want(p.t, when+": no error", report.Err() == nil, report.Balanced)
	return missing
}

func (p *plant) loseCommand(id string) {
	p.t.Helper()
	_, err := p.db.RemoveCommands(p.t.Context(), []string{p.db.StoredCommands(store.CommandQuery{ID: id})[0].Key})
	storetest.Must(p.t, err)
}

func TestEveryPublishedCommandIsAccountedFor(t *testing.T) {
	p := withCommands(t)
	p.publish(p.a, commandFor("pump", "skipped"))
	_, err := p.a.Admin().Seek(t.Context(), model.SeekRequest{Channel: config.CommandsRoute, Route: config.CommandsRoute, To: "end", Discard: true})
	storetest.Must(t, err)
	p.publish(p.a, commandFor("pump", "without an ID"), commandFor("pump", "open", "i=7"), commandFor("pump", "close", "i=8"))
	p.publish(p.b, commandFor("pump", "open", "i=7"))
	p.wantCommands("in the brokers", Sums{Discarded: 1, Waiting: 4})
	p.ingest()
	p.wantCommands("stored", Sums{Discarded: 1, Stored: 3, Duplicates: 1})

	p.loseCommand("8")
	missing := p.wantCommands("after a loss", Sums{Discarded: 1, Stored: 2, Duplicates: 1, Missing: 1})[0]
	want(t, "the missing one", fmt.Sprint(missing.Tenant, " ", missing.ID, " ", missing.Offset), "1 8 3")
	p.Config.Commands.Keep = time.Nanosecond
	p.wantCommands("past commands.keep", Sums{Discarded: 1, Stored: 2, Duplicates: 1, Removed: 1})

	// The repair goes by the filter that the command was published under.
	p.Config.Commands = config.DefaultCommands()
	want(t, "repaired", p.wantVerified(true).Commands.Total.Repaired, 1)
	repaired := p.db.StoredCommands(store.CommandQuery{Tenant: "1", Device: "pump", ID: "8"})
	want(t, "its state", repaired[0].State, store.CommandUnknown)
	p.db.WantCounts(store.Counts{})
}

func TestTraceFollowsACommand(t *testing.T) {
	p := withCommands(t)
	traced := func(id string) string {
		trail := p.trace(id)
		storetest.Must(t, trail.Err())
		want(t, "messages", len(trail.Messages), 0)
		want(t, "commands", len(trail.Commands), 1)
		var text strings.Builder
		storetest.Must(t, trail.Print(&text))
		return text.String()
	}
	p.publish(p.a, commandFor("pump", "open", "i=7"), commandFor("pump", "close", "i=job-\x1b9"))
	wantWords(t, traced("7"), "command 7 of tenant 1 is waiting in a broker")
	p.ingest()
	p.publish(p.b, commandFor("pump", "open", "i=7"))
	wantWords(t, traced("07"), "is pending", "accepted: by mqtt from pump on broker a", "stored", "duplicate")
	wantWords(t, traced("job-\x1b9"), `command job-\x1b9 of tenant 1 is pending`)
	_, err := Trace(t.Context(), p.Sources, Query{Tenant: "1", ID: "job-10"})
	want(t, "a text that nothing has is a wrong call", errors.As(err, new(QueryError)), true)
}

func TestAPurgeTakesCommandsAndDevices(t *testing.T) {
	p := withCommands(t)
	p.publish(p.a, commandFor("pump", "open"))
	p.publish(p.a, commandFor("valve", "open"))
	p.ingest()
	sentByPump := storetest.Command("valve", 1)
	sentByPump.Via, sentByPump.Sender = store.ViaMQTT, "pump"
	p.db.PutCommands(sentByPump, storetest.Command("pump", 2))
	known := p.db.StoredDevices(store.DeviceQuery{Search: "pump"})
	if len(known) == 0 { // its broker may not have reported it yet
		p.db.PutDevices(storetest.Device("1", "pump", "a/1", time.Now()))
	}
	p.db.PutDevices(storetest.Device("2", "pump", "a/1", time.Now()))

	want(t, "deleted", p.purge(purge.Scope{Tenant: "1", Device: "pump"}).Deleted, Deleted{Commands: 3, Devices: 1})
	p.wantCommands("purged", Sums{Stored: 1, Purged: 1})
	p.wantVerified(true)
	want(t, "commands after a repair", len(p.db.StoredCommands(store.CommandQuery{})), 1)
	want(t, "the other tenant's device", p.db.StoredDevices(store.DeviceQuery{Search: "pump"})[0].Tenant, "2")
}
