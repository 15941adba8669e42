package hub_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/holdfast-mqtt/holdfast/broker/internal/commit"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// heldDisk can stop the syncs of the journal's log, and say how each one ends.
type heldDisk struct {
	isHeld  atomic.Bool
	reached chan struct{}
	outcome chan error
}

func holdDisk(r *rig) *heldDisk {
	d := &heldDisk{reached: make(chan struct{}), outcome: make(chan error)}
	r.wrap = func(disk vfs.FS) vfs.FS {
		return errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind != errorfs.OpFileSyncData || !strings.HasSuffix(op.Path, ".log") || !d.isHeld.Load() {
				return nil
			}
			d.reached <- struct{}{}
			return <-d.outcome
		}))
	}
	return d
}

// countingLink may be read while the pipeline sends.
type countingLink struct{ replies atomic.Int64 }

func (l *countingLink) Send(hub.Reply) { l.replies.Add(1) }
func (*countingLink) Backlog() int     { return 0 }

func TestARoundIsFilledWhileTheLastSyncsAndNoReplyOvertakesItsSync(t *testing.T) {
	for name, outcome := range map[string]error{"synced": nil, "failed": errorfs.ErrInjected} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, loadConfig(t))
			disk := holdDisk(r)
			must(t, r.open())
			link := new(countingLink)
			conn := hub.NewConn(link, powerPublisher, hub.Origin{})
			r.round(func() {
				r.hub.Handle(conn, &wire.Packet{Type: wire.TypeConnect, Connect: &wire.Connect{Version: wire.V5, ClientID: "p", ReceiveMaximum: 10}})
			})
			link.replies.Store(0)
			pipeline := commit.NewPipeline(r.hub, r.journal, r.ledger)
			wantReplies := func(when string, want int64) {
				t.Helper()
				if got := link.replies.Load(); got != want {
					t.Errorf("%s, %d replies have left, want %d", when, got, want)
				}
			}

			disk.isHeld.Store(true)
			r.hub.Handle(conn, new(powerPublish(1, "7/p/telemetry", "first")))
			must(t, pipeline.Commit(false, func() {}))
			<-disk.reached
			r.hub.Handle(conn, new(powerPublish(2, "7/p/telemetry", "second")))
			wantReplies("during the first sync", 0)
			disk.isHeld.Store(outcome == nil)
			disk.outcome <- outcome
			if outcome != nil {
				<-pipeline.Failed()
				if pipeline.Commit(false, func() {}) == nil || pipeline.CommitAndWait(true) == nil {
					t.Error("the pipeline goes on after a failed sync")
				}
				wantReplies("after a failed sync", 0)
				return
			}
			must(t, pipeline.Commit(false, func() {}))
			<-disk.reached
			wantReplies("during the second sync", 1)
			disk.isHeld.Store(false)
			disk.outcome <- nil
			must(t, pipeline.Wait())
			wantReplies("after both", 2)
		})
	}
}

func TestAFailedWriteOfSeveralBlocksIsAnError(t *testing.T) {
	r := newRig(t, loadConfig(t))
	failing := &errorfs.Toggle{Injector: errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileWrite && strings.HasSuffix(op.Path, ".log") {
			return errorfs.ErrInjected
		}
		return nil
	})}
	r.wrap = func(disk vfs.FS) vfs.FS { return errorfs.Wrap(disk, failing) }
	must(t, r.open())
	var p *peer
	r.round(func() { p = r.dial(powerPublisher, wire.Connect{ClientID: "p"}) })
	p.take()
	failing.On()
	for id := range uint16(2) {
		p.send(powerPublish(id+1, "7/p/telemetry", strings.Repeat("m", 100_000)))
		if err := r.commit(false); err == nil || len(p.got) > 0 {
			t.Fatalf("commit %d: error %v, replies %v", id, err, p.got)
		}
	}
}

// broadcastRounds ends so many rounds that each offer a subscriber 600 KB at QoS 0, and sends none of the replies.
func broadcastRounds(t *testing.T, rounds int) (offered, dropped int) {
	r := newRig(t, loadConfig(t, "limits: {client_buffer: 1MiB}"))
	must(t, r.open())
	var publisher *peer
	r.round(func() {
		publisher = r.dial(powerPublisher, wire.Connect{ClientID: "p"})
		r.dial(powerPublisher, wire.Connect{ClientID: "s"}).send(subscribeTo("7/news"))
	})
	for range rounds {
		for range 10 {
			publisher.send(wire.Packet{Type: wire.TypePublish, Message: wire.Message{Topic: "7/news", Payload: slices.Repeat([]byte("m"), 60_000)}})
			offered++
		}
		_, err := r.hub.End()
		must(t, err)
	}
	for _, entry := range r.drops {
		dropped += int(entry.Drops)
	}
	return offered, dropped
}

func TestWhatWaitsForASyncCostsASubscriberNothingButIsBounded(t *testing.T) {
	for rounds, wantDropped := range map[int]int{2: 0, 5: 15} {
		t.Run(fmt.Sprint(rounds), func(t *testing.T) {
			if offered, dropped := broadcastRounds(t, rounds); dropped != wantDropped {
				t.Errorf("%d of %d are dropped, want %d", dropped, offered, wantDropped)
			}
		})
	}
}
