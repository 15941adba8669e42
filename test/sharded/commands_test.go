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
		stop := processor.Command{Tenant: "1", Device: "pump", Key: "motor"}
		err := processor.Send(ctx, stop, stop)
		if err == nil && calls == 1 {
			return errors.New("after the commands")
		}
		return err
	})
	must(t, err)
	stop := storetest.Start(t, p.Run)
	testenv.Eventually(t, "the message's effect", func() bool { return p.Status().TotalHandled == 1 })
	stop()
	stored := db.StoredCommands(store.CommandQuery{})
	if len(stored) != 2 || stored[0].State != store.CommandReplaced {
		t.Fatalf("want a replaced command and a pending one, and have %+v", stored)
	}
	queues, err := db.Queues(t.Context(), []store.DeviceID{stored[1].Device})
	if err != nil || len(queues) != 1 || queues[0].Head.Key != stored[1].Key {
		t.Errorf("the queues are %+v: %v", queues, err)
	}
	stored[0].Revision = "stale"
	if swapped, err := db.SwapCommands(t.Context(), stored); err != nil || swapped[0] || !swapped[1] {
		t.Errorf("swapped: %v, %v", swapped, err)
	}
	if online := db.StoredDevices(store.DeviceQuery{Run: "a/1"}); len(online) != 1 {
		t.Errorf("want one device, and have %+v", online)
	}
}
