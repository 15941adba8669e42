//go:build long

package mongo_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

func runCommand(t *testing.T, db *mongo.Database, text string) {
	t.Helper()
	var parsed bson.D
	storetest.Must(t, bson.UnmarshalExtJSON([]byte(text), false, &parsed))
	storetest.Must(t, db.RunCommand(t.Context(), parsed).Err())
}

// dumpOf returns what loads the store, as it is now, into another.
func dumpOf(t *testing.T, from *storetest.Database) (parts []string, load func(into *storetest.Database) error) {
	dumps := map[string][]byte{}
	storetest.Must(t, from.Dump(t.Context(), "", func(part string, fill func(io.Writer) (store.Tally, error)) error {
		var dump bytes.Buffer
		_, err := fill(&dump)
		parts, dumps[part] = append(parts, part), dump.Bytes()
		return err
	}))
	return parts, func(into *storetest.Database) error {
		for _, part := range parts {
			if _, err := into.Load(t.Context(), part, bytes.NewReader(dumps[part]), nil); err != nil {
				return err
			}
		}
		return nil
	}
}

// The server's profiler counts the work, which does not depend on the machine's load.
func TestLongDispatchReadsOnlyWhatItIsGiven(t *testing.T) {
	t.Parallel()
	db, ctx := storetest.New(t, "mongo"), t.Context()
	const devices, each = 20, 200
	var list []store.Command
	var ids []store.DeviceID
	var keys []string
	for n := range devices * each {
		c := storetest.Command(fmt.Sprint("d", n%devices), n)
		c.Replaces = c.ID
		if n < devices*each/2 {
			c.Finish(c.ArrivedAt(), store.CommandDelivered, "")
		}
		list, keys = append(list, c), append(keys, c.Key)
		if n < devices {
			ids = append(ids, c.Device)
		}
	}
	db.PutCommands(list...)
	storetest.Must(t, db.MarkSeen(ctx, keys))
	for _, id := range ids {
		db.PutDevices(storetest.Device(id.Tenant, id.Name, "a/1", time.Now()))
	}

	behind, last := testenv.MongoDatabase(t, db.URL), list[len(list)-1]
	lists := func(q store.CommandQuery) func() error {
		return func() error { return db.Commands(ctx, q, func(store.Command) error { return nil }) }
	}
	for name, c := range map[string]struct {
		keys, documents int
		call            func() error
	}{
		"Queues":          {4 * devices, 2 * devices, func() error { return errorOf(db.Queues(ctx, ids)) }},
		"UnseenCommands":  {1, 0, func() error { return errorOf(db.UnseenCommands(ctx, []int{0, 1, 2, 3}, 500)) }},
		"ExpiredCommands": {1, 0, func() error { return errorOf(db.ExpiredCommands(ctx, last.ArrivedAt(), 500)) }},
		"PruneCommands":   {1, 0, func() error { return errorOf(db.PruneCommands(ctx, list[0].FinishedAt, 500)) }},
		"CountPending":    {each/2 + 1, 0, func() error { return errorOf(db.CountPending(ctx, ids[:1])) }},
		"CommandStats":    {devices*each/2 + 1, 0, func() error { return errorOf(db.CommandStats(ctx)) }},
		"OnlineRuns":      {devices + 1, 0, func() error { return errorOf(db.OnlineRuns(ctx)) }},
		"the latest":      {25, 20, lists(store.CommandQuery{Limit: 10})},
		"a device's":      {25, 20, lists(store.CommandQuery{Tenant: "1", Device: "d0", Limit: 10})},
		"an ID":           {2, 1, lists(store.CommandQuery{ID: "7"})},
		"a key":           {2, 1, lists(store.CommandQuery{Replacing: []store.Replacement{{Device: last.Device, Key: last.Replaces}}})},
	} {
		runCommand(t, behind, `{"profile": 2}`)
		storetest.Must(t, c.call())
		runCommand(t, behind, `{"profile": 0}`)
		var calls []struct {
			Keys      int    `bson:"keysExamined"`
			Documents int    `bson:"docsExamined"`
			Plan      string `bson:"planSummary"`
		}
		profile := behind.Collection("system.profile")
		cursor, err := profile.Find(ctx, bson.M{"planSummary": bson.M{"$exists": true}})
		storetest.Must(t, err)
		storetest.Must(t, errors.Join(cursor.All(ctx, &calls), profile.Drop(ctx)))
		for _, call := range calls {
			c.keys, c.documents = c.keys-call.Keys, c.documents-call.Documents
		}
		if len(calls) == 0 || c.keys < 0 || c.documents < 0 {
			t.Errorf("%s reads too much: %+v", name, calls)
		}
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestLongOneOfSeveralRacingSwapsWins(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *storetest.Database) {
		var list []store.Command
		for n := range 300 {
			list = append(list, storetest.Command("pump", n))
		}
		db.PutCommands(list...)
		var racing sync.WaitGroup
		var wins atomic.Int64
		for racer := range 3 {
			own := slices.Clone(list)
			if racer == 1 {
				slices.Reverse(own)
			}
			racing.Go(func() {
				swapped, err := db.SwapCommands(t.Context(), own)
				if err != nil {
					t.Error(err)
				}
				stored := db.StoredCommands(store.CommandQuery{})
				for i := range swapped {
					if swapped[i] && slices.ContainsFunc(stored, func(c store.Command) bool { return c.Revision == own[i].Revision }) {
						wins.Add(1)
					} else if swapped[i] {
						t.Errorf("the store lacks the swap of command %s", own[i].ID)
					}
				}
			})
		}
		racing.Wait()
		if wins.Load() != int64(len(list)) {
			t.Errorf("%d swaps of %d commands have won", wins.Load(), len(list))
		}
	})
}

func TestLongCommandsGetTheirIndexesBackAfterADrop(t *testing.T) {
	t.Parallel()
	db := storetest.New(t, "mongo")
	behind := testenv.MongoDatabase(t, db.URL)
	db.StoredCommands(store.CommandQuery{})
	db.StoredDevices(store.DeviceQuery{})
	if names, err := behind.ListCollectionNames(t.Context(), bson.M{}); err != nil || len(names) > 0 {
		t.Fatalf("reads have made %q: %v", names, err)
	}
	for range 2 {
		testenv.Eventually(t, "the indexes", func() bool {
			storetest.Must(t, errorOf(db.SaveCommandRecord(t.Context(), store.RecordLeases, "", "")))
			commands, _ := behind.Collection(store.CommandsCollection).Indexes().ListSpecifications(t.Context())
			devices, _ := behind.Collection(store.DevicesCollection).Indexes().ListSpecifications(t.Context())
			return len(commands) == 10 && len(devices) == 3
		})
		storetest.Must(t, behind.Drop(t.Context()))
	}
}

func TestLongARestoreIntoALiveStoreKeepsWhatIsNewer(t *testing.T) {
	t.Parallel()
	db, first := storetest.New(t, "mongo"), time.Unix(1790000000, 0).UTC()
	list := db.PutCommands(storetest.Command("pump", 1), storetest.Command("pump", 2), storetest.Command("pump", 3))
	pump := storetest.Device("1", "pump", "a/1", first)
	pump.LastMessage = first
	db.PutDevices(pump)
	storetest.Must(t, errorOf(testenv.MongoDatabase(t, db.URL).Collection(store.CommandsCollection).InsertOne(t.Context(), bson.M{"_id": "foreign", "state": 1, "revision": "r", "receivedNanos": 1})))
	_, load := dumpOf(t, db)

	list[1].Finish(first, store.CommandDelivered, "")
	storetest.Must(t, errorOf(db.SwapCommands(t.Context(), list[1:2])))
	storetest.Must(t, errorOf(db.RemoveCommands(t.Context(), []string{list[0].Key, "foreign"})))
	storetest.Must(t, errorOf(db.RemoveDevices(t.Context(), []store.DeviceID{pump.DeviceID})))
	db.PutDevices(storetest.Device("1", "pump", "b/1", first.Add(time.Hour)))
	storetest.Must(t, load(db))

	if stored := db.StoredCommands(store.CommandQuery{}); len(stored) != 3 ||
		stored[0].State != store.CommandUnknown || stored[1].State != store.CommandDelivered || stored[2].State != store.CommandPending {
		t.Errorf("the commands are %+v", stored)
	}
	if d := db.StoredDevices(store.DeviceQuery{})[0]; d.Broker != "b" || d.FirstSeen != first || d.LastMessage != first {
		t.Errorf("the device is %+v", d)
	}
	if warnings := db.NewWarnings(); len(warnings) != 1 || !strings.Contains(warnings[0], "leaves those out") {
		t.Errorf("the warnings are %q", warnings)
	}
}

func TestLongATenantsCollectionNamedDevicesKeepsItsMessages(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *storetest.Database) {
		db.Switch("7", store.Place{Collection: store.DevicesCollection})
		db.Put(storetest.MessageOf("7", 0))
		_, err := db.SwapDevices(t.Context(), []store.Device{storetest.Device("1", "pump", "a/1", time.Now())})
		if db.Kind() == "sqlite" {
			storetest.Must(t, err)
			db.WantCounts(store.Counts{Messages: 1})
			return
		}
		if !store.IsPermanent(err) || !strings.Contains(err.Error(), "holdfast tenants switch 7") {
			t.Errorf("the error is %v", err)
		}
		if devices := db.StoredDevices(store.DeviceQuery{}); len(devices) > 0 {
			t.Errorf("a message passes for a device: %+v", devices)
		}
		_, load := dumpOf(t, db)
		restored := storetest.New(t, "mongo")
		storetest.Must(t, load(restored))
		restored.WantCounts(store.Counts{Messages: 1})
	})
}

func TestLongAUsersOwnCollectionsAreNotTheStores(t *testing.T) {
	t.Parallel()
	db := storetest.New(t, "mongo")
	for _, name := range []string{store.CommandsCollection, store.DevicesCollection} {
		storetest.Must(t, errorOf(testenv.MongoDatabase(t, db.URL).Collection(name).InsertOne(t.Context(), bson.M{"_id": "theirs", "revision": "B"})))
	}
	if occupied, err := db.Occupied(t.Context()); occupied || err != nil {
		t.Errorf("occupied: %t, %v", occupied, err)
	}
	if parts, _ := dumpOf(t, db); slices.Contains(parts, store.CommandsPart) || slices.Contains(parts, store.DevicesPart) {
		t.Errorf("the parts are %q", parts)
	}
	db.PutCommands(storetest.Command("pump", 1))
	db.PutDevices(storetest.Device("1", "pump", "a/1", time.Now()))
	counts := map[string]uint64{}
	storetest.Must(t, db.Dump(t.Context(), "", func(part string, fill func(io.Writer) (store.Tally, error)) error {
		tally, err := fill(io.Discard)
		counts[part] = tally.Count
		return err
	}))
	if counts[store.CommandsPart] != 1 || counts[store.DevicesPart] != 1 {
		t.Errorf("the dump has %v", counts)
	}
}

func TestLongAUserWithoutRightsToCommandsDoesAllElse(t *testing.T) {
	t.Parallel()
	server := testenv.StartAuthenticatedMongod(t)
	root := storetest.Open(t, server.URL())
	root.PutCommands(storetest.Command("pump", 1))
	behind := testenv.MongoDatabase(t, server.URL())
	var privileges []string
	for _, name := range []string{"inbox", "messages", "failed", "workers", "canaries", "meta", "subscriptions"} {
		privileges = append(privileges, fmt.Sprintf(`{"resource": {"db": %q, "collection": %q}, "actions": ["find", "insert", "update", "remove", "createIndex", "listIndexes"]}`, behind.Name(), name))
	}
	privileges = append(privileges, fmt.Sprintf(`{"resource": {"db": %q, "collection": ""}, "actions": ["listCollections"]}`, behind.Name()))
	runCommand(t, behind, `{"createRole": "named", "roles": [], "privileges": [`+strings.Join(privileges, ",")+`]}`)
	runCommand(t, behind, `{"createUser": "named", "pwd": "secret", "roles": ["named"]}`)
	db := storetest.Open(t, "mongodb://named:secret@"+server.Addr()+"/"+behind.Name())

	if occupied, err := db.Occupied(t.Context()); occupied || err != nil {
		t.Errorf("occupied: %t, %v", occupied, err)
	}
	db.Put(storetest.Message(0))
	parts, load := dumpOf(t, db)
	storetest.Must(t, load(db))
	if slices.Contains(parts, store.CommandsPart) {
		t.Errorf("the parts are %q", parts)
	}
	_, loadWithCommands := dumpOf(t, root)
	for i, err := range []error{
		errorOf(db.CommandStats(t.Context())), errorOf(db.CountDevices(t.Context(), store.DeviceQuery{})),
		errorOf(db.InsertCommands(t.Context(), []store.Command{storetest.Command("pump", 2)})), loadWithCommands(db),
	} {
		if !errors.Is(err, store.ErrCommandsHidden) || !store.IsPermanent(err) {
			t.Errorf("call %d: %v", i, err)
		}
	}
}
