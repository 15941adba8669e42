package processor_test

import (
	"context"
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/processor"
)

var stopPump = processor.Command{Tenant: "1", Device: "pump", Payload: []byte("stop")}

func TestCommandsCommitWithTheMarksOrNotAtAll(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.MongoURL(t))
	r.TurnCommandsOn(2)
	r.Put(readings("1", 0, 1)...)
	full := processor.Command{
		Tenant: "1", Device: "pump", Topic: "valve", Payload: []byte("shut"), ID: "7", QoS: new(byte(0)), TTL: time.Minute, Key: "valve", Once: true,
		ContentType: "text/plain", ResponseTopic: "answers", CorrelationData: []byte{1}, Properties: []envelope.Property{{Name: "a", Value: "b"}},
	}
	var kept context.Context
	p, stop := r.start(func(ctx context.Context, _ []processor.Message) error {
		// Neither a repeat nor a refusal spoils the transaction.
		if err := errors.Join(processor.Send(ctx, stopPump, full), processor.Send(ctx, full)); err != nil {
			return err
		}
		if err := processor.Send(ctx, stopPump); !errors.Is(err, processor.ErrQueueFull) {
			t.Errorf("a third command gives %v", err)
		}
		if seen := r.StoredCommands(store.CommandQuery{}); len(seen) > 0 {
			t.Errorf("before the commit, others see %+v", seen)
		}
		if kept == nil {
			kept = context.WithoutCancel(ctx) //nolint:fatcontext // the test is of a handler that keeps it
			return processor.ErrNotNow
		}
		return nil
	})
	testenv.Eventually(t, "the message's effect", func() bool { return p.Status().TotalHandled == 1 })
	stop()

	stored := r.StoredCommands(store.CommandQuery{})
	if len(stored) != 2 || stored[0].QoS != 1 || stored[0].Topic != "1/pump/commands" {
		t.Fatalf("the commands are %+v", stored)
	}
	c := stored[1]
	got := []any{c.Raw, c.ID, c.QoS, c.ExpiresAt.Sub(c.ArrivedAt()).Round(time.Second), c.Replaces, c.Once, c.Via, c.Sender}
	raw := store.Raw{
		Topic: "1/pump/commands/valve", Payload: full.Payload, ContentType: "text/plain", ResponseTopic: "answers", CorrelationData: []byte{1},
		Properties: []store.Property{{Name: "a", Value: "b"}, {Name: "i", Value: "7"}},
	}
	if want := []any{raw, "7", byte(0), time.Minute, "valve", true, store.ViaProcessor, "billing"}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
	wantWords(t, processor.Send(kept, stopPump), "only in a handler")
	wantWords(t, processor.Send(t.Context(), stopPump), "only in a handler")
}

func TestAMessageFromBeforeARestoreSendsNoCommand(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.MongoURL(t))
	r.TurnCommandsOn(2)
	restored := time.Now().Add(-time.Minute)
	_, err := r.SaveCommandRecord(t.Context(), store.RecordRestored, "", store.RestoredText(restored))
	storetest.Must(t, err)
	messages := readings("1", 0, 2)
	messages[0].ReceivedAt = restored.Add(-time.Minute)
	r.Put(messages[0])
	p, stop := r.start(func(ctx context.Context, _ []processor.Message) error { return processor.Send(ctx, stopPump) })
	testenv.Eventually(t, "the old message's effect", func() bool { return p.Status().TotalHandled == 1 })
	r.Put(messages[1])
	testenv.Eventually(t, "the new message's effect", func() bool { return p.Status().TotalHandled == 2 })
	stop()

	stored := r.StoredCommands(store.CommandQuery{})
	if len(stored) != 2 || stored[0].State != store.CommandUnknown || stored[0].Cause != store.RestoredCause || stored[1].State != store.CommandPending {
		t.Errorf("the commands are %+v", stored)
	}
}
