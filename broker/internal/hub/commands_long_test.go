//go:build long

package hub_test

import (
	"fmt"
	"testing"

	"github.com/holdfast-mqtt/holdfast/broker/internal/hub"
	"github.com/holdfast-mqtt/holdfast/internal/model/handover"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

func TestLongAStormOfNamesLeavesABoundedTrace(t *testing.T) {
	const bound = 50_000
	r := openRig(t, withCommands)
	ingest, reported := r.dialIngest("_presence", mqtt.PresenceTopic), r.dialDevices(1)[0]
	r.wait(hub.TickInterval)
	ingest.takeSightings()
	for i := range 60 {
		r.round(func() {
			for j := range 1000 {
				r.hub.Close(r.dialDevice(fmt.Sprint("storm-", i, "-", j)).conn, nil)
			}
		})
	}
	reported.leave()
	if listeners, _ := r.follow(&handover.Watch{}); len(listeners) != bound {
		t.Errorf("%d listeners are kept", len(listeners))
	}
	last, count := "", 0
	for range 100 {
		r.wait(hub.TickInterval)
		sightings, _ := ingest.takeSightings()
		for _, s := range sightings {
			last = s.Name
			count++
		}
	}
	// The store has d0 as online, so its end must not be among what is forgotten.
	if count != bound+1 || last != "d0" {
		t.Errorf("%d devices were reported, and the last is %s", count, last)
	}
}

func TestLongAWatcherGetsAllPagesAlthoughOldListenersAreForgotten(t *testing.T) {
	r := openRig(t, withCommands)
	fleet := r.dialDevices(handover.MaxChanges + 3)
	var early, late handover.Watch
	r.follow(&early)
	fleet[0].leave()
	r.wait(handover.GoneFor)
	for _, watch := range []*handover.Watch{&late, &early} {
		if listeners, resets := r.follow(watch); len(listeners) != len(fleet)-1 || resets != 1 {
			t.Errorf("got %d listeners after %d resets", len(listeners), resets)
		}
	}
}

func TestLongASessionsPacketIDsStayBelowThoseOfCommands(t *testing.T) {
	r := openRig(t, withCommands)
	reader, sender := r.join("7", "reader", wire.Connect{ClientID: "r"}), r.join("7", "sender", wire.Connect{ClientID: "s", Version: wire.V311})
	reader.subscribe(1, "7/news")
	var highest uint16
	for range 66 {
		r.round(func() {
			for range 500 {
				sender.sendPublish(1, "7/news", nil)
			}
		})
		sender.take()
		r.round(func() {
			for _, m := range reader.take() {
				highest = max(highest, m.id)
				reader.send(wire.Packet{Type: wire.TypePuback, ID: m.id})
			}
		})
	}
	if highest != 1<<15-1 {
		t.Errorf("the highest is %d", highest)
	}
}

func TestLongALargeFleetIsReportedAtABoundedPace(t *testing.T) {
	const devices = 4000
	r := openRig(t, withCommands)
	ingest, fleet := r.dialIngest("_presence", mqtt.PresenceTopic), r.dialDevices(devices)
	// collect ticks until each device has been reported, and returns the most that one tick has brought.
	collect := func() (most int) {
		seen := map[string]bool{}
		for ticks := 0; len(seen) < devices; ticks++ {
			if ticks == 300 {
				t.Fatalf("only %d devices were reported within a minute", len(seen))
			}
			r.wait(hub.TickInterval)
			sightings, _ := ingest.takeSightings()
			most = max(most, len(sightings))
			for _, s := range sightings {
				seen[s.Name] = true
			}
		}
		return most
	}
	if most := collect(); most == devices {
		t.Error("all connects were reported in one tick")
	}
	r.round(func() {
		for i, p := range fleet {
			p.sendPublish(0, fmt.Sprintf("7/d%d/telemetry", i), nil)
		}
	})
	if most := collect(); most > 101 {
		t.Errorf("one tick reported the messages of %d devices", most)
	}
}
