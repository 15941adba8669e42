package bench

import (
	"context"
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"go.mongodb.org/mongo-driver/v2/bson"
	"golang.org/x/sync/errgroup"

	"github.com/holdfast-mqtt/holdfast/internal/command"
	"github.com/holdfast-mqtt/holdfast/internal/model/handover"
	"github.com/holdfast-mqtt/holdfast/internal/ops/load"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/target"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

// These say the same whatever init writes.
const (
	everythingOn  = "commands: {filter: +/+/commands/#, ttl: 168h}\nlink: true\n"
	everythingOff = "commands: null\nlink: false\n"
)

// commandSite has a process for each role, and devices that listen for their commands on both brokers in turn.
type commandSite struct {
	*site.Site
	b       *testing.B
	store   store.Store
	queue   *command.Queue
	devices []*load.Conn
	office  *load.Conn
	// sent counts the commands for those devices.
	sent int
}

func startCommandSite(b *testing.B, devices int) *commandSite {
	s := &commandSite{Site: site.New(b, everythingOn), b: b}
	dial := dialerOf(b, s.Site, s.Start(site.Broker, "a", "b")...)
	s.StartWorkers("1")
	s.store = s.OpenStore()
	s.queue = command.NewQueue(s.store)
	for i := range devices {
		conn := dial(deviceName(i), "device")
		b.Cleanup(conn.Drop)
		must(b, conn.Subscribe(b.Context(), tenant+"/"+deviceName(i)+"/commands/#", 1))
		s.devices = append(s.devices, conn)
	}
	s.office = dial("office", "application")
	b.Cleanup(s.office.Drop)
	testenv.Eventually(b, "the devices to be online", func() bool {
		online, err := s.store.CountDevices(b.Context(), store.DeviceQuery{Online: true})
		return err == nil && online >= int64(devices)
	})
	// Once a command has arrived, dispatch has its leases and the store its collections.
	s.measure(s.publish, 1, 0)
	return s
}

// A sending gives the devices so many commands in turn, one in each interval or else all at once.
type sending func(ctx context.Context, count int, interval time.Duration) error

func (s *commandSite) way(name string) sending {
	if name == "MQTT" {
		return s.publish
	}
	return s.sendDirectly
}

var commandWays = []string{"MQTT", "direct"}

func (s *commandSite) addressee(number int) string { return deviceName(number % len(s.devices)) }

func (s *commandSite) publish(ctx context.Context, count int, interval time.Duration) error {
	_, err := s.office.Offer(ctx, load.Requests{Count: count, InFlight: inFlight, Interval: interval, Packet: func(number int, packetID uint16) io.WriterTo {
		return &packets.Publish{
			PacketID: packetID, QoS: 1, Topic: tenant + "/" + s.addressee(number) + "/commands/set", Payload: make([]byte, payloadBytes), Properties: &packets.Properties{},
		}
	}})
	return err
}

func (s *commandSite) sendDirectly(ctx context.Context, count int, interval time.Duration) error {
	if interval == 0 {
		return s.sendTo(ctx, count, s.addressee)
	}
	var sends errgroup.Group
	started := time.Now()
	for number := range count {
		time.Sleep(time.Until(started.Add(time.Duration(number) * interval)))
		sends.Go(func() error { return s.sendTo(ctx, 1, func(int) string { return s.addressee(number) }) })
	}
	return sends.Wait()
}

// sendTo stores commands in one call.
func (s *commandSite) sendTo(ctx context.Context, count int, device func(number int) string) error {
	requests := make([]command.Request, count)
	for number := range requests {
		requests[number] = command.Request{Tenant: tenant, Device: device(number), Topic: "set", Payload: make([]byte, payloadBytes), QoS: 1, Via: store.ViaSend}
	}
	_, err := s.queue.Send(ctx, command.SettingsOf(s.Config()), requests...)
	return err
}

// measure returns how long after it was due each command had reached its device, the quickest first.
func (s *commandSite) measure(send sending, count int, interval time.Duration) []time.Duration {
	limited, cancel := context.WithTimeout(s.b.Context(), time.Duration(count)*interval+2*time.Minute)
	defer cancel()
	running, ctx := errgroup.WithContext(limited)
	arrivals := make([]time.Time, count)
	for first, conn := range s.devices {
		running.Go(func() error {
			for number := first; number < count; number += len(s.devices) {
				if err := conn.Consume(ctx, 1); err != nil {
					return err
				}
				arrivals[number] = time.Now()
			}
			return nil
		})
	}
	started := time.Now()
	running.Go(func() error { return send(ctx, count, interval) })
	must(s.b, running.Wait())
	s.sent += count
	testenv.Eventually(s.b, "every command to be recorded as delivered", func() bool {
		delivered, err := s.Database.Collection(store.CommandsCollection).CountDocuments(s.b.Context(), bson.M{"state": store.CommandDelivered})
		return err == nil && delivered == int64(s.sent)
	})
	delays := make([]time.Duration, count)
	for number, at := range arrivals {
		delays[number] = at.Sub(started.Add(time.Duration(number) * interval))
	}
	slices.Sort(delays)
	return delays
}

// BenchmarkCommandDelay times 100 commands a second to 100 devices that are online.
func BenchmarkCommandDelay(b *testing.B) {
	const devices, interval = 100, 10 * time.Millisecond
	got := series{}
	s := startCommandSite(b, devices)
	for range *rounds {
		for _, way := range commandWays {
			delays := s.measure(s.way(way), scaled(2000), interval)
			got.add(b, way+"-median", way+"-median-ms", delays[len(delays)/2].Seconds()*1000)
			got.add(b, way, way+"-p99-ms", delays[len(delays)*99/100].Seconds()*1000)
		}
	}
	for _, way := range commandWays {
		target.Note("A command to an online device, "+way+", median", "%.0f ms", median(got[way+"-median"]))
		target.Under(b, "The same at p99", "%.0f ms", median(got[way]), 150)
	}
}

// BenchmarkCommandToEach times one command to each of 5,000 devices, until the last has its own.
func BenchmarkCommandToEach(b *testing.B) {
	devices := scaled(5000)
	got := series{}
	s := startCommandSite(b, devices)
	for range *rounds {
		for _, way := range commandWays {
			got.add(b, way, way+"-s", slices.Max(s.measure(s.way(way), devices, 0)).Seconds())
		}
	}
	for _, way := range commandWays {
		target.Under(b, fmt.Sprintf("One command to each of %d devices, %s", devices, way), "%.2f s", median(got[way]), 5)
	}
}

// BenchmarkCommandsPending compares what an idle site uses with and without 100,000 commands for absent devices.
// Some other devices are online, since dispatch asks the store less often while none is.
func BenchmarkCommandsPending(b *testing.B) {
	const online, eachDevice, eachCall = 100, 10, 5000
	pending := scaled(100_000)
	s := startCommandSite(b, online)
	databaseBefore, dispatchBefore := s.steadyUse()

	for done := 0; done < pending; done += eachCall {
		must(b, s.sendTo(b.Context(), min(eachCall, pending-done), func(number int) string { return fmt.Sprint("absent-", (done+number)/eachDevice) }))
	}
	var partitions []int
	for partition := range handover.Partitions {
		partitions = append(partitions, partition)
	}
	testenv.Eventually(b, "dispatch to have seen every command", func() bool {
		unseen, err := s.store.UnseenCommands(b.Context(), partitions, 1)
		return err == nil && len(unseen) == 0
	})
	database, dispatch := s.steadyUse()

	stats, err := s.store.CommandStats(b.Context())
	must(b, err)
	if stats.Pending != int64(pending) {
		b.Fatalf("%d commands are pending, want %d", stats.Pending, pending)
	}
	const share = "%.1f%% of a core"
	target.Note("MongoDB with no command pending", share, databaseBefore)
	target.Note("Heartbeat and its dispatch with none", share, dispatchBefore)
	target.Note(fmt.Sprintf("MongoDB with %d", pending), share, database)
	target.Note("Heartbeat and its dispatch with those", share, dispatch)
	target.Under(b, "What they add to both", share, database+dispatch-databaseBefore-dispatchBefore, 1)
}

// steadyUse returns the percent of a core that MongoDB and dispatch's process use. Each is the median of some
// windows, which are long enough to include dispatch's rarest chore.
func (s *commandSite) steadyUse() (database, dispatch float64) {
	window := max(time.Duration(*scale*float64(20*time.Second)), time.Second)
	must(s.b, s.Database.Client().Database("admin").RunCommand(s.b.Context(), bson.D{{Key: "fsync", Value: 1}}).Err())
	dispatchSeconds := func() float64 { return s.Running(site.Heartbeat)[0].Metric("process_cpu_seconds_total") }
	var ofDatabase, ofDispatch []float64
	for range *rounds {
		databaseBefore, dispatchBefore := databaseSeconds(s.b, s.Site), dispatchSeconds()
		time.Sleep(window)
		ofDatabase = append(ofDatabase, 100*(databaseSeconds(s.b, s.Site)-databaseBefore)/window.Seconds())
		ofDispatch = append(ofDispatch, 100*(dispatchSeconds()-dispatchBefore)/window.Seconds())
	}
	return median(ofDatabase), median(ofDispatch)
}

// BenchmarkCommandsOn runs the workload with commands and the link on and off. They take turns to go first.
func BenchmarkCommandsOn(b *testing.B) {
	overlays := map[string]string{"on": everythingOn, "off": everythingOff}
	turns := []string{"off", "on"}
	got := series{}
	for round := range *rounds {
		for _, name := range turns {
			b.Run(fmt.Sprintf("%s-round%d", name, round+1), func(b *testing.B) {
				got.add(b, name, "messages/s", throughUp(b, site.New(b, overlays[name])).Stored.PerSecond)
			})
		}
		slices.Reverse(turns)
	}
	if got["on"] == nil || got["off"] == nil {
		return // a pattern for -bench has left one out
	}
	for _, name := range []string{"off", "on"} {
		target.Note(fmt.Sprintf("The workload with commands and the link %s, from %.0f to %.0f", name, slices.Min(got[name]), slices.Max(got[name])), "%.0f/s", median(got[name]))
	}
	target.AtLeast(b, "On against off", "%.2f times", median(got["on"])/median(got["off"]), 0.95)
}
