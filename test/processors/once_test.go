//go:build long && unix

package processors

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/holdfast-mqtt/holdfast/client"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/test/history"
	"github.com/holdfast-mqtt/holdfast/test/instance"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

func TestMain(m *testing.M) {
	instance.RunIfAsked()
	site.Main(m)
}

const messages, devices = 100_000, 40

type billing struct {
	*site.Site
	t         *testing.T
	store     *storetest.Database
	traffic   *history.Traffic
	settings  instance.Settings
	instances [3]instance.Instance
}

func TestLongEveryTotalIsExactThroughKillsAFreezeAnElectionAndARestore(t *testing.T) {
	url, members := testenv.StartReplicaSet(t)
	for _, member := range members {
		// Unless the other instances abort it, a dead one's transaction now holds them up for good.
		admin := testenv.MongoDatabase(t, "mongodb://"+member.Addr()+"/admin?directConnection=true")
		storetest.Must(t, admin.RunCommand(t.Context(), bson.D{{Key: "setParameter", Value: 1}, {Key: "transactionLifetimeLimitSeconds", Value: 3600}}).Err())
	}
	b := &billing{Site: site.NewOn(t, url, ""), t: t, store: storetest.Open(t, url), settings: instance.Settings{URL: url, Group: "billing", Adds: true}}
	brokers := b.Start(site.Broker, "a", "b")
	workers := b.StartWorkers("1")
	var fleet []client.Options
	for i := range devices {
		id := pki.Identity{Tenant: "1", Name: fmt.Sprint("meter-", i), Role: "device"}
		fleet = append(fleet, client.Options{Brokers: []string{brokers[i%2].URL, brokers[1-i%2].URL}, TLS: b.Certificate(id)})
	}
	b.traffic = history.NewTraffic(t, 1, fleet...)
	for i := range b.instances {
		b.instances[i] = instance.Start(t, b.settings)
	}
	archive := filepath.Join(t.TempDir(), "backup")
	random := rand.New(rand.NewPCG(15, 15))

	for round := range 5 {
		b.awaitShares()
		b.traffic.Publish(t.Context(), 10_000, 0)
		// One dies with its transaction open, and the others wherever they are.
		inTransaction := round % len(b.instances)
		b.signalInTransaction(inTransaction, syscall.SIGKILL)
		for i, victim := range b.instances {
			time.Sleep(time.Duration(random.IntN(200)) * time.Millisecond)
			if i != inTransaction && !victim.Running() {
				t.Fatalf("an instance has ended by itself:\n%s", victim.Output())
			}
			victim.End(os.Kill)
			b.instances[i] = instance.Start(t, b.settings)
		}
		if round == 2 {
			b.Run("backup", archive, "--no-keys")
		}
	}

	b.awaitShares()
	b.freezeAndWake(0)

	b.traffic.Publish(t.Context(), 15_000, 0)
	members[0].Kill()
	b.traffic.Publish(t.Context(), messages-1000-b.traffic.History.Len(), 0)
	b.wantExactTotals()

	// The backup brings the first messages back as they were, and the journals the others with new times.
	for _, worker := range workers {
		worker.Stop()
	}
	storetest.Must(t, b.Database.Drop(t.Context()))
	b.traffic.Publish(t.Context(), 1000, 0)
	b.Run("restore", archive, "--only", "store,replay")
	for _, worker := range workers {
		worker.Start()
	}
	b.wantExactTotals()
	if sent := b.traffic.History.Len(); sent != messages {
		t.Errorf("%d messages were sent", sent)
	}
	for _, survivor := range b.instances {
		survivor.Stop()
	}
}

func (b *billing) report() (report store.GroupStatus) {
	if groups, _ := b.store.GroupReports(b.t.Context()); len(groups) == 1 { // none during an election
		report = groups[0]
	}
	return report
}

// awaitShares waits until the instances that run, and no others, have the partitions.
func (b *billing) awaitShares() {
	b.t.Helper()
	host, _ := os.Hostname()
	testenv.Eventually(b.t, "the instances to share the work", func() bool {
		shares := map[string]int{}
		for _, running := range b.report().Running() {
			shares[running.Name] = running.Partitions
		}
		for _, own := range b.instances {
			if shares[fmt.Sprint(host, ":", own.PID())] < 21 {
				return false
			}
		}
		return true
	})
}

// signalInTransaction sends a few messages more if the instance has none left.
func (b *billing) signalInTransaction(index int, signal syscall.Signal) {
	b.t.Helper()
	victim := b.instances[index]
	victim.SignalInTransaction(b.t, signal)
	testenv.Eventually(b.t, "a transaction of the instance", func() bool {
		b.traffic.Publish(b.t.Context(), 8, 0)
		return victim.HasSignalled()
	})
}

// freezeAndWake has the others do the frozen instance's batch, which it then tries to commit.
func (b *billing) freezeAndWake(index int) {
	b.t.Helper()
	b.traffic.Publish(b.t.Context(), 10_000, 0)
	b.signalInTransaction(index, syscall.SIGSTOP)
	b.wantExactTotals()
	if running := b.report().Running(); len(running) != 2 {
		b.t.Fatalf("the work is done while the instances are %+v", running)
	}
	b.instances[index].Signal(syscall.SIGCONT)
	b.awaitShares()
}

// wantExactTotals waits until the group has read all that was sent, and compares the totals with what was.
func (b *billing) wantExactTotals() {
	b.t.Helper()
	b.traffic.Settle(2 * time.Minute)
	stored := history.AwaitStored(b.t, b.Database, b.traffic.History, 2*time.Minute)
	history.Check(b.t, b.traffic.History, stored, append(history.Promise(), history.AllAcknowledged)...)
	allStored := time.Now()
	testenv.Eventually(b.t, "the group to catch up", func() bool {
		report := b.report()
		return report.ReadThrough.After(allStored) && report.WaitingSince.IsZero()
	})

	want := map[string]instance.Total{}
	for _, send := range b.traffic.History.Sends() {
		before := want[send.Topic]
		want[send.Topic] = instance.Total{Topic: send.Topic, Count: before.Count + 1, Sum: before.Sum + instance.Amount(send.ID)}
	}
	var totals []instance.Total
	cursor, err := b.Database.Client().Database(instance.State).Collection("totals").Find(b.t.Context(), bson.M{})
	storetest.Must(b.t, err)
	storetest.Must(b.t, cursor.All(b.t.Context(), &totals))
	got := map[string]instance.Total{}
	for _, total := range totals {
		got[total.Topic] = total
	}
	if !maps.Equal(got, want) || b.report().SetAside != 0 {
		b.t.Fatalf("with %d set aside, the totals are\n%v\nwant\n%v", b.report().SetAside, got, want)
	}
}
