package main

import (
	"context"
	"fmt"
	"slices"
)

// followingCommands gives the valve one broker at a time, as most firmware has. The library could listen on both.
func followingCommands(ctx context.Context, s *system) error {
	const name = "valve"
	const topic = tenant + "/" + name + "/commands"
	onA, onB := s.brokers[:1], s.brokers[1:]
	operator, err := s.join(ctx, profile{name: "operator", role: "application", brokers: onA})
	if err != nil {
		return err
	}
	valve, err := s.join(ctx, profile{name: name, role: "device", filter: topic, brokers: onA})
	if err != nil {
		return err
	}
	if err := operator.send(ctx, topic, "open"); err != nil {
		return err
	}
	got, err := valve.expect(ctx, "open")
	if err != nil {
		return err
	}
	if err := s.awaitCommands(ctx, "delivered"); err != nil {
		return err
	}
	say("%s publishes a command on broker a, and %s gets %s there.", operator.name, name, got)

	if err := valve.Close(); err != nil {
		return err
	}
	if err := s.awaitDevice(ctx, device{Name: name, Broker: "a"}); err != nil {
		return err
	}
	if err := operator.send(ctx, topic, "half", "shut"); err != nil {
		return err
	}
	if err := s.awaitCommands(ctx, "delivered", "pending", "pending"); err != nil {
		return err
	}
	say("%s goes to sleep. Two more commands are published on a, and are pending in the store.", name)

	valve, err = s.join(ctx, profile{name: name, role: "device", filter: topic, brokers: onB})
	if err != nil {
		return err
	}
	got, err = valve.expect(ctx, "half", "shut")
	if err != nil {
		return err
	}
	if err := s.awaitCommands(ctx, "delivered", "delivered", "delivered"); err != nil {
		return err
	}
	if err := s.awaitDevice(ctx, device{Name: name, Broker: "b", Online: true}); err != nil {
		return err
	}
	say(`It wakes on broker b, and gets %s in order. "holdfast commands" shows all three as delivered.`, got)
	return nil
}

// command is a part of a line of "holdfast commands --json".
type command struct{ State string }

// awaitCommands waits until the store's commands have these states, the oldest first.
func (s *system) awaitCommands(ctx context.Context, states ...string) error {
	return poll(ctx, fmt.Sprint("the commands to be ", states), func() (bool, error) {
		commands, err := list[command](ctx, s, "commands")
		return slices.EqualFunc(commands, states, func(c command, state string) bool { return c.State == state }), err
	})
}

// device is a part of a line of "holdfast devices --json".
type device struct {
	Name, Broker string
	Online       bool
}

func (s *system) awaitDevice(ctx context.Context, want device) error {
	return poll(ctx, fmt.Sprintf("the device to be listed as %+v", want), func() (bool, error) {
		devices, err := list[device](ctx, s, "devices")
		return slices.Contains(devices, want), err
	})
}
