package client_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"

	"github.com/holdfast-mqtt/holdfast/client"
)

const commands = "1/pump/commands"

type handler = func(context.Context, client.Delivery) error

func listening(options client.Options, filter string, handle handler) client.Options {
	options.Subscriptions, options.Handler = []client.Subscription{{Filter: filter}}, handle
	return options
}

func subscribed(t *testing.T, options client.Options) *client.Client {
	t.Helper()
	c := open(t, options)
	must(t, c.WaitSubscribed(patient(t)))
	return c
}

func applicationOptions(t *testing.T, id string, servers ...server) client.Options {
	options := optionsFor(t)
	options.ClientID, options.TLS = id, servers[0].reader
	for _, s := range servers {
		if s.reader == nil {
			options.Brokers = append(options.Brokers, "mqtt://"+s.address)
		} else {
			options.Brokers = append(options.Brokers, s.address)
		}
	}
	return options
}

// send has an application publish to one broker. Once its messages are handled, so is all that the broker had before.
func send(t *testing.T, s server, topic string, count int) []*client.Receipt {
	t.Helper()
	c := open(t, applicationOptions(t, "sender", s))
	receipts := publishTo(t, c, topic, count)
	wantAcknowledged(t, receipts...)
	must(t, c.Close())
	return receipts
}

// sendAll returns one receipt for each message.
func sendAll(t *testing.T, topic string, count int, servers ...server) (receipts []*client.Receipt) {
	t.Helper()
	c := open(t, applicationOptions(t, "sender", servers...))
	for range count {
		each, err := c.PublishAll(patient(t), client.Message{Topic: topic})
		must(t, err)
		receipts = append(receipts, each[0])
	}
	must(t, c.Flush(patient(t)))
	must(t, c.Close())
	return receipts
}

// wantOnly checks all that the subscriber has got, after a last message through each broker.
func (s *subscriber) wantOnly(t *testing.T, want []*client.Receipt, topic string, servers ...server) {
	t.Helper()
	s.await(t, want)
	for _, through := range servers {
		want = slices.Concat(want, send(t, through, topic, 1))
		s.await(t, want)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	wantPayloads(t, s.got, want)
	s.got = nil
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-patient(t).Done():
		t.Fatalf("no %T came", value)
	}
	return value
}

func copiesAreDropped(t *testing.T, start starter) {
	a, b, sub := start(t), start(t), &subscriber{}
	toA, toB := startProxy(t, a), startProxy(t, b)
	subscribed(t, listening(optionsFor(t, toA.url, toB.url), "{tenant}/{name}/commands/#", sub.handle))
	sub.wantOnly(t, sendAll(t, commands, 30, a, b), commands, a, b)
	toA.await(t, packets.PUBACK, 31)
	toB.await(t, packets.PUBACK, 31)
}

func commandAfterFailover(t *testing.T, start starter) {
	a, b, sub := start(t), start(t), &subscriber{}
	toA, toB := startProxy(t, a), startProxy(t, b)
	options := listening(optionsFor(t, toA.url, toB.url), commands, sub.handle)
	options.Timeout = time.Second
	device := subscribed(t, options)
	toA.loses(everything...)
	wantAcknowledged(t, publish(t, device, 50)...)

	sent := sendAll(t, commands, 5, a, b)
	sub.await(t, sent)
	toA.loses()
	toA.cut()
	sub.wantOnly(t, sent, commands, a, b)
}

func applicationSeesBoth(t *testing.T, start starter) {
	a, b, sub := start(t), start(t), &subscriber{}
	subscribed(t, listening(applicationOptions(t, "application", a, b), topic, sub.handle))
	toA := startProxy(t, a)
	// The first broker has a window of messages that the device never hears of, and sends to the second too.
	toA.loses(packets.PUBCOMP)
	receipts := publish(t, open(t, optionsFor(t, toA.url, startProxy(t, b).url)), 300)
	sub.await(t, receipts[:receiveMaximum])
	toA.cut()
	sub.wantOnly(t, receipts, topic, a, b)
}

func copyWaitsForItsBroker(t *testing.T, start starter) {
	a, b := start(t), start(t)
	onA, onB, toB := a.subscribe(t), b.subscribe(t), startProxy(t, b)
	toB.loses(packets.PUBLISH)
	options := optionsFor(t, startProxy(t, a).url, toB.url)
	c := open(t, options)
	each, err := c.PublishAll(patient(t), client.Message{Topic: topic})
	must(t, err)
	plain := publish(t, c, 1)
	wantAcknowledged(t, each[0], plain[0])
	toB.await(t, packets.PUBLISH, 1)
	must(t, c.Close())
	wantError(t, each[1].Wait(patient(t)), client.ErrClosed, "for "+toB.url)

	toB.loses()
	c = open(t, options)
	if left := c.Recovered(); len(left) != 1 || left[0].Broker() != toB.url {
		t.Fatalf("got %d messages back, want the second broker's copy", len(left))
	}
	must(t, c.Flush(patient(t)))
	onB.wantOnly(t, each[1:], topic, b)
	onA.wantOnly(t, append(each[:1], plain...), topic, a)
}

func acknowledgedAfterHandler(t *testing.T, start starter) {
	s := start(t)
	p, entered := startProxy(t, s), make(chan client.Delivery, 2)
	options := optionsFor(t, p.url)
	untilClose := func(result error) client.Options {
		return listening(options, commands, func(ctx context.Context, d client.Delivery) error {
			entered <- d
			<-ctx.Done()
			return result
		})
	}
	c := subscribed(t, untilClose(context.Canceled))
	sent := send(t, s, commands, 2)
	first := receive(t, entered)
	if first.ID != sent[0].ID() || first.Broker != p.url || first.Topic != commands || first.Version != (client.Version{Major: 1}) || first.Created.IsZero() {
		t.Errorf("got %+v", first)
	}
	wantAcknowledged(t, publish(t, c, 1)...)
	must(t, c.Close())
	p.await(t, packets.DISCONNECT, 1)
	if count := len(p.saw(packets.PUBACK)); count != 0 {
		t.Fatalf("%d deliveries were acknowledged, and none was handled", count)
	}

	c = open(t, untilClose(nil))
	if again := receive(t, entered); again.ID != first.ID {
		t.Fatalf("after a restart got %+v", again)
	}
	must(t, c.Close())
	p.await(t, packets.DISCONNECT, 2)

	sub := &subscriber{}
	open(t, listening(options, commands, sub.handle))
	sub.wantOnly(t, sent[1:], commands, s)
}

func handlerFails(t *testing.T, start starter) {
	s, sub, jammed := start(t), &subscriber{}, errors.New("the valve is jammed")
	var repaired atomic.Bool
	c := subscribed(t, listening(optionsFor(t, startProxy(t, s).url), commands, func(ctx context.Context, d client.Delivery) error {
		if !repaired.Load() {
			return jammed
		}
		return sub.handle(ctx, d)
	}))
	sent := send(t, s, commands, 3)
	eventually(t, "the status to show the handler's error", func() bool { return errors.Is(c.Status().Err, jammed) })
	repaired.Store(true)
	sub.wantOnly(t, sent, commands, s)
	must(t, c.Status().Err)
}

func handlerPublishes(t *testing.T, start starter) {
	s, sub, opened := start(t), &subscriber{}, make(chan struct{})
	var c *client.Client
	c = subscribed(t, listening(optionsFor(t, startProxy(t, s).url), commands, func(ctx context.Context, d client.Delivery) error {
		<-opened
		reply, err := c.Publish(ctx, client.Message{Topic: topic})
		if err != nil {
			return err
		}
		return errors.Join(reply.Wait(ctx), sub.handle(ctx, d))
	}))
	sent := send(t, s, commands, 300)
	close(opened)
	sub.wantOnly(t, sent, commands, s)
}

func acknowledgementLost(t *testing.T, start starter) {
	s := start(t)
	for _, topic := range []string{commands, topic} {
		sub, p := &subscriber{}, startProxy(t, server{address: s.address, device: s.reader})
		options := listening(optionsFor(t, p.url), topic, sub.handle)
		options.ClientID = topic
		subscribed(t, options)
		p.loses(packets.PUBACK)
		sent := send(t, s, topic, 5)
		p.await(t, packets.PUBACK, 5)
		p.loses()
		p.cut()
		p.await(t, packets.PUBACK, 10)
		sub.wantOnly(t, sent, topic, s)
	}
}

func filterChanges(t *testing.T, start starter) {
	s, sub := start(t), &subscriber{}
	options := optionsFor(t, startProxy(t, s).url)
	must(t, subscribed(t, listening(options, commands+"/old", sub.handle)).Close())
	subscribed(t, listening(options, commands+"/new", sub.handle))
	send(t, s, commands+"/old", 1)
	sub.wantOnly(t, nil, commands+"/new", s)
}

func withoutID(t *testing.T, start starter) {
	s, got := start(t), make(chan client.Delivery, 3)
	subscribed(t, listening(optionsFor(t, startProxy(t, s).url), commands, func(_ context.Context, d client.Delivery) error {
		got <- d
		return nil
	}))
	plain := s.plainClient(t, "plain")
	for qos := range byte(3) {
		_, err := plain.Publish(patient(t), &paho.Publish{Topic: commands, QoS: qos, Payload: []byte("stop")})
		must(t, err)
		if d := receive(t, got); string(d.Payload) != "stop" || !d.ID.IsZero() {
			t.Fatalf("at QoS %d got %+v", qos, d)
		}
	}
}
