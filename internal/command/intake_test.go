package command_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/command"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model/presence"
	"github.com/holdfast-mqtt/holdfast/internal/model/purge"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
)

func read(raw store.Raw) store.Command {
	arrival := (&store.Batch{Broker: "a", Messages: []store.Raw{raw}}).Arrival(0)
	return command.FromArrival(&arrival, settings(), time.Now())
}

func TestAPublishedCommandKeepsWhatItsSenderGave(t *testing.T) {
	at := time.Date(2026, 9, 21, 14, 0, 0, 0, time.UTC)
	c := read(published(0, at, "1/pump/commands/valve", "open", "unit", "bar", "i", "07", "holdfast-key", "valve", "holdfast-once", "true", "_q", "2", "_e", "60"))
	want(t, "the command", fmt.Sprintln(c.Device, c.ID, c.QoS, c.Replaces, c.Once, c.Sender, c.State), "1/pump 7 2 valve true office pending\n")
	want(t, "its properties", fmt.Sprint(c.Properties), "[{unit bar} {i 07}]")
	want(t, "its end", c.ExpiresAt, at.Add(time.Minute))

	retained := read(published(0, at, "1/pump/commands/config", "v2", "_k", "1"))
	want(t, "a retained command's key", retained.Replaces, "retained:1/pump/commands/config")
	want(t, "the default end", retained.ExpiresAt, at.Add(168*time.Hour))
}

func TestOnlyAnIDMakesAResend(t *testing.T) {
	const uuid = "0199f3a2-7c1e-7b52-9a40-5d1c8e2f6b37"
	for _, test := range []struct {
		payload    string
		properties []string
		isResend   bool
	}{
		{"ON", nil, false},
		{"ON", []string{"i", "1"}, true},
		{"ON", []string{"i", "order-17"}, true},
		{`{"i":"` + uuid + `"}`, nil, true},
		{`{"i":5,"c":"2026-09-21T14:13:20Z"}`, nil, true},
		{`{"i":5}`, nil, false}, // amperes, perhaps
	} {
		first := read(published(1, time.Now(), "1/pump/commands", test.payload, test.properties...))
		second := read(published(2, time.Now(), "1/pump/commands", test.payload, test.properties...))
		want(t, fmt.Sprint(test.payload, test.properties), first.Key == second.Key, test.isResend)
	}
}

func TestACommandThatCannotBeAcceptedSaysWhy(t *testing.T) {
	now := time.Now()
	for cause, raw := range map[string]store.Raw{
		"names no device":           published(0, now, "acme/pump/commands", ""),
		"name is empty":             published(0, now, "1//commands", ""),
		"does not select its topic": published(0, now, "1/pump/orders", ""),
		"write true or false":       published(0, now, "1/pump/commands", "", "holdfast-once", "maybe"),
		"more than 256 bytes":       published(0, now, "1/pump/commands", "", "holdfast-key", strings.Repeat("k", 257)),
		"cannot be for once":        published(0, now, "1/pump/commands", "", "holdfast-once", "1", "_k", "1"),
		"too large":                 published(0, now, "1/pump/commands", strings.Repeat("x", store.MaxCommandBytes)),
	} {
		if c := read(raw); c.State != store.CommandRejected || !strings.Contains(c.Cause, cause) || c.Size() > 1000 {
			t.Errorf("%s: %s because %q, in %d bytes", cause, c.State, c.Cause, c.Size())
		}
	}
}

func TestIntakeCanBeRepeatedAndTakesAnyOrder(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *storetest.Database) {
		const topic = "1/pump/commands"
		now := time.Now()
		take(t, db, config.CommandsRoute, published(2, now, topic, "b", "holdfast-key", "k"))
		batch := []store.Raw{
			published(1, now, topic, "a", "holdfast-key", "k"), published(3, now, topic, "c"), published(4, now, topic, "d"),
			published(5, now, topic, "e"), published(6, now, "acme//commands", "nobody's"),
		}
		take(t, db, config.CommandsRoute, batch[:2]...)
		take(t, db, config.CommandsRoute, batch...)
		take(t, db, config.CommandsRoute, batch...)
		want(t, "the queue", statesOf(t, db, "pump"), "[a:replaced b:pending c:pending d:pending e:rejected]")
	})
}

func TestAResendTakesThePlaceOfItsEarliestCopy(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *storetest.Database) {
		const topic = "1/pump/commands"
		now := time.Now()
		take(t, db, config.CommandsRoute, published(3, now, topic, "first", "i", "1"))
		take(t, db, config.CommandsRoute, published(1, now, topic, "first", "i", "1"), published(2, now, topic, "second"))
		take(t, db, config.CommandsRoute, published(4, now, topic, "first", "i", "1"))
		want(t, "the queue", statesOf(t, db, "pump"), "[first:pending second:pending]")
	})
}

func TestACommandThatTheStoreMayHaveForgottenIsNotSent(t *testing.T) {
	db, now := storetest.New(t, "sqlite"), time.Now()
	_, err := db.SaveCommandRecord(t.Context(), store.RecordRestored, "", now.Add(-time.Hour).Format(time.RFC3339Nano))
	storetest.Must(t, err)
	storetest.Must(t, db.AddPurges(t.Context(), purge.Purge{Scope: purge.Scope{Tenant: "1", Device: "gone"}, Before: now.Add(time.Second), At: now}))
	take(t, db, config.CommandsRoute,
		published(1, now.Add(-2*time.Hour), "1/pump/commands", "before"), published(2, now, "1/pump/commands", "replayed", "_p", "1"),
		published(3, now, "1/pump/commands", "new"), published(4, now, "1/gone/commands", "purged"))
	want(t, "after a restore", statesOf(t, db, "pump"), "[before:unknown replayed:unknown new:pending]")
	want(t, "after a purge", statesOf(t, db, "gone"), "[]")

	db = storetest.New(t, "sqlite")
	take(t, db, config.CommandsRoute, published(1, now.Add(-settings().Keep-time.Hour), "1/pump/commands", "ancient", "_e", "99999999"))
	want(t, "beyond retention", statesOf(t, db, "pump"), "[ancient:unknown]")
}

func TestPresenceIsMergedAcrossBatches(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *storetest.Database) {
		report := func(run presence.Run, s presence.Sighting) store.Raw {
			s.Tenant, s.Name = "1", "pump"
			payload, err := json.Marshal(presence.Report{Run: run, Sightings: []presence.Sighting{s}})
			storetest.Must(t, err)
			return store.Raw{Payload: payload}
		}
		const second = int64(time.Second)
		take(t, db, config.PresenceRoute, report("b/1", presence.Sighting{At: 3 * second, ConnectedAt: 3 * second, Online: true}), store.Raw{Payload: []byte("{")})
		take(t, db, config.PresenceRoute, report("a/1", presence.Sighting{At: 4 * second, ConnectedAt: second, LeftAt: 4 * second, LeftBecause: "keep-alive"}))
		take(t, db, config.PresenceRoute, report("a/1", presence.Sighting{At: second, ConnectedAt: second, Online: true}))
		var got []string
		storetest.Must(t, db.Devices(t.Context(), store.DeviceQuery{}, func(d store.Device) error {
			got = append(got, fmt.Sprintf("%s %t %s %s", d.Name, d.Online, d.Runs(), d.LeftBecause))
			return nil
		}))
		want(t, "the devices", fmt.Sprint(got), "[pump true [b/1] keep-alive]")
	})
}

// overtaken is a store in which a purge comes and goes right after an intake has read that there is none.
type overtaken struct {
	*storetest.Database
	purge purge.Purge
}

func (s overtaken) Purges(ctx context.Context) (purge.Set, error) {
	before, err := s.Database.Purges(ctx)
	if err != nil {
		return nil, err
	}
	return before, s.AddPurges(ctx, s.purge)
}

func TestAPurgeThatOvertakesAnIntakeLeavesNothing(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *storetest.Database) {
		now := time.Now().Truncate(time.Millisecond)
		before, after := now.Add(-time.Second), now.Add(time.Second)
		takeOvertaken := func(device, route string, messages ...store.Raw) {
			s := overtaken{db, purge.Purge{Scope: purge.Scope{Tenant: "1", Device: device}, Before: now, At: now}}
			batch := store.Batch{ID: store.NewBatchID(), Route: route, Broker: "a", Messages: messages}
			storetest.Must(t, command.NewIntake(s, slog.New(slog.DiscardHandler)).Take(t.Context(), &batch, settings()))
		}
		const topic = "1/pump/commands"
		old := published(1, before, topic, "old", "i", "1")
		takeOvertaken("pump", config.CommandsRoute, old, published(2, after, topic, "new"))
		want(t, "the queue", statesOf(t, db, "pump"), "[new:pending]")
		db.PutCommands(read(old))
		take(t, db, config.CommandsRoute, old)
		want(t, "after a try that failed halfway", statesOf(t, db, "pump"), "[new:pending]")
		take(t, db, config.CommandsRoute, published(3, after, topic, "old", "i", "1"), old)
		want(t, "after a later resend", statesOf(t, db, "pump"), "[new:pending old:pending]")

		seenAt := func(at time.Time) store.Raw {
			s := presence.Sighting{Tenant: "1", Name: "valve", At: at.UnixNano(), ConnectedAt: before.UnixNano(), Online: true}
			payload, err := json.Marshal(presence.Report{Run: "a/1", Sightings: []presence.Sighting{s}})
			storetest.Must(t, err)
			return store.Raw{Payload: payload}
		}
		takeOvertaken("valve", config.PresenceRoute, seenAt(before))
		want(t, "devices", len(db.StoredDevices(store.DeviceQuery{})), 0)
		take(t, db, config.PresenceRoute, seenAt(before), seenAt(after))
		want(t, "devices that were seen since", len(db.StoredDevices(store.DeviceQuery{})), 1)
	})
}
