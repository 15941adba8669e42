package client_test

import (
	"context"
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/client"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/brokertest"
)

func sendTo(deliveries chan<- client.Delivery) handler {
	return func(ctx context.Context, d client.Delivery) error {
		select {
		case deliveries <- d:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func TestRequestOutlastsARestartAndIsAnswered(t *testing.T) {
	t.Parallel()
	a := startOwn(t, brokertest.NewAuthority(t), nil)
	requests, answers := make(chan client.Delivery), make(chan client.Delivery)
	device := subscribed(t, listening(deviceOptions(t, a), commands, sendTo(requests)))

	const noText = "\x00\xff\xc3"
	office := listening(applicationOptions(t, "office", a.server), topic+"/answer", sendTo(answers))
	offline := office
	offline.Brokers = []string{nowhere(t)}
	before := open(t, offline)
	publishOne(t, before, client.Message{Topic: commands, ResponseTopic: topic + "/answer", CorrelationData: noText})
	publishOne(t, before, client.Message{Topic: commands})
	must(t, before.Close())
	subscribed(t, office)

	request := receive(t, requests)
	publishOne(t, device, client.Message{Topic: request.ResponseTopic, CorrelationData: request.CorrelationData})
	if answer := receive(t, answers); answer.CorrelationData != noText || answer.ResponseTopic != "" {
		t.Errorf("the answer is %+v", answer)
	}
	if plain := receive(t, requests); plain.ResponseTopic != "" || plain.CorrelationData != "" {
		t.Errorf("a message that is no request came as %+v", plain)
	}
}

func TestRequestFieldsTakeRoomInTheOutbox(t *testing.T) {
	options := optionsFor(t, nowhere(t))
	options.MaxBytes = 1000
	c, long := open(t, options), strings.Repeat("x", 1000)
	for _, message := range []client.Message{{Topic: topic, ResponseTopic: long}, {Topic: topic, CorrelationData: long}} {
		_, err := c.Publish(t.Context(), message)
		wantError(t, err, client.ErrOutboxFull, "can never fit")
	}
}

// Programs may compare messages, which a field that is a slice would forbid.
var _ = client.Message{} == client.Message{Topic: topic}
