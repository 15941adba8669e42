package client_test

import (
	"context"
	"errors"
	"math"
	"sync/atomic"
	"testing"

	"github.com/google/uuid"

	"github.com/holdfast-mqtt/holdfast/broker"
	"github.com/holdfast-mqtt/holdfast/client"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model/handover"
)

func withCommands(o *broker.Options) {
	o.Commands = config.DefaultCommands()
	o.Commands.Filter = "+/+/commands/#"
}

// offer stands in for dispatch, and sends a command to the broker's only listener.
func (b own) offer(t *testing.T, id, payload string) {
	t.Helper()
	changes, err := b.Admin().Listeners(patient(t), handover.Watch{})
	must(t, err)
	_, err = b.Admin().Offer(patient(t), handover.Batch{Run: changes.Run, Offers: []handover.Offer{{
		Connection: changes.Listeners[0].Connection, Token: uuid.NewString(), NotAfter: math.MaxInt64,
		Topic: commands, QoS: 2, Payload: []byte(payload), Properties: []handover.Property{{Name: "i", Value: id}},
	}}})
	must(t, err)
}

func (b own) outcome(t *testing.T) handover.Outcome {
	t.Helper()
	changes, err := b.Admin().Listeners(patient(t), handover.Watch{})
	must(t, err)
	return changes.Listeners[0].Outcome
}

func (b own) awaitAcknowledged(t *testing.T) {
	t.Helper()
	eventually(t, "the command to be acknowledged", func() bool { return b.outcome(t) == handover.Acknowledged })
}

func TestACommandThatIsSentAgainIsACopy(t *testing.T) {
	t.Parallel()
	a, b := startPair(t, withCommands)
	var handled atomic.Int32
	subscribed(t, listening(deviceOptions(t, a, b), commands, func(context.Context, client.Delivery) error {
		handled.Add(1)
		return nil
	}))
	for i, id := range []string{"7", "order-17", "order-18"} {
		for _, through := range []own{a, a, b} {
			through.offer(t, id, "open")
			through.awaitAcknowledged(t)
		}
		if got := int(handled.Load()); got != i+1 {
			t.Fatalf("after %s, the handler has had %d commands", id, got)
		}
	}
}

func TestACommandWaitsForAnOlderOneFromAnotherBroker(t *testing.T) {
	t.Parallel()
	a, b := startPair(t, withCommands)
	tries, results := make(chan string), make(chan error)
	subscribed(t, listening(deviceOptions(t, a, b), commands, func(ctx context.Context, d client.Delivery) error {
		select {
		case tries <- string(d.Payload):
		case <-ctx.Done():
		}
		select {
		case err := <-results:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}))
	wantTry := func(want string) {
		t.Helper()
		if got := receive(t, tries); got != want {
			t.Fatalf("the handler got %q, want %q", got, want)
		}
	}
	a.offer(t, "1", "disconnect")
	wantTry("disconnect")
	b.offer(t, "2", "reconnect")
	results <- errors.New("the relay is stuck")
	wantTry("disconnect")
	if first, second := a.outcome(t), b.outcome(t); first != handover.InFlight || second != handover.InFlight {
		t.Fatalf("none is handled, and the outcomes are %s and %s", first, second)
	}
	results <- nil
	wantTry("reconnect")
	results <- nil
	a.awaitAcknowledged(t)
	b.awaitAcknowledged(t)
}
