//go:build long && unix

package processor_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/processor"
)

func TestLongAStandaloneServerIsRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.StartStandaloneMongod(t).URL())
	wantWords(t, processor.Run(t.Context(), r.options, r.add), "standalone", "--replSet", "rs.initiate()")
}

func TestLongPrivileges(t *testing.T) {
	t.Parallel()
	server := testenv.StartAuthenticatedMongod(t)
	r := newRig(t, server.URL())
	admin := r.options.Source.Client().Database("admin")
	r.Put(readings("1", 0, 10)...)
	logIn := func(name, password, roles string) {
		if roles != "" {
			command(t, admin, fmt.Sprintf(`{"createUser": %q, "pwd": %q, "roles": [%s]}`, name, password, roles))
		}
		address, err := url.Parse(server.URL())
		storetest.Must(t, err)
		address.User = url.UserPassword(name, password)
		r.connect(address.String())
	}
	const source, state = `{"role": "read", "db": "holdfast"}`, `{"role": "readWrite", "db": "holdfast_billing"}`

	logIn("noSource", "p", state)
	wantWords(t, processor.Run(t.Context(), r.options, r.add), "lacks a privilege", "the role read on the database holdfast")
	logIn("noState", "p", source)
	wantWords(t, processor.Run(t.Context(), r.options, r.add), "lacks a privilege", "the role readWrite on the database holdfast_billing")
	logIn("noState", "wrong", "")
	wantWords(t, processor.Run(t.Context(), r.options, r.add), "refused the login", "check the user name")
	logIn("reader", "p", source+","+state)
	wantWords(t, processor.Run(t.Context(), r.options, func(ctx context.Context, _ []processor.Message) error {
		_, err := r.options.State.Client().Database("other").Collection("totals").InsertOne(ctx, bson.M{})
		return err
	}), "the handler's MongoDB user lacks a privilege", "readWrite")

	// A user that may only read works, takes requests, and says how to become known.
	_, stop := r.start(r.add)
	r.wantTotal(10)
	testenv.Eventually(t, "the warning", func() bool { return r.log.Count("insert and update on the collection holdfast:processors") > 0 })
	_, err := r.AddGroupRequest(t.Context(), store.GroupID{Name: "billing", State: "holdfast_billing"}, store.GroupRequest{Kind: store.RequestReset, Forget: true})
	storetest.Must(t, err)
	r.wantTotal(20)
	if groups := r.Groups(); len(groups) > 0 {
		t.Errorf("the groups are %+v", groups)
	}
	command(t, admin, `{"createRole": "report", "roles": [], "privileges": [{"resource": {"db": "holdfast", "collection": "holdfast:processors"}, "actions": ["insert", "update"]}]}`)
	command(t, admin, `{"grantRolesToUser": "reader", "roles": ["report"]}`)
	testenv.Eventually(t, "the report", func() bool { return len(r.Groups()) == 1 })
	stop()

	// A tenant's database needs a right of its own, and only for a group that selects the tenant.
	r.Switch("2", store.Place{Database: "globex", Collection: "messages"})
	wantWords(t, processor.Run(t.Context(), r.options, r.add), "the role read on the database globex")
	r.options.Group, r.options.Tenants = "first", []string{"1"}
	r.start(r.add)
	r.wantTotal(30)
}

func TestLongInstancesThatWriteOneDocumentAllGetThrough(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.MongoURL(t))
	var instances []*processor.Processor
	for range 3 {
		p, _ := r.start(r.add)
		instances = append(instances, p)
	}
	stored := 0
	testenv.Eventually(t, "each instance to have handled 1,000", func() bool {
		r.Put(readings("1", stored, stored+200)...)
		stored += 200
		return !slices.ContainsFunc(instances, func(p *processor.Processor) bool { return p.Status().TotalHandled < 1000 })
	})
	r.wantTotal(stored)
	for _, p := range instances {
		if s := p.Status(); s.TotalFailures != 0 {
			t.Errorf("a conflict has counted as a failure: %+v", s)
		}
	}
}

func TestLongAMessageThatAbortsTheTransactionIsSetAsideAndItsRetryTakesEffectOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.MongoURL(t))
	invoices := r.options.State.Collection("invoices")
	_, err := invoices.InsertMany(t.Context(), []bson.M{{"_id": storetest.ID(3)}, {"_id": storetest.ID(4)}})
	storetest.Must(t, err)
	r.Put(readings("1", 0, 10)...)
	handler := func(ctx context.Context, batch []processor.Message) error {
		if err := r.add(ctx, batch); err != nil {
			return err
		}
		for _, m := range batch {
			_, err := invoices.InsertOne(ctx, bson.M{"_id": m.ID})
			if err != nil && m.ID != storetest.ID(4) { // a handler may well ignore a duplicate
				return err
			}
		}
		return nil
	}
	r.start(handler)
	r.start(handler)
	testenv.Eventually(t, "two messages set aside", func() bool { return len(r.setAside()) == 2 })
	r.wantTotal(8)
	for _, note := range r.setAside() {
		wantWords(t, errors.New(note.Error), map[string]string{storetest.ID(3): "duplicate key", storetest.ID(4): "return its error"}[note.ID])
	}

	_, err = invoices.DeleteMany(t.Context(), bson.M{})
	storetest.Must(t, err)
	for range 2 {
		_, err = r.AddGroupRequest(t.Context(), store.GroupID{Name: "billing", State: r.options.State.Name()}, store.GroupRequest{Kind: store.RequestRetry})
		storetest.Must(t, err)
	}
	testenv.Eventually(t, "nothing set aside", func() bool { return len(r.setAside()) == 0 })
	r.wantTotal(10)
}

func TestLongAnOutageOfTheDatabaseCountsAgainstNoMessage(t *testing.T) {
	t.Parallel()
	server := testenv.StartMongod(t)
	r := newRig(t, server.URL())
	r.Put(readings("1", 0, 100)...)
	r.options.Timeout = time.Second
	inHandler, killed := make(chan struct{}), make(chan struct{})
	var once sync.Once
	p, _ := r.start(func(ctx context.Context, batch []processor.Message) error {
		once.Do(func() {
			close(inHandler)
			<-killed
		})
		return r.add(ctx, batch)
	})
	<-inHandler
	server.Kill()
	close(killed)
	testenv.Eventually(t, "the outage to show", func() bool { return p.Status().Err != nil && p.Status().Partitions == 0 })
	server.Start()
	r.wantTotal(100)
	if s := p.Status(); s.TotalFailures+s.TotalSetAside != 0 {
		t.Errorf("the status is %+v", s)
	}
}

func TestLongAMessageThatTimesOutInsideMongoDBIsSetAside(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.MongoURL(t))
	r.Put(readings("1", 0, 10)...)
	r.options.Timeout = time.Second
	r.start(func(ctx context.Context, batch []processor.Message) error {
		if err := r.add(ctx, batch); err != nil || !slices.ContainsFunc(batch, func(m processor.Message) bool { return m.Offset == 3 }) {
			return err
		}
		_, err := r.options.State.Collection("totals").Find(ctx, bson.M{"$where": "sleep(1200) || true"})
		return err
	})
	testenv.Eventually(t, "a message set aside", func() bool { return len(r.setAside()) == 1 })
	r.wantTotal(9)
}

func TestLongWithNoTransactionAnOutageOfAnotherClusterSetsNothingAside(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.MongoURL(t))
	r.Put(readings("1", 0, 1)...)
	r.options.NoTransaction = true
	away := testenv.MongoDatabase(t, fmt.Sprintf("mongodb://127.0.0.1:%d/results?serverSelectionTimeoutMS=10", testenv.FreePort(t)))
	p, _ := r.start(func(ctx context.Context, _ []processor.Message) error {
		_, err := away.Collection("totals").InsertOne(ctx, bson.M{})
		return fmt.Errorf("store the result: %w", err)
	})
	testenv.Eventually(t, "the outage to show", func() bool { return p.Status().Partitions > 0 && p.Status().Err != nil || p.Status().TotalFailures > 0 })
	if s := p.Status(); s.TotalFailures != 0 {
		t.Errorf("the status is %+v", s)
	}
}

func TestLongATenantsOwnDatabaseIsReadAfterTheRecordOfPlacesWasLost(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.MongoURL(t))
	own := store.Place{Database: r.options.Source.Name() + "_two", Collection: "messages"}
	r.Switch("2", own)
	r.Alert().Put(readings("2", 0, 10)...)
	_, stop := r.start(r.add)
	r.wantTotal(10)
	stop()
	r.Alert().Put(readings("2", 10, 20)...)
	_, err := r.options.Source.Client().Database(own.Database).Collection(own.Collection).UpdateMany(t.Context(), bson.M{}, bson.M{"$set": bson.M{"storedAt": time.Now().Add(-time.Hour)}})
	storetest.Must(t, err)
	storetest.Must(t, r.options.Source.Drop(t.Context()))

	r.Database = storetest.Open(t, r.URL)
	r.start(r.add)
	for n := 100; n < 102; n++ {
		r.Put(readings("1", n, n+1)...)
		r.wantTotal(n - 89)
	}
	r.Switch("2", own)
	r.wantTotal(22)
}

// outrunOplog writes until the oplog no longer reaches back to now.
func (r *rig) outrunOplog() {
	r.t.Helper()
	client, now := r.options.Source.Client(), uint32(time.Now().Unix())
	testenv.Eventually(r.t, "the oplog to move on", func() bool {
		_, err := client.Database("filler").Collection("filler").ReplaceOne(r.t.Context(), bson.M{"_id": 1},
			bson.M{"text": bytes.Repeat([]byte(time.Now().String()), 10_000)}, options.Replace().SetUpsert(true))
		storetest.Must(r.t, err)
		var oldest struct{ TS bson.Timestamp }
		_ = client.Database("local").Collection("oplog.rs").FindOne(r.t.Context(), bson.M{}).Decode(&oldest) // it may just be cut
		return oldest.TS.T > now
	})
}

func startSmallOplog(t *testing.T) string {
	return testenv.StartMongod(t, "--oplogSize", "1", "--syncdelay", "1", "--setParameter", "minSnapshotHistoryWindowInSeconds=1").URL()
}

func TestLongAGroupCatchesUpAfterTheOplogHasMovedOn(t *testing.T) {
	t.Parallel()
	r := newRig(t, startSmallOplog(t))
	r.Put(readings("1", 0, 100)...)
	_, stop := r.start(r.add)
	r.wantTotal(100)
	testenv.Eventually(t, "the scan to end", func() bool {
		return len(r.Groups()) == 1 && r.Groups()[0].WaitingSince.IsZero() && !r.Groups()[0].ReadThrough.IsZero()
	})
	stop()

	// A worker whose clock is slow stores these.
	r.Put(readings("1", 100, 200)...)
	_, err := r.options.Source.Collection("messages").UpdateMany(t.Context(), bson.M{}, bson.M{"$set": bson.M{"storedAt": time.Now().Add(-3 * time.Minute)}})
	storetest.Must(t, err)
	r.outrunOplog()
	_, stop = r.start(r.add)
	r.wantTotal(200)
	r.Put(readings("1", 200, 210)...)
	r.wantTotal(210)
	stop()
	if r.log.Count("catches up by the time of storing") == 0 {
		t.Error("the group did not have to catch up")
	}

	// A restore brings back old messages that the group has never seen, and the oplog passes those too.
	lost := storetest.Open(t, testenv.MongoURL(t))
	lost.Put(readings("1", 300, 350)...)
	lost.Tamper("", bson.D{{Key: "update", Value: "messages"}, {Key: "updates", Value: bson.A{
		bson.M{"q": bson.M{}, "u": bson.M{"$set": bson.M{"storedAt": time.Now().Add(-time.Hour)}}, "multi": true},
	}}})
	storetest.Must(t, lost.Dump(t.Context(), "", func(part string, fill func(io.Writer) (store.Tally, error)) error {
		var dump bytes.Buffer
		_, err := fill(&dump)
		if err == nil {
			_, err = r.Load(t.Context(), part, &dump, nil)
		}
		return err
	}))
	r.outrunOplog()
	r.start(r.add)
	r.wantTotal(260)
}

func TestLongAGroupFindsTheMessagesOfACollectionThatReplacesAPlace(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.MongoURL(t))
	name := r.options.Source.Name()
	replace := func(messages []store.Message) {
		other := storetest.Open(t, testenv.MongoURL(t))
		other.Put(messages...)
		from := testenv.MongoDatabase(t, other.URL).Name()
		command(t, r.options.Source.Client().Database("admin"), fmt.Sprintf(`{"renameCollection": "%s.messages", "to": "%s.messages", "dropTarget": true}`, from, name))
	}
	r.Put(readings("1", 0, 10)...)
	r.start(r.add)
	r.wantTotal(10)
	r.Put(readings("1", 10, 11)...)
	r.wantTotal(11)
	replace(readings("1", 0, 20))
	r.wantTotal(20)

	// With two places, one stream has the whole database.
	r.Switch("2", store.Place{Collection: "second"})
	r.Alert().Put(readings("2", 100, 101)...)
	r.wantTotal(21)
	replace(readings("1", 0, 30))
	r.wantTotal(31)
}

func TestLongAGroupMissesNothingOnAReplicaSetThatIsMadeFromASnapshot(t *testing.T) {
	t.Parallel()
	server := testenv.StartMongod(t)
	r := newRig(t, server.URL())
	_, stop := r.start(r.add)
	r.Put(readings("1", 0, 10)...)
	r.wantTotal(10)
	r.Put(readings("1", 10, 20)...)
	r.wantTotal(20)
	stop()
	r.Put(readings("1", 20, 30)...)
	server.RestartAsNewReplicaSet()
	r.connect(server.URL())
	r.start(r.add)
	r.wantTotal(30)
}

func TestLongAGroupThatIsBehindKeepsTheOrderAcrossASwitchOfDatabases(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.MongoURL(t))
	var last atomic.Int64
	inOrder := func(ctx context.Context, batch []processor.Message) error {
		for _, m := range batch {
			if before := last.Swap(int64(m.Offset)); before > int64(m.Offset) {
				t.Errorf("message %d comes after %d", m.Offset, before)
			}
		}
		return r.add(ctx, batch)
	}
	put := func(first, end int) {
		messages := readings("2", first, end)
		for i := range messages {
			messages[i].Client = "pump"
		}
		r.Alert().Put(messages...)
	}
	put(0, 1)
	_, stop := r.start(inOrder)
	r.wantTotal(1)
	put(1, 2)
	r.wantTotal(2)
	stop()

	put(2, 12_000)
	r.Switch("2", store.Place{Database: r.options.Source.Name() + "_two", Collection: "messages"})
	time.Sleep(7 * time.Second) // less than the pause of a real switch
	put(12_000, 12_010)
	_, stop = r.start(inOrder)
	r.wantTotal(12_010)
	stop()

	// A new group scans both places.
	last.Store(0)
	r.options.Group = "new"
	r.start(inOrder)
	r.wantTotal(2 * 12_010)
}

func TestLongAGroupWorksOnShards(t *testing.T) {
	t.Parallel()
	cluster := testenv.StartCluster(t, 1)
	r := newRig(t, cluster.URL("holdfast"))
	r.Put(readings("1", 0, 1000)...)
	totals := r.options.State.Collection("totals")
	command(t, r.options.Source.Client().Database("admin"), `{"shardCollection": "holdfast_billing.each", "key": {"_id": "hashed"}}`)
	storetest.Must(t, r.options.State.CreateCollection(t.Context(), totals.Name()))
	acrossShards := func(ctx context.Context, batch []processor.Message) error {
		var rows []bson.M
		for _, m := range batch {
			rows = append(rows, bson.M{"_id": m.Key})
		}
		if _, err := r.options.State.Collection("each").InsertMany(ctx, rows); err != nil {
			return err
		}
		return r.add(ctx, batch)
	}
	first, _ := r.start(acrossShards)
	second, _ := r.start(acrossShards)
	r.wantTotal(1000)

	for i, shard := range cluster.Shards {
		r.Put(readings("1", 1000+500*i, 1500+500*i)...)
		storetest.Must(t, testenv.MoveChunk(t.Context(), r.options.Source.Collection("messages"), 0, shard.Name))
	}
	r.Switch("2", store.Place{Collection: "second"})
	r.Alert().Put(readings("2", 2000, 2100)...)
	r.wantTotal(2100)

	// The handler waits in vain for a shard that the group's own state is not on.
	r.options.Group, r.options.Timeout = "waiting", time.Second
	var home struct{ Primary string }
	storetest.Must(t, totals.Database().Client().Database("config").Collection("databases").FindOne(t.Context(), bson.M{"_id": r.options.State.Name()}).Decode(&home))
	other := cluster.Shards[slices.IndexFunc(cluster.Shards[:], func(s testenv.Shard) bool { return s.Name != home.Primary })].Members[0]
	var once sync.Once
	waiting, stop := r.start(func(ctx context.Context, _ []processor.Message) error {
		once.Do(func() { other.Signal(syscall.SIGSTOP) })
		_, err := r.options.State.Collection("each").CountDocuments(ctx, bson.M{})
		return err
	})
	testenv.Eventually(t, "the outage to show", func() bool {
		return r.log.Count("a part of the database does not answer") > 0 || waiting.Status().TotalFailures > 0
	})
	other.Signal(syscall.SIGCONT)
	stop()
	if failures := waiting.Status().TotalFailures + first.Status().TotalFailures + second.Status().TotalFailures; failures != 0 {
		t.Errorf("%d failures", failures)
	}
}
