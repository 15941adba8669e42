package hub_test

import (
	"slices"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

func TestEndingARoundNeitherWritesNorSends(t *testing.T) {
	r := newRig(t, loadConfig(t))
	must(t, r.open())
	p := r.dial(powerPublisher, wire.Connect{ClientID: "p", SessionExpiry: 60})
	first, err := r.hub.End()
	must(t, err)
	saved, err := r.journal.Load()
	must(t, err)
	if len(saved.Sessions) > 0 || len(p.got) > 0 || first.Batch.Empty() || len(first.Replies) != 1 {
		t.Fatalf("the journal has %v, the client has %v, and the round has %v", saved.Sessions, p.got, first.Replies)
	}

	must(t, r.journal.Write(first.Batch, false))
	p.send(wire.Packet{Type: wire.TypePingreq})
	second, err := r.hub.End()
	must(t, err)
	for _, reply := range slices.Concat(first.Replies, second.Replies) {
		reply.Send()
	}
	if len(p.got) != 2 || p.got[0].kind != wire.TypeConnack || p.got[1].kind != wire.TypePingresp {
		t.Errorf("two rounds that were sent late gave %v", p.got)
	}
}
