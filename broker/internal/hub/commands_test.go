package hub_test

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/hub"
	"github.com/holdfast-mqtt/holdfast/broker/internal/rights"
	"github.com/holdfast-mqtt/holdfast/internal/model/handover"
	"github.com/holdfast-mqtt/holdfast/internal/model/presence"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

const withCommands = "commands: {filter: +/+/commands/#}"

// dialDevice connects a device with a clean session, and subscribes to its commands. It is for within a round.
func (r *rig) dialDevice(name string) *peer {
	p := r.dial(rights.Identity{Tenant: "7", Name: name, Role: "device"}, wire.Connect{ClientID: name})
	p.sendSubscribe(2, "7/"+name+"/commands/#")
	return p
}

func (r *rig) dialDevices(count int) (fleet []*peer) {
	r.round(func() {
		for i := range count {
			fleet = append(fleet, r.dialDevice(fmt.Sprint("d", i)))
		}
	})
	return fleet
}

func (r *rig) dialIngest(route, filter string) (p *peer) {
	r.round(func() {
		p = r.dial(ingestIdentity, wire.Connect{ClientID: route})
		p.sendSubscribe(1, "$share/"+route+"/"+filter)
	})
	return p
}

// follow reads pages until the watch is up to date.
func (r *rig) follow(watch *handover.Watch) (listeners []handover.Listener, resets int) {
	r.t.Helper()
	for range 100 {
		changes, _, err := r.hub.Listeners(*watch)
		must(r.t, err)
		if len(changes.Listeners) > handover.MaxChanges {
			r.t.Fatalf("a page has %d listeners", len(changes.Listeners))
		}
		if changes.Reset {
			listeners = nil
			resets++
		}
		listeners = append(listeners, changes.Listeners...)
		watch.Run, watch.Revision = changes.Run, changes.Revision
		if !changes.More {
			return listeners, resets
		}
	}
	r.t.Fatal("the pages do not end")
	return nil, 0
}

func (r *rig) offerTo(run presence.Run, connection uint64, topic, token string) {
	r.round(func() {
		_, err := r.hub.Offer(handover.Batch{Run: run, Offers: []handover.Offer{{Connection: connection, Token: token, NotAfter: math.MaxInt64, Topic: topic, QoS: 1}}})
		must(r.t, err)
	})
}

// takeSightings acknowledges the reports that ingest has got, and counts them.
func (p *peer) takeSightings() (sightings []presence.Sighting, reports int) {
	for _, m := range p.take() {
		if m.kind != wire.TypePublish {
			continue
		}
		var report presence.Report
		must(p.rig.t, json.Unmarshal([]byte(m.payload), &report))
		if len(m.payload) > 128<<10 {
			p.rig.t.Errorf("a report has %d bytes", len(m.payload))
		}
		sightings = append(sightings, report.Sightings...)
		reports++
		p.rig.round(func() { p.send(wire.Packet{Type: wire.TypePuback, ID: m.id}) })
	}
	return sightings, reports
}

func TestAWatcherIsWokenByAChangeOfListenersOnly(t *testing.T) {
	r := openRig(t, withCommands)
	device := r.dialDevices(1)[0]
	var watch handover.Watch
	r.follow(&watch)
	_, changed, err := r.hub.Listeners(watch)
	must(t, err)
	isWoken := func() bool {
		select {
		case <-changed:
			return true
		default:
			return false
		}
	}
	r.round(func() { device.sendPublish(1, "7/d0/telemetry", nil) })
	r.wait(time.Second)
	if isWoken() {
		t.Error("it is woken for nothing")
	}
	device.leave()
	if !isWoken() {
		t.Error("it sleeps through the listener's end")
	}
}

func TestAPageOfListenersIsBoundedInBytes(t *testing.T) {
	r := openRig(t, withCommands)
	for i, p := range r.dialDevices(50) {
		r.round(func() { p.sendSubscribe(1, fmt.Sprintf("7/d%d/commands/%s", i, strings.Repeat("x", 60_000))) })
	}
	first, _, err := r.hub.Listeners(handover.Watch{})
	must(t, err)
	if all, _ := r.follow(&handover.Watch{}); !first.More || len(all) != 50 {
		t.Errorf("the first page has %d listeners, and all have %d", len(first.Listeners), len(all))
	}
}

func TestAnOfferWritesNothingToTheJournal(t *testing.T) {
	r := openRig(t, withCommands)
	device := r.join("7", "app", persistent("app"))
	device.subscribe(1, "7/app/commands/#")
	r.join("7", "watcher", persistent("watcher")).subscribe(1, "7/#")
	var watch handover.Watch
	r.follow(&watch)
	_, err := r.hub.Offer(handover.Batch{Run: watch.Run, Offers: []handover.Offer{{Connection: 1, Token: "t", NotAfter: math.MaxInt64, Topic: "7/app/commands/x", QoS: 1, Show: true}}})
	must(t, err)
	round, err := r.hub.End()
	must(t, err)
	if len(round.Replies) != 2 || !round.Batch.Empty() {
		t.Errorf("%d replies, and the batch is empty: %t", len(round.Replies), round.Batch.Empty())
	}
}

func TestIgnoredCommandsKeepTheirIDsAndAreBounded(t *testing.T) {
	r := openRig(t, withCommands)
	device := r.dialDevices(1)[0]
	var watch handover.Watch
	r.follow(&watch)
	for i := 0; i < 100 && !device.closed; i++ {
		r.offerTo(watch.Run, 1, "7/d0/commands/x", strconv.Itoa(i))
		r.round(func() { device.send(wire.Packet{Type: wire.TypePingreq}) })
		r.wait(r.config.Commands.Timeout)
	}
	ids := map[uint16]bool{}
	for _, m := range device.take() {
		if m.kind == wire.TypePublish {
			ids[m.id] = true
		}
	}
	if !device.closed || len(ids) != 16 {
		t.Errorf("closed: %t, after %d packet IDs", device.closed, len(ids))
	}
}

func TestACommandIsMarkedAsAReplayAfterASalvage(t *testing.T) {
	r := openRig(t, withCommands)
	publish := func() {
		sender := r.join("7", "sender", wire.Connect{ClientID: "s"})
		r.round(func() { sender.sendPublish(1, "7/d/commands/x", nil) })
	}
	publish()
	name, length := r.lastLogLength()
	r.join("7", "lost", persistent("lost"))
	r.close()
	r.rewrite(name, func(content []byte) []byte { return content[:length] })
	r.salvage()
	publish()
	var marks []bool
	for _, m := range r.dialIngest("_commands", "+/+/commands/#").take() {
		if m.kind == wire.TypePublish {
			marks = append(marks, slices.Contains(m.userProperties, [2]string{mqtt.PropertyReplay, "1"}))
		}
	}
	if !slices.Equal(marks, []bool{true, false}) {
		t.Errorf("the marks are %v", marks)
	}
}

func TestReportsWaitInMemoryForIngestAndCountAsNoMessages(t *testing.T) {
	r := openRig(t, withCommands)
	for range 100 {
		r.dialDevices(3)
		r.now = r.now.Add(hub.TickInterval)
		r.round(func() { r.hub.Tick(r.free) })
	}
	r.dialDevices(1)[0].leave()
	ingest := r.dialIngest("_presence", mqtt.PresenceTopic)
	earlier, reports := ingest.takeSightings()
	r.wait(hub.TickInterval)
	later, _ := ingest.takeSightings()
	if reports != 64 || len(later) != 3 || later[0].Name != "d0" || later[0].Online || later[0].At <= earlier[len(earlier)-1].At {
		t.Errorf("%d reports had waited, and then came %+v", reports, later)
	}
	if status := r.hub.Status(); status.Received != 0 || status.Delivered != 0 || status.Dropped != 0 {
		t.Errorf("%+v", status)
	}
}
