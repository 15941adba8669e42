//go:build long && unix

package sharded

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/processor"
)

// The group's state and the commands are on different shards, so the transaction spans both.
func (c cluster) keepsCommands(t *testing.T) {
	source := testenv.MongoDatabase(t, c.URL("commanded"))
	state := source.Client().Database("commanding")
	var list struct {
		Shards []struct {
			ID string `bson:"_id"`
		}
	}
	must(t, source.Client().Database("admin").RunCommand(t.Context(), map[string]int{"listShards": 1}).Decode(&list))
	admin(t, c.Router.Addr(), `{"enableSharding": "commanded", "primaryShard": "`+list.Shards[0].ID+`"}`)
	admin(t, c.Router.Addr(), `{"enableSharding": "commanding", "primaryShard": "`+list.Shards[1].ID+`"}`)
	db := storetest.Open(t, c.URL("commanded"))
	db.TurnCommandsOn(10)
	db.PutDevices(storetest.Device("1", "pump", "a/1", time.Now()))
	db.Put(storetest.MessageOf("1", 0))

	calls := 0
	p, err := processor.New(processor.Options{Group: "rules", Source: source, State: state}, func(ctx context.Context, _ []processor.Message) error {
		calls++
		err := processor.Send(ctx, processor.Command{Tenant: "1", Device: "pump"})
		if err == nil && calls == 1 {
			return errors.New("after the command")
		}
		return err
	})
	must(t, err)
	stop := storetest.Start(t, p.Run)
	testenv.Eventually(t, "the message's effect", func() bool { return p.Status().TotalHandled == 1 })
	stop()
	if stored := db.StoredCommands(store.CommandQuery{}); len(stored) != 1 {
		t.Errorf("want one command, and have %+v", stored)
	}
	if online := db.StoredDevices(store.DeviceQuery{Run: "a/1"}); len(online) != 1 {
		t.Errorf("want one device, and have %+v", online)
	}
}
