package storetest

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/model/handover"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

var (
	pump  = store.DeviceID{Tenant: "1", Name: "pump"}
	valve = store.DeviceID{Tenant: "1", Name: "valve"}
)

func allPartitions() (all []int) {
	for p := range handover.Partitions {
		all = append(all, p)
	}
	return all
}

func commandIDs(list []store.Command) string {
	var ids []string
	for i := range list {
		ids = append(ids, list[i].ID)
	}
	return strings.Join(ids, " ")
}

func finished(c store.Command, state store.CommandState) store.Command {
	c.Finish(c.ArrivedAt().Add(time.Minute), state, "a cause")
	return c
}

func keyed(c store.Command, key string) store.Command {
	c.Replaces = key
	return c
}

func swap(t *testing.T, db *Database, list ...store.Command) []bool {
	t.Helper()
	swapped, err := db.SwapCommands(t.Context(), list)
	Must(t, err)
	return swapped
}

// The parts share one store, since making its indexes takes longer than all else here.
func TestCommandsAndDevicesKeepTheirContract(t *testing.T) {
	Each(t, func(t *testing.T, db *Database) {
		for _, part := range []struct {
			name string
			test func(*testing.T, *Database)
		}{
			{"an unused store is empty", unusedStoreIsEmpty},
			{"a record is swapped", recordIsSwapped},
			{"a command keeps every field", commandKeepsEveryField},
			{"a key is taken once", keyIsTakenOnce},
			{"a stale swap changes nothing", staleSwapChangesNothing},
			{"commands are selected", commandsAreSelected},
			{"a queue has its head", queueHasItsHead},
			{"a command is unseen until marked", commandIsUnseenUntilMarked},
			{"commands expire and are pruned", commandsExpireAndArePruned},
			{"a device keeps every field", deviceKeepsEveryField},
			{"a stale device changes nothing", staleDeviceChangesNothing},
			{"devices are selected", devicesAreSelected},
		} {
			t.Run(part.name, func(t *testing.T) { part.test(t, &Database{db.Store, db.URL, t}) })
			removeCommandsAndDevices(t, db)
		}
	})
}

func removeCommandsAndDevices(t *testing.T, db *Database) {
	var keys []string
	for _, c := range db.StoredCommands(store.CommandQuery{}) {
		keys = append(keys, c.Key)
	}
	removed, err := db.RemoveCommands(t.Context(), append(keys, "absent"))
	Must(t, err)
	want(t, "removed commands", removed, len(keys))
	var ids []store.DeviceID
	for _, d := range db.StoredDevices(store.DeviceQuery{}) {
		ids = append(ids, d.DeviceID)
	}
	removed, err = db.RemoveDevices(t.Context(), append(ids, store.DeviceID{Tenant: "1", Name: "absent"}))
	Must(t, err)
	want(t, "removed devices", removed, len(ids))
}

func unusedStoreIsEmpty(t *testing.T, db *Database) {
	ctx := t.Context()
	queues, queuesErr := db.Queues(ctx, []store.DeviceID{pump})
	unseen, unseenErr := db.UnseenCommands(ctx, allPartitions(), 1)
	expired, expiredErr := db.ExpiredCommands(ctx, time.Now(), 1)
	pruned, pruneErr := db.PruneCommands(ctx, time.Now(), 1)
	stats, statsErr := db.CommandStats(ctx)
	pending, pendingErr := db.CountPending(ctx, []store.DeviceID{pump})
	revision, text, recordErr := db.CommandRecord(ctx, store.RecordSettings)
	devices, devicesErr := db.CountDevices(ctx, store.DeviceQuery{})
	runs, runsErr := db.OnlineRuns(ctx)
	Must(t, errors.Join(queuesErr, unseenErr, expiredErr, pruneErr, statsErr, pendingErr, recordErr, devicesErr, runsErr, db.MarkSeen(ctx, []string{"absent"})))
	want(t, "all that it has", len(queues)+len(unseen)+len(expired)+pruned+len(pending)+len(revision+text)+int(devices)+len(runs), 0)
	want(t, "its stats", stats, store.CommandStats{})
	want(t, "its latest commands", db.StoredCommands(store.CommandQuery{Limit: 1}), nil)

	before := time.Now()
	now, err := db.Now(ctx)
	Must(t, err)
	want(t, "that its time is this machine's", !now.Before(before) && !now.After(time.Now()), true)
}

func recordIsSwapped(t *testing.T, db *Database) {
	save := func(old, text string) bool {
		saved, err := db.SaveCommandRecord(t.Context(), store.RecordLeases, old, text)
		Must(t, err)
		return saved
	}
	want(t, "a swap of none", save("made up", "no"), false)
	want(t, "the first", save("", "$one"), true)
	want(t, "another first", save("", "no"), false)
	first, text, err := db.CommandRecord(t.Context(), store.RecordLeases)
	Must(t, err)
	want(t, "the text", text, "$one")
	want(t, "the second", save(first, "$one"), true)
	want(t, "another second", save(first, "no"), false)
}

func commandKeepsEveryField(t *testing.T, db *Database) {
	c := Command("$pump.é", 1)
	c.Raw = store.Raw{
		Topic: "1/$pump.é/commands", Payload: []byte{0, 255}, ContentType: "x/y", Properties: []store.Property{{Name: "a", Value: "1"}, {Name: "a"}},
		ResponseTopic: "answers", CorrelationData: []byte{0}, PayloadFormat: 1, OriginalSize: 9,
	}
	c.QoS, c.Retain, c.Replaces, c.Once, c.Via, c.Sender, c.TellsExpiry = 2, true, "$key", true, store.ViaMQTT, "app", true
	c.Source = store.Source{Broker: "a", Log: "0123456789abcdef", Offset: 7}
	c.Arrived++
	list := db.PutCommands(c)
	want(t, "as inserted", db.StoredCommands(store.CommandQuery{}), list)

	list[0].Attempt = &store.Attempt{Token: "t", Run: "a/1", Connection: math.MaxUint64, NotAfter: 5}
	list[0].Unanswered, list[0].Cause = 2, "$held"
	list[0].End(commandEpoch, store.CommandCancelled, "$asked")
	want(t, "swapped", swap(t, db, list...), []bool{true})
	want(t, "on its way", db.StoredCommands(store.CommandQuery{}), list)

	list[0].Unanswered = 0
	list[0].Finish(commandEpoch, store.CommandDelivered, "")
	want(t, "swapped", swap(t, db, list...), []bool{true})
	want(t, "finished", db.StoredCommands(store.CommandQuery{}), list)
}

func keyIsTakenOnce(t *testing.T, db *Database) {
	db.PutCommands(Command("pump", 1))
	list := []store.Command{Command("valve", 1), Command("pump", 2), Command("valve", 2), Command("pump", 3)}
	list[3].Payload = nil
	taken, err := db.InsertCommands(t.Context(), list)
	Must(t, err)
	want(t, "taken", taken, []bool{true, false, true, false})
	want(t, "the revisions of those that were left out", list[0].Revision+list[2].Revision, "")
	want(t, "the pump's", commandIDs(db.StoredCommands(store.CommandQuery{Tenant: "1", Device: "pump"})), "1 2 3")
}

func staleSwapChangesNothing(t *testing.T, db *Database) {
	list := db.PutCommands(Command("pump", 1), Command("pump", 2))
	want(t, "the first swap", swap(t, db, finished(list[0], store.CommandDelivered)), []bool{true})
	again := []store.Command{
		finished(list[0], store.CommandCancelled), finished(list[1], store.CommandExpired), finished(list[1], store.CommandLate), Command("pump", 3),
	}
	want(t, "the second", swap(t, db, again...), []bool{false, true, false, false})
	want(t, "the stale one's revision", again[0].Revision, list[0].Revision)
	stored := db.StoredCommands(store.CommandQuery{})
	want(t, "the first's state", stored[0].State, store.CommandDelivered)
	want(t, "the rest", stored[1:], again[1:2])
}

func commandsAreSelected(t *testing.T, db *Database) {
	other, twin := Command("pump", 6), Command("valve", 7)
	other.Device.Tenant = "2"
	twin.Arrived = other.Arrived
	list := db.PutCommands(twin, other, keyed(Command("pump", 5), "b"), keyed(Command("valve", 4), "b"), keyed(Command("pump", 3), "a"),
		finished(keyed(Command("pump", 2), "a"), store.CommandReplaced), Command("valve", 1))
	for ids, query := range map[string]store.CommandQuery{
		"1 2 3 4 5 6 7": {Limit: 8, Since: time.Unix(-1e11, 0), Until: time.Unix(1e11, 0)},
		"7":             {Limit: 1},
		"5 6 7":         {Limit: 3},
		"6":             {Tenant: "2"},
		"2 3 5":         {Tenant: "1", Device: "pump"},
		"3 5":           {Tenant: "1", Device: "pump", State: store.CommandPending},
		"1 3 4 5 6 7":   {State: store.CommandPending, Limit: 6},
		"2":             {State: store.CommandReplaced},
		"4":             {ID: "4"},
		"1 7":           {Keys: []string{list[0].Key, list[6].Key, "absent"}},
		"6 7":           {Keys: []string{list[0].Key, list[1].Key, list[6].Key}, Limit: 2},
		"3 4":           {Replacing: []store.Replacement{{Device: pump, Key: "a"}, {Device: valve, Key: "b"}}},
		"2 3":           {Since: list[5].ArrivedAt(), Until: list[3].ArrivedAt()},
		"":              {ID: "4", Tenant: "2"},
	} {
		want(t, "the selection", commandIDs(db.StoredCommands(query)), ids)
	}
	stop := errors.New("stop")
	want(t, "the visitor's error", db.Commands(t.Context(), store.CommandQuery{}, func(store.Command) error { return stop }), stop)

	pending, err := db.CountPending(t.Context(), []store.DeviceID{pump, valve, pump, {Tenant: "3", Name: "pump"}})
	Must(t, err)
	want(t, "the pending", pending, map[store.DeviceID]int{pump: 2, valve: 3})
	stats, err := db.CommandStats(t.Context())
	Must(t, err)
	want(t, "the stats", stats, store.CommandStats{Pending: 6, OldestPending: list[6].ArrivedAt()})
}

func queueHasItsHead(t *testing.T, db *Database) {
	twin := Command("pump", 4)
	twin.Arrived = Command("pump", 3).Arrived
	list := db.PutCommands(twin, Command("pump", 3), finished(Command("pump", 1), store.CommandDelivered), finished(Command("pump", 5), store.CommandCancelled),
		finished(Command("valve", 6), store.CommandDelivered))
	wantQueue := func(what string, head store.Command, overtaken bool) {
		t.Helper()
		queues, err := db.Queues(t.Context(), []store.DeviceID{valve, pump, pump})
		Must(t, err)
		want(t, what, queues, []store.CommandQueue{{Head: head, Overtaken: overtaken}})
	}
	wantQueue("at first", list[1], false)
	list[1].Attempt = &store.Attempt{Token: "t"}
	swap(t, db, list[1:2]...)
	wantQueue("with the head on its way", list[1], false)
	list[0].Attempt = &store.Attempt{Token: "t"}
	swap(t, db, list[:1]...)
	wantQueue("with a newer one on its way", list[1], true)
	list[0].Attempt = nil
	swap(t, db, list[:1]...)
	wantQueue("once that has come back unsent", list[1], false)
	db.PutCommands(finished(Command("pump", 8), store.CommandUnknown))
	wantQueue("behind one that a broker has only replayed", list[1], false)
	unanswered := finished(Command("pump", 7), store.CommandUnknown)
	unanswered.Unanswered = 1
	db.PutCommands(unanswered)
	wantQueue("behind one that may have been run", list[1], true)
}

func commandIsUnseenUntilMarked(t *testing.T, db *Database) {
	list := db.PutCommands(Command("pump", 1), Command("pump", 2), Command("valve", 3), finished(Command("pump", 4), store.CommandRejected))
	unseen := func(partitions []int, limit int) []store.CommandRef {
		refs, err := db.UnseenCommands(t.Context(), partitions, limit)
		Must(t, err)
		return refs
	}
	want(t, "all", len(unseen(allPartitions(), 9)), 3)
	want(t, "the limit", len(unseen(allPartitions(), 2)), 2)
	others := slices.DeleteFunc(allPartitions(), func(p int) bool { return p == pump.Partition() })
	valves := []store.CommandRef{{Key: list[2].Key, Device: valve, Arrived: list[2].Arrived}}
	want(t, "those of other partitions", unseen(others, 9), valves)
	Must(t, db.MarkSeen(t.Context(), []string{list[0].Key}))
	swap(t, db, list[1])
	want(t, "the rest", unseen(allPartitions(), 9), valves)
	want(t, "a swap of the marked one", swap(t, db, list[0]), []bool{true})
}

func commandsExpireAndArePruned(t *testing.T, db *Database) {
	ending := Command("pump", 1)
	ending.Ending = &store.Ending{State: store.CommandExpired}
	list := db.PutCommands(ending, Command("pump", 2), Command("pump", 3), Command("pump", 4),
		finished(Command("pump", 0), store.CommandLate), finished(Command("pump", 5), store.CommandLate), finished(Command("pump", 6), store.CommandLate))
	for limit, ids := range map[int]string{1: "2", 9: "2 3"} {
		expired, err := db.ExpiredCommands(t.Context(), list[3].ExpiresAt, limit)
		Must(t, err)
		want(t, "the expired", commandIDs(expired), ids)
	}
	for _, count := range []int{1, 1, 0} {
		deleted, err := db.PruneCommands(t.Context(), list[6].FinishedAt, 1)
		Must(t, err)
		want(t, "the pruned", deleted, count)
	}
	want(t, "the rest", commandIDs(db.StoredCommands(store.CommandQuery{})), "1 2 3 4 6")
}
