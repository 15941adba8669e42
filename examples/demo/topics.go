package main

import (
	"context"
	"strconv"
)

func broadcast(ctx context.Context, s *system) error {
	const topic, notice = tenant + "/all/notices", "night mode"
	var lamps []*participant
	for _, name := range []string{"lamp-1", "lamp-2", "lamp-3"} {
		lamp, err := s.join(ctx, profile{name: name, role: "device", filter: topic})
		if err != nil {
			return err
		}
		lamps = append(lamps, lamp)
	}
	control, err := s.join(ctx, profile{name: "control", role: "application"})
	if err != nil {
		return err
	}
	if err := control.send(ctx, topic, notice); err != nil {
		return err
	}
	say("%s publishes %q once, to %s.", control.name, notice, topic)
	for _, lamp := range lamps {
		got, err := lamp.expect(ctx, notice)
		if err != nil {
			return err
		}
		say("%s gets %s.", lamp.name, got)
	}
	return nil
}

func replay(ctx context.Context, s *system) error {
	readings := []string{"18 C", "19 C", "21 C", "24 C"}
	boiler, err := s.join(ctx, profile{name: "boiler", role: "device"})
	if err != nil {
		return err
	}
	if err := boiler.send(ctx, boiler.Topic(), readings...); err != nil {
		return err
	}
	say("%s publishes %d readings to the append channel telemetry.", boiler.name, len(readings))

	analyst, err := s.join(ctx, profile{name: "analyst", role: "application", filter: boiler.Topic()})
	if err != nil {
		return err
	}
	got, err := analyst.expect(ctx, readings...)
	if err != nil {
		return err
	}
	say("%s subscribes only afterwards, and gets %s.", analyst.name, got)

	offset := strconv.FormatUint(got.last.Offset-1, 10)
	if err := analyst.Seek(ctx, "telemetry", offset, got.last.Broker); err != nil {
		return analyst.explain(ctx, "seeking", err)
	}
	got, err = analyst.expect(ctx, readings[len(readings)-2:]...)
	if err != nil {
		return err
	}
	say("It seeks back to offset %s, and gets %s again.", offset, got)
	return nil
}

func latestValue(ctx context.Context, s *system) error {
	const topic = tenant + "/gate/state"
	past := []string{"shut", "opening", "open"}
	gate, err := s.join(ctx, profile{name: "gate", role: "device"})
	if err != nil {
		return err
	}
	if err := gate.send(ctx, topic, past...); err != nil {
		return err
	}
	say("%s publishes %s to the latest channel state.", gate.name, received{texts: past})

	panel, err := s.join(ctx, profile{name: "panel", role: "application", filter: topic})
	if err != nil {
		return err
	}
	current, err := panel.expect(ctx, "open")
	if err != nil {
		return err
	}
	if err := gate.send(ctx, topic, "closing"); err != nil {
		return err
	}
	change, err := panel.expect(ctx, "closing")
	if err != nil {
		return err
	}
	say("%s subscribes, and gets only %s; then the next change, %s.", panel.name, current, change)
	return nil
}
