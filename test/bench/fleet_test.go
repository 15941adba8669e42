package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/ops/bench"
	"github.com/holdfast-mqtt/holdfast/internal/ops/load"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/target"
)

// idleTime is how long connections are left alone before their memory is measured.
const idleTime = 5 * time.Second

// BenchmarkFleet runs the same devices against Holdfast and against Mosquitto, in turns and each time on new servers.
func BenchmarkFleet(b *testing.B) {
	ours, theirs := series{}, series{}
	for round := range *rounds {
		b.Run(fmt.Sprint("mosquitto-round", round+1), func(b *testing.B) { theirs.runFleet(b, mosquittoStack(b)) })
		b.Run(fmt.Sprint("holdfast-round", round+1), func(b *testing.B) { ours.runFleet(b, holdfastStack(b)) })
	}
	reportFleet(b, ours, theirs)
}

// runFleet takes a stack through each part of a fleet's life.
func (s series) runFleet(b *testing.B, on stack) {
	devices := newFleet(b, on.site, load.Client{Address: on.address})
	empty := memory(b, on, "VmRSS")
	s.record("connect", devices.connect(b, fleetSize()).Seconds())
	whenIdle := func() float64 {
		time.Sleep(idleTime)
		return (memory(b, on, "VmRSS") - empty) / float64(fleetSize()) / kilobyte
	}
	s.record("idle", whenIdle())
	stored := on.expect(b, fleetSize())
	devices.send(b, fleetPlan(1, 2))
	stored()
	s.record("idle-again", whenIdle())

	spread := fleetPlan(5, 2)
	spread.Rate = fleetSize()
	b.Run("qos2", func(b *testing.B) { s.load(b, "qos2", on, devices, fleetPlan(40, 2)) })
	b.Run("qos1", func(b *testing.B) { s.load(b, "qos1", on, devices, fleetPlan(40, 1)) })
	b.Run("spread", func(b *testing.B) { s.load(b, "spread", on, devices, spread) })
	s.record("peak", peakMemory(b, on)/megabyte)

	devices.drop()
	s.record("reconnect", devices.connect(b, fleetSize()).Seconds())
	s.record("resumed", 100*float64(devices.resumed.Load())/float64(fleetSize()))
}

// load sends a plan. The broker's costs count until the last message is stored, so they include its delivery.
func (s series) load(b *testing.B, name string, on stack, devices *fleet, plan bench.Plan) {
	messages := float64(plan.Messages)
	if on.allocations != nil {
		before := on.allocations()
		defer func() { s.add(b, name+"-allocations", "allocations", (on.allocations()-before)/messages) }()
	}
	stored := on.expect(b, plan.Messages)
	before := usageOf(b, on.PID())
	started, waits := devices.send(b, plan)
	took := stored().Sub(started)
	after := usageOf(b, on.PID())
	slices.Sort(waits)
	s.add(b, name, "messages/s", messages/took.Seconds())
	s.add(b, name+"-time", "broker-µs", (after.seconds-before.seconds)*1e6/messages)
	s.add(b, name+"-wake-ups", "wake-ups", (after.wakeUps-before.wakeUps)/messages)
	s.add(b, name+"-wait", "p99-ms", waits[len(waits)*99/100])
}

func reportFleet(b *testing.B, ours, theirs series) {
	for _, m := range []struct{ measure, name, format string }{
		{"Fleet, stored", "qos2", "%.0f/s"},
		{"Fleet, the broker's time for a message", "qos2-time", "%.1f µs"},
		{"Fleet, its wake-ups for a message", "qos2-wake-ups", "%.3f"},
		{"Fleet, its allocations for a message", "qos2-allocations", "%.1f"},
		{"Fleet at QoS 1, stored", "qos1", "%.0f/s"},
		{"Fleet at QoS 1, the broker's time for a message", "qos1-time", "%.1f µs"},
		{"Fleet at a fixed rate, the broker's time for a message", "spread-time", "%.1f µs"},
		{"Fleet at a fixed rate, its wake-ups for a message", "spread-wake-ups", "%.3f"},
		{"Fleet at a fixed rate, to the acknowledgement, p99", "spread-wait", "%.1f ms"},
		{"Fleet, memory for an idle connection", "idle", "%.1f KB"},
		{"Fleet, the same after a message from each", "idle-again", "%.1f KB"},
		{"Fleet, the broker's peak memory", "peak", "%.0f MB"},
		{"Fleet, all connect at once", "connect", "%.1f s"},
		{"Fleet, all come back at once", "reconnect", "%.1f s"},
		{"Fleet, those that resume their TLS session", "resumed", "%.0f%%"},
	} {
		ours.note(m.measure+", Holdfast", m.name, m.format)
		theirs.note(m.measure+", Mosquitto", m.name, m.format)
	}
	if ours["idle"] != nil {
		target.Under(b, "Fleet, memory for an idle connection", "%.1f KB", median(ours["idle"]), 20)
	}
	compare := func(check func(target.Benchmark, string, string, float64, float64), measure, name string, wanted float64) {
		if ours[name] != nil && theirs[name] != nil {
			check(b, measure, "%.2f times", median(ours[name])/median(theirs[name]), wanted)
		}
	}
	compare(target.AtLeast, "Fleet, stored, against Mosquitto", "qos2", 1.25)
	compare(target.Under, "Fleet, the broker's time against Mosquitto's", "qos2-time", 0.6)
	compare(target.Under, "Fleet, the time to connect against Mosquitto's", "connect", 1)
}

// BenchmarkFleetAlone sends the fleet's messages through a broker to one subscriber. All speak MQTT 3.1.1, since nats-server has no other.
func BenchmarkFleetAlone(b *testing.B) {
	got := series{}
	brokers := []struct {
		name  string
		start func(*testing.B) secureBroker
		// each is how many messages a device sends, so that a run takes some seconds.
		each int
	}{{"Holdfast", secureHoldfast, 30}, {"Mosquitto", secureMosquitto, 30}, {"nats-server", secureNATS, 2}}
	for round := range *rounds {
		for _, broker := range brokers {
			b.Run(fmt.Sprintf("%s-round%d", broker.name, round+1), func(b *testing.B) { got.relayFleet(b, broker.name, broker.start(b), broker.each) })
		}
	}
	for _, broker := range brokers {
		got.note("Fleet to one subscriber, "+broker.name, broker.name, "%.0f/s")
		got.note("Fleet to one subscriber, the time for a message in "+broker.name, broker.name+"-time", "%.1f µs")
	}
}

func (s series) relayFleet(b *testing.B, name string, broker secureBroker, each int) {
	const connectingAtOnce = 64
	reader := broker.subscriber(b, true)
	defer reader.Drop()
	must(b, reader.Subscribe(b.Context(), everyDevice, byte(*sinkQoS)))
	devices := newFleet(b, broker.site, load.Client{Address: broker.address, MQTT311: true})
	devices.connect(b, connectingAtOnce)
	relay := func(plan bench.Plan) (perSecond float64) {
		plan.IDs = load.Text
		received := make(chan error, 1)
		go func() { received <- reader.Consume(b.Context(), plan.Messages) }()
		started, _ := devices.send(b, plan)
		must(b, <-received)
		return float64(plan.Messages) / time.Since(started).Seconds()
	}
	relay(fleetPlan(1, 2)) // a device's first message may cost more, which would weigh most in the shortest run

	plan := fleetPlan(each, 2)
	before := usageOf(b, broker.PID())
	s.add(b, name, "messages/s", relay(plan))
	s.add(b, name+"-time", "broker-µs", (usageOf(b, broker.PID()).seconds-before.seconds)*1e6/float64(plan.Messages))
}
