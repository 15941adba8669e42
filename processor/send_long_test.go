//go:build long

package processor_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/processor"
)

func sendStop(ctx context.Context, _ []processor.Message) error { return processor.Send(ctx, stopPump) }

func (r *rig) wantCommands(p *processor.Processor, commands int, failures uint64) {
	r.t.Helper()
	testenv.Eventually(r.t, "the message's effect", func() bool { return p.Status().TotalHandled == 1 })
	if stored := r.StoredCommands(store.CommandQuery{}); len(stored) != commands || p.Status().TotalFailures != failures {
		r.t.Errorf("the status is %+v, and the commands are %+v", p.Status(), stored)
	}
}

func TestLongAFailedHandlerLeavesCommandsOnlyWithoutATransaction(t *testing.T) {
	t.Parallel()
	// Without one, the command with an ID is stored once, and the other each time.
	for noTransaction, commands := range map[bool]int{false: 2, true: 3} {
		r := newRig(t, testenv.MongoURL(t))
		r.options.NoTransaction = noTransaction
		r.TurnCommandsOn(10)
		r.Put(readings("1", 0, 1)...)
		var calls atomic.Int32
		p, _ := r.start(func(ctx context.Context, batch []processor.Message) error {
			err := processor.Send(ctx, stopPump, processor.Command{Tenant: "1", Device: "pump", ID: batch[0].ID})
			if err == nil && calls.Add(1) == 1 {
				return errors.New("after the commands")
			}
			return err
		})
		r.wantCommands(p, commands, 1)
	}
}

func TestLongAGroupWaitsWhileCommandsAreOff(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.MongoURL(t))
	r.Put(readings("1", 0, 1)...)
	p, _ := r.start(sendStop)
	testenv.Eventually(t, "the cure", func() bool { return strings.Contains(fmt.Sprint(p.Status().Err), `commands are off; add "commands:`) })
	r.TurnCommandsOn(10)
	r.wantCommands(p, 1, 0)
}

func TestLongAnOutageDuringSendCountsAgainstNoMessage(t *testing.T) {
	t.Parallel()
	server := testenv.StartMongod(t, "--setParameter", "enableTestCommands=1")
	for i, noTransaction := range []bool{false, true} {
		r := newRig(t, fmt.Sprintf("mongodb://%s/outage%d?retryWrites=false", server.Addr(), i))
		r.options.NoTransaction = noTransaction
		r.TurnCommandsOn(10)
		r.Put(readings("1", 0, 1)...)
		const notPrimary = 10107
		command(t, r.options.Source.Client().Database("admin"), fmt.Sprintf(`{"configureFailPoint": "failCommand", "mode": {"times": 2},
			"data": {"failCommands": ["insert"], "namespace": "outage%d.commands", "errorCode": %d}}`, i, notPrimary))
		var failed atomic.Int32
		p, stop := r.start(func(ctx context.Context, batch []processor.Message) error {
			err := sendStop(ctx, batch)
			if err != nil {
				failed.Add(1)
			}
			return err
		})
		r.wantCommands(p, 1, 0)
		stop()
		if failed.Load() == 0 {
			t.Error("Send has met no outage")
		}
	}
}

func TestLongAUserThatMayOnlyReadIsToldWhatSendingNeeds(t *testing.T) {
	t.Parallel()
	server := testenv.StartAuthenticatedMongod(t)
	r := newRig(t, server.URL())
	r.TurnCommandsOn(10)
	r.Put(readings("1", 0, 1)...)
	source := r.options.Source
	command(t, source, `{"createUser": "reads", "pwd": "secret", "roles": ["read", {"role": "readWrite", "db": "`+r.options.State.Name()+`"}]}`)
	r.connect("mongodb://reads:secret@" + server.Addr() + "/" + source.Name())
	for _, r.options.NoTransaction = range []bool{false, true} {
		wantWords(t, processor.Run(t.Context(), r.options, sendStop), "may not send commands", "insert and update on the collection commands")
	}
}
