package hub_test

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/holdfast-mqtt/holdfast/broker/internal/hub"
	"github.com/holdfast-mqtt/holdfast/broker/internal/rights"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// The power fails as each acknowledgement leaves, while another goroutine saves the ledger as the broker's does.
// The ledger is small, so that most entries are folded.
func TestPowerLossKeepsTheRecordOfEachAcknowledgedRefusal(t *testing.T) {
	if short := unrecordedRefusals(t, nil); short > 0 {
		t.Fatalf("%d cuts have fewer records than acknowledgements", short)
	}
	if unrecordedRefusals(t, func(disk vfs.FS) vfs.FS { return logSyncsIgnored{disk} }) == 0 {
		t.Fatal("no record is missed even without the sync")
	}
}

func unrecordedRefusals(t *testing.T, alter func(vfs.FS) vfs.FS) (short int) {
	const refusals = 60
	settings := loadConfig(t, "roles: {device: {on_refusal: record}}", "drops: {entries: 8}")
	p := &powerRun{rig: newRig(t, settings), chance: rand.New(rand.NewPCG(3, 4)), told: told{acknowledged: map[string]bool{}}}
	p.wrap = alter
	must(t, p.open())
	client := &peer{rig: p.rig, version: wire.V311}
	hear := func(known *told, packet received) { known.acknowledged[strconv.Itoa(int(packet.id))] = true }
	p.round(func() {
		client.conn = hub.NewConn(witness{client, p, hear}, rights.Identity{Tenant: "7", Name: "d", Role: "device"}, hub.Origin{})
		client.send(wire.Packet{Type: wire.TypeConnect, Connect: &wire.Connect{Version: wire.V311, ClientID: "c"}})
	})
	p.cuts = nil
	clear(p.told.acknowledged)
	for id := range uint16(refusals) {
		saved := make(chan error, 1)
		p.round(func() {
			client.send(wire.Packet{Type: wire.TypePublish, ID: id + 1, Message: wire.Message{Topic: "no/" + strconv.Itoa(int(id/3)), QoS: byte(1 + id%2)}})
			if id%4 == 3 {
				go func() { saved <- p.ledger.Save(p.journal, settings.Drops, p.now) }()
			} else {
				saved <- nil
			}
		})
		must(t, <-saved)
	}
	if len(p.told.acknowledged) != refusals {
		t.Fatalf("%d of %d are acknowledged", len(p.told.acknowledged), refusals)
	}
	for _, cut := range p.cuts {
		after := newRig(t, settings)
		after.disk = cut.disk
		if err := after.open(); err != nil {
			short++ // the journal has noticed the loss itself
			continue
		}
		recorded := 0
		for _, entry := range after.ledger.Changes(ledger.Mark{}, model.Walk{}).Entries {
			recorded += int(entry.Acknowledged)
		}
		after.close()
		if recorded < len(cut.told.acknowledged) {
			short++
		}
	}
	return short
}
