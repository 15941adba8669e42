//go:build unix

package bench

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/target"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/processor"
	"github.com/holdfast-mqtt/holdfast/test/instance"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

// An instance in a process of its own is this binary again.
func init() { instance.RunIfAsked() }

func doNothing(context.Context, []processor.Message) error { return nil }

// runningGroup is some instances in this process, each with a client of its own.
type runningGroup struct {
	instances []*processor.Processor
	stops     []func()
	log       *storetest.Log
}

func startGroup(b *testing.B, s *site.Site, name string, instances int, handler processor.Handler) (g runningGroup) {
	g.log = &storetest.Log{}
	for range instances {
		source := testenv.MongoDatabase(b, s.Mongod.URL())
		p, err := processor.New(processor.Options{Group: name, Source: source, State: source.Client().Database(name), Logger: g.log.Logger()}, handler)
		must(b, err)
		g.instances, g.stops = append(g.instances, p), append(g.stops, storetest.Start(b, p.Run))
	}
	return g
}

func (g runningGroup) stop() {
	for _, stop := range g.stops {
		stop()
	}
}

func (g runningGroup) handled() (each []int) {
	for _, p := range g.instances {
		each = append(each, int(p.Status().TotalHandled))
	}
	return each
}

func (g runningGroup) total() (sum int) {
	for _, count := range g.handled() {
		sum += count
	}
	return sum
}

func (g runningGroup) awaitShares(b *testing.B) {
	testenv.Eventually(b, "even shares", func() bool {
		return !slices.ContainsFunc(g.instances, func(p *processor.Processor) bool { return p.Status().Partitions < 64/len(g.instances) })
	})
}

// awaitCount waits for as long as the count grows.
func awaitCount(b *testing.B, want int, count func() int) {
	for last := count(); last < want; last = count() {
		testenv.Eventually(b, "more handled messages", func() bool { return count() > last })
	}
}

// BenchmarkProcessorCatchUp has groups of one and of three instances work off three runs of the workload. A new
// group scans the collection, and one that was away reads the oplog.
func BenchmarkProcessorCatchUp(b *testing.B) {
	const runs = 3
	backlog := runs * workload().Messages
	got := series{}
	for round := range *rounds {
		for _, instances := range []int{1, 3} {
			b.Run(fmt.Sprintf("%d-instances-round%d", instances, round+1), func(b *testing.B) {
				// Each has a server of its own, and the oplog goes first. A stream also passes over what earlier groups have written.
				mongod := testenv.StartMongod(b, "--oplogSize", "8192")
				s := site.NewOn(b, mongod.URL(), "")
				s.Mongod = mongod
				up := s.Up()
				away := startGroup(b, s, fmt.Sprint("oplog-", instances), 1, doNothing)
				away.awaitShares(b)
				time.Sleep(time.Second) // for it to reach the oplog
				away.stop()
				for range runs {
					got.add(b, "workload", "messages/s", runBench(b, s).Stored.PerSecond)
				}
				up.Stop()
				for _, way := range []string{"oplog", "scan"} {
					name := fmt.Sprint(way, "-", instances)
					rate, cost := catchUp(b, s, name, instances, backlog)
					got.add(b, name, name+"/s", rate)
					got.add(b, name+"-cost", name+"-µs", cost)
				}
			})
		}
	}
	target.Note("The workload", "%.0f/s", median(got["workload"]))
	for _, way := range []string{"scan", "oplog"} {
		one, three := median(got[way+"-1-cost"]), median(got[way+"-3-cost"])
		target.Note("One instance catches up by the "+way+" at", "%.0f/s", median(got[way+"-1"]))
		target.AtLeast(b, "That against the workload", "%.2f times", median(got[way+"-1"])/median(got["workload"]), 1)
		target.Note("Three instances do at", "%.0f/s", median(got[way+"-3"]))
		target.Note("MongoDB's processor time for a message, with one", "%.1f µs", one)
		target.Under(b, "With three, against that", "%.2f times", three/one, 1.3)
	}
}

// catchUp returns the messages a second, and MongoDB's microseconds for each.
func catchUp(b *testing.B, s *site.Site, name string, instances, backlog int) (rate, cost float64) {
	must(b, s.Database.Client().Database("admin").RunCommand(b.Context(), bson.D{{Key: "fsync", Value: 1}}).Err())
	before, started := databaseSeconds(b, s), time.Now()
	g := startGroup(b, s, name, instances, doNothing)
	awaitCount(b, backlog, g.total)
	took, spent := time.Since(started), databaseSeconds(b, s)-before
	g.stop()
	if each := g.handled(); g.total() != backlog || slices.Min(each) < backlog/instances/3 {
		b.Fatalf("the instances have handled %v of %d", each, backlog)
	}
	if g.log.Count("level=WARN") > 0 {
		b.Fatalf("the group has not caught up in the way that is measured:\n%s", g.log)
	}
	must(b, s.Database.Client().Database(name).Drop(b.Context()))
	return float64(backlog) / took.Seconds(), spent * 1e6 / float64(backlog)
}

// BenchmarkProcessorDelay times a message from dedupe's stamp, which comes before its insert, to the handler's call.
func BenchmarkProcessorDelay(b *testing.B) {
	got := series{}
	for round := range *rounds {
		for _, instances := range []int{1, 3} {
			b.Run(fmt.Sprintf("%d-instances-round%d", instances, round+1), func(b *testing.B) { got.add(b, strconv.Itoa(instances), "p99-ms", delayP99(b, instances)) })
		}
	}
	for _, instances := range slices.Sorted(maps.Keys(got)) {
		target.Under(b, "Stored to handled at 1,000 a second, p99, with instances: "+instances, "%.0f ms", median(got[instances]), 100)
	}
}

func delayP99(b *testing.B, instances int) (milliseconds float64) {
	const rate = 1000
	messages := scaled(20 * rate)
	s := site.New(b, "")
	defer s.Up().Stop()
	var mutex sync.Mutex
	var delays []time.Duration
	g := startGroup(b, s, "delay", instances, func(_ context.Context, batch []processor.Message) error {
		mutex.Lock()
		defer mutex.Unlock()
		for _, m := range batch {
			delays = append(delays, time.Since(m.StoredAt))
		}
		return nil
	})
	g.awaitShares(b)
	runBench(b, s, "--rate", strconv.Itoa(rate), "--messages", strconv.Itoa(messages))
	awaitCount(b, messages, g.total)
	g.stop()
	slices.Sort(delays)
	return delays[len(delays)*99/100].Seconds() * 1000
}

func countMarks(b *testing.B, s *site.Site) int {
	time.Sleep(100 * time.Millisecond) // counting must not take most of the time
	var sums []struct{ Count int }
	cursor, err := s.Database.Client().Database(instance.State).Collection("holdfast:marks").Aggregate(b.Context(),
		bson.A{bson.M{"$group": bson.M{"_id": nil, "count": bson.M{"$sum": bson.M{"$binarySize": "$slots"}}}}})
	must(b, err)
	must(b, cursor.All(b.Context(), &sums))
	if len(sums) == 0 {
		return 0
	}
	return sums[0].Count / 8 // the bytes of one mark
}

func BenchmarkProcessorMemory(b *testing.B) {
	small := workload().Messages
	s := site.New(b, "")
	brokers := s.Start(site.Broker, "a", "b")
	s.StartWorkers("1")
	peakFor := func(more, backlog int) float64 {
		publish(b, s, more, brokers...)
		awaitStored(b, s, backlog)
		must(b, s.Database.Client().Database(instance.State).Drop(b.Context()))
		running := instance.Start(b, instance.Settings{URL: s.Mongod.URL(), Group: "memory"})
		defer running.Stop()
		awaitCount(b, backlog, func() int { return countMarks(b, s) })
		return peakMemory(b, running) / megabyte
	}
	first, second := peakFor(small, small), peakFor(9*small, 10*small)
	target.Note(fmt.Sprintf("An instance's peak memory, %d behind", small), "%.0f MB", first)
	target.Under(b, "Ten times as far behind, against that", "%.2f times", second/first, 1.25)
}

// BenchmarkProcessorTakeover stops the group's reader inside a transaction, and times the other instance's work on all that waits.
func BenchmarkProcessorTakeover(b *testing.B) {
	for name, signal := range map[string]syscall.Signal{"dead": syscall.SIGKILL, "frozen": syscall.SIGSTOP} {
		b.Run(name, func(b *testing.B) {
			s := site.New(b, "")
			brokers := s.Start(site.Broker, "a", "b")
			s.StartWorkers("1")
			db, settings := storetest.Open(b, s.Mongod.URL()), instance.Settings{URL: s.Mongod.URL(), Group: "takeover", Adds: true}
			awaitRunning := func(count int) {
				testenv.Eventually(b, "the instances", func() bool {
					groups := db.Groups()
					return len(groups) == 1 && len(groups[0].Running()) == count && groups[0].Running()[count-1].Partitions == 64/count
				})
			}
			reader := instance.Start(b, settings)
			awaitRunning(1)
			instance.Start(b, settings)
			awaitRunning(2)
			reader.SignalInTransaction(b, signal)
			publish(b, s, publishers, brokers...)
			testenv.Eventually(b, "the signal", reader.HasSignalled)
			stopped := time.Now()
			publish(b, s, publishers, brokers...)
			awaitCount(b, 2*publishers, func() int { return countMarks(b, s) })
			target.Under(b, "A takeover from a "+name+" instance", "%.1f s", time.Since(stopped).Seconds(), 15)
		})
	}
}
