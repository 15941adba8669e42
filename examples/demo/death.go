package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast-mqtt/holdfast/client"
)

func brokerDies(ctx context.Context, s *system) error {
	s.kill("ingest 1")
	say("Ingest is stopped first, so that what a broker acknowledges is on its disk and nowhere else.")
	meter, err := s.join(ctx, profile{name: "meter", role: "device"})
	if err != nil {
		return err
	}
	sent, err := publishThroughDeath(ctx, s, meter)
	if err != nil {
		return err
	}

	if err := s.start(ctx, "ingest 1"); err != nil {
		return err
	}
	early, err := s.stored(ctx, meter.Topic(), "b")
	if err != nil {
		return err
	}
	if len(early) >= len(sent) {
		return errors.New("no reading depended on broker a, so its death has shown nothing")
	}
	say("Ingest is back and stores %d. The other %d are only on the dead broker's disk.", len(early), len(sent)-len(early))

	if err := s.start(ctx, "broker a"); err != nil {
		return err
	}
	all, err := s.stored(ctx, meter.Topic(), "a", "b")
	if err != nil {
		return err
	}
	if err := storedOnce(sent, all); err != nil {
		return err
	}
	say("Broker a starts again. The store has all %d readings, each exactly once, checked by ID.", len(all))
	return nil
}

// publishThroughDeath sends three batches: before, during and after broker a's death.
func publishThroughDeath(ctx context.Context, s *system, meter *participant) (sent []*client.Receipt, err error) {
	const size = 1000
	publish := func() error {
		var texts []string
		for n := range size {
			texts = append(texts, fmt.Sprint(len(sent)+n, " kWh"))
		}
		receipts, err := meter.PublishBatch(ctx, messages(meter.Topic(), texts))
		sent = append(sent, receipts...)
		return meter.explain(ctx, "publishing", err)
	}
	for range 2 {
		if err := publish(); err != nil {
			return nil, err
		}
	}
	if err := sent[size].Wait(ctx); err != nil {
		return nil, meter.explain(ctx, "publishing", err)
	}
	before := meter.Status()
	if before.Broker != s.brokers[0] {
		return nil, fmt.Errorf("%s should be using broker a, and uses %q", meter.name, before.Broker)
	}
	pid := s.kill("broker a")
	say("%s sends readings to broker a. With %d acknowledged and %d not yet: kill -9 %d.", meter.name, len(sent)-before.Pending, before.Pending, pid)

	if err := publish(); err != nil {
		return nil, err
	}
	if err := meter.Flush(ctx); err != nil {
		return nil, meter.explain(ctx, "failing over", err)
	}
	say("%s moves to %s by itself and goes on, until %d are acknowledged.", meter.name, meter.Status().Broker, len(sent))
	return sent, nil
}

// message is a part of a line of "holdfast messages --json".
type message struct {
	ID      string
	Payload []byte
}

// stored lists a topic's messages, once all that the brokers hold has reached the store.
func (s *system) stored(ctx context.Context, topic string, brokers ...string) ([]message, error) {
	// Messages move from the brokers to the inbox, so the inbox is judged only after them.
	for _, broker := range brokers {
		read := func(r status) bool {
			return slices.Contains(r.Routes, route{Name: "telemetry", Broker: broker, Backlog: 0})
		}
		if err := s.awaitStatus(ctx, "ingest to read broker "+broker, read); err != nil {
			return nil, err
		}
	}
	if err := s.awaitStatus(ctx, "the inbox to empty", func(r status) bool { return r.Store.Inbox == 0 }); err != nil {
		return nil, err
	}
	return list[message](ctx, s, "messages", "--topic", topic, "--limit", "0")
}

func storedOnce(sent []*client.Receipt, stored []message) error {
	payloads := map[string][]byte{}
	for _, m := range stored {
		payloads[m.ID] = m.Payload
	}
	lost := 0
	for _, receipt := range sent {
		if !slices.Equal(payloads[receipt.ID().String()], receipt.Payload()) {
			lost++
		}
	}
	if lost > 0 {
		return fmt.Errorf("%d of %d acknowledged readings are lost or changed", lost, len(sent))
	}
	if len(stored) != len(sent) {
		return fmt.Errorf("the store has %d messages for %d readings", len(stored), len(sent))
	}
	return nil
}
