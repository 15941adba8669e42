//go:build long

package storetest

import (
	"bytes"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/model/purge"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

func TestLongARestoreLeavesNoCommandToBeSent(t *testing.T) {
	Each(t, func(t *testing.T, old *Database) {
		ctx, sent := t.Context(), Command("pump", 2)
		sent.Attempt = &store.Attempt{Token: "t"}
		dumped := old.PutCommands(finished(Command("pump", 1), store.CommandDelivered), sent, Command("pump", 3), Command("valve", 4), Command("tap", 5))
		old.PutDevices(Device("1", "pump", "a/1", commandEpoch), Device("1", "valve", "a/1", commandEpoch), Device("1", "tap", "a/1", commandEpoch))
		_, err := old.SaveCommandRecord(ctx, store.RecordLeases, "", "leases")
		Must(t, err)
		// The valve's purge is the dump's own, and the tap's is a broker's.
		later := commandEpoch.Add(time.Hour)
		Must(t, old.AddPurges(ctx, purge.Purge{Scope: purge.Scope{Tenant: "1", Device: "valve"}, Before: later, At: later}))
		ofBroker := purge.Purge{Scope: purge.Scope{Tenant: "1", Device: "tap"}, Before: later, At: later}

		kind := map[string]string{"sqlite": "sqlite", "mongodb": "mongo"}[old.Kind()]
		target, began := New(t, kind), time.Now()
		Must(t, old.Dump(ctx, t.TempDir(), func(part string, fill func(io.Writer) (store.Tally, error)) error {
			var dump bytes.Buffer
			tally, err := fill(&dump)
			Must(t, err)
			if part == store.CommandsPart {
				tried, err := old.TryLoad(ctx, t.TempDir(), bytes.NewReader(dump.Bytes()))
				Must(t, err)
				want(t, "the trial", tried, tally)
			}
			_, err = target.Load(ctx, part, &dump, purge.Set{ofBroker.Scope: ofBroker})
			return err
		}))
		occupied, err := target.Occupied(ctx)
		Must(t, err)
		want(t, "whether commands and devices occupy a store", occupied, true)

		restored := target.StoredCommands(store.CommandQuery{})
		want(t, "the commands", commandIDs(restored), "1 2 3")
		want(t, "the history of the delivered one", restored[0].History, dumped[0].History)
		for _, c := range restored[1:] {
			want(t, "one that was pending", []any{c.State, c.Cause, c.Attempt == nil}, []any{store.CommandUnknown, store.RestoredCause, true})
		}
		queues, err := target.Queues(ctx, []store.DeviceID{pump})
		Must(t, err)
		want(t, "the queues", queues, nil)
		want(t, "the devices", deviceNames(target.StoredDevices(store.DeviceQuery{})), "1/pump")

		_, leases, err := target.CommandRecord(ctx, store.RecordLeases)
		Must(t, err)
		want(t, "the leases", leases, "")
		_, text, err := target.CommandRecord(ctx, store.RecordRestored)
		Must(t, err)
		at, err := time.Parse(time.RFC3339Nano, text)
		Must(t, err)
		want(t, "whether the time is that of the restore", !at.Before(began) && !at.After(time.Now()), true)
	})
}

func TestLongListsOfCommandsAndDevicesGoOnPastAPage(t *testing.T) {
	Each(t, func(t *testing.T, db *Database) {
		for first := 0; first < 1200; first += 400 {
			var commands []store.Command
			var devices []store.Device
			for n := first; n < first+400; n++ {
				commands = append(commands, Command("pump", n))
				devices = append(devices, Device("1", fmt.Sprintf("%04d", n), "a/1", commandEpoch))
			}
			db.PutCommands(commands...)
			db.PutDevices(devices...)
		}
		for limit, count := range map[int]int{0: 1200, 1100: 1100} {
			commands, devices := db.StoredCommands(store.CommandQuery{Limit: limit}), db.StoredDevices(store.DeviceQuery{Limit: limit})
			want(t, "the counts", []int{len(commands), len(devices)}, []int{count, count})
			want(t, "the last of each", []string{commands[count-1].ID, devices[count-1].Name}, []string{"1199", fmt.Sprintf("%04d", count-1)})
		}
	})
}
