package command_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/command"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
)

func TestRequestsAreCheckedAndAddressed(t *testing.T) {
	queue := command.NewQueue(storetest.New(t, "sqlite"))
	for i, test := range []struct {
		request command.Request
		// want is the topic, or a part of the error.
		want string
		kind error
	}{
		{request: command.Request{Tenant: " 007"}, want: "7/%s/commands"},
		{request: command.Request{Topic: "cmnd/plug/POWER"}, want: "1/%s/commands/cmnd/plug/POWER"},
		{request: command.Request{Device: "whole", Topic: "1/whole/commands/valve"}, want: "1/whole/commands/valve"},
		{command.Request{Topic: "2/other/commands/valve"}, "not among this device's", command.ErrInvalid},
		{command.Request{Topic: "valve/#"}, "is no topic", command.ErrInvalid},
		{command.Request{Topic: strings.Repeat("a/", 200)}, "levels", command.ErrInvalid},
		{command.Request{Tenant: "acme"}, "neither a 64-bit integer nor a UUID", command.ErrInvalid},
		{command.Request{Device: "+"}, "without /, + or #", command.ErrInvalid},
		{command.Request{ID: "first"}, "neither a UUID", command.ErrInvalid},
		{command.Request{QoS: 3}, "no QoS 3", command.ErrInvalid},
		{command.Request{TTL: -time.Second}, "positive", command.ErrInvalid},
		{command.Request{Key: strings.Repeat("k", 257)}, "257 bytes", command.ErrInvalid},
		{command.Request{ResponseTopic: "a/+"}, "response topic", command.ErrInvalid},
		{command.Request{ContentType: "a\x00"}, "without NUL", command.ErrInvalid},
		{command.Request{Properties: []store.Property{{Name: "_r", Value: "1"}}}, "Holdfast's to set", command.ErrInvalid},
		{command.Request{Payload: make([]byte, 1000)}, "the most is 1000", command.ErrTooLarge},
	} {
		r := test.request
		if r.Tenant == "" {
			r.Tenant = "1"
		}
		if r.Device == "" {
			r.Device = fmt.Sprint("pump-", i)
		}
		sent, err := queue.Send(t.Context(), settings(), r)
		switch {
		case !errors.Is(err, test.kind), err != nil && !strings.Contains(err.Error(), test.want):
			t.Errorf("%+v: got the error %v, want %v with %q", test.request, err, test.kind, test.want)
		case err == nil:
			want(t, "the topic", sent[0].Topic, strings.ReplaceAll(test.want, "%s", r.Device))
			want(t, "the properties", fmt.Sprint(sent[0].Properties), "[{i "+sent[0].ID+"}]")
		}
	}
	if _, err := queue.Send(t.Context(), command.Settings{}, command.Request{}); !errors.Is(err, command.ErrOff) {
		t.Errorf("with commands off: %v", err)
	}
}

func TestAQueueIsOrderedBoundedAndReplacesByKey(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *storetest.Database) {
		queue := command.NewQueue(db)
		send := func(payload, id, key string) (command.Sent, error) {
			sent, err := queue.Send(t.Context(), settings(), command.Request{Tenant: "1", Device: "pump", Payload: []byte(payload), ID: id, Key: key})
			if err != nil {
				return command.Sent{}, err
			}
			return sent[0], nil
		}
		for _, r := range [][3]string{{"a", "1", ""}, {"b", "2", "speed"}, {"c", "1", ""}} {
			_, err := send(r[0], r[1], r[2])
			storetest.Must(t, err)
		}
		if _, err := send("d", "", ""); !errors.Is(err, command.ErrQueueFull) {
			t.Errorf("a fourth command: %v", err)
		}
		again, err := send("a", "1", "")
		storetest.Must(t, err)
		want(t, "a repeated request is known", again.Repeated, true)
		want(t, "and has its first arrival", again.Arrived, commandsOf(t, db, "pump")[0].Arrived)
		_, err = send("e", "", "speed")
		storetest.Must(t, err)
		want(t, "the queue", statesOf(t, db, "pump"), "[a:pending b:replaced c:pending e:pending]")
	})
}

func TestAnEndClaimsOnlyWhatIsCertain(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *storetest.Database) {
		queue, roomy := command.NewQueue(db), settings()
		roomy.Pending = 10
		for _, payload := range []string{"idle", "flying", "unanswered", "done"} {
			_, err := queue.Send(t.Context(), roomy, command.Request{Tenant: "1", Device: "pump", Payload: []byte(payload)})
			storetest.Must(t, err)
		}
		// Dispatch changes them after the canceller has read them.
		read, changed := commandsOf(t, db, "pump"), commandsOf(t, db, "pump")
		changed[1].Attempt = &store.Attempt{Token: "t", Run: "a/1"}
		changed[2].Unanswered = 1
		changed[3].Finish(time.Now(), store.CommandDelivered, "")
		_, err := db.SwapCommands(t.Context(), changed[1:])
		storetest.Must(t, err)

		storetest.Must(t, db.Commands(t.Context(), store.CommandQuery{InFlight: true}, func(c store.Command) error {
			want(t, "the command in flight", string(c.Payload), "flying")
			read[1] = c
			return nil
		}))
		want(t, "it was found", read[1].Attempt != nil, true)

		ended, err := queue.End(t.Context(), read, store.Ending{State: store.CommandCancelled, Cause: "asked"})
		storetest.Must(t, err)
		want(t, "the states", statesOf(t, db, "pump"), "[idle:cancelled flying:pending unanswered:unknown done:delivered]")
		want(t, "the end that waits", *ended[1].Ending, store.Ending{State: store.CommandCancelled, Cause: "asked"})
	})
}
