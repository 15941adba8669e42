package devices

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/command"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// DispatchRole is the role under which a dispatch worker announces itself.
const DispatchRole = "dispatch"

// DispatchCure says how to get a dispatch worker.
const DispatchCure = `start "holdfast heartbeat" without --no-dispatch, or "holdfast dispatch"`

const (
	// warningsTimeout keeps a slow store from holding back the news that a command is accepted.
	warningsTimeout = 3 * time.Second
	firstPoll       = 10 * time.Millisecond
	slowestPoll     = 500 * time.Millisecond
)

// Sent is a command that the store has accepted.
type Sent struct {
	command.Sent
	// Warnings say why it may wait for long.
	Warnings []string
}

// Send stores a command. A refusal is one of command.ErrInvalid, command.ErrTooLarge and command.ErrQueueFull.
func (s *Service) Send(ctx context.Context, request command.Request) (Sent, error) {
	stored, err := s.queue.Send(ctx, command.SettingsOf(s.config), request)
	if errors.Is(err, command.ErrInvalid) || errors.Is(err, command.ErrTooLarge) {
		return Sent{}, usage.Mark(err)
	}
	if err != nil {
		return Sent{}, err
	}
	sent := Sent{Sent: stored[0]}
	if sent.State == store.CommandPending {
		sent.Warnings = s.warnings(ctx, &sent.Command)
	}
	return sent, nil
}

// warnings leaves out what the store does not answer, since the command is accepted either way.
func (s *Service) warnings(ctx context.Context, c *store.Command) (warnings []string) {
	ctx, cancel := context.WithTimeout(ctx, warningsTimeout)
	defer cancel()
	known, err := s.store.CountDevices(ctx, store.DeviceQuery{IDs: []store.DeviceID{c.Device}})
	if err == nil && known == 0 {
		warnings = append(warnings, fmt.Sprintf(`the device %q of tenant %s has never connected, so the command waits for it until %s; "holdfast devices" lists the names`,
			c.Device.Name, c.Device.Tenant, c.ExpiresAt.UTC().Format(time.RFC3339)))
	}
	stats, err := s.store.Stats(ctx)
	if err == nil && !slices.ContainsFunc(stats.Workers, isLiveDispatch) {
		warnings = append(warnings, "no dispatch is running, so the command waits; "+DispatchCure)
	}
	return warnings
}

func isLiveDispatch(w store.WorkerStatus) bool {
	return w.Role == DispatchRole && w.Alive && !w.Stopped
}

// Await returns the command once it has a final state. It outlasts an outage of the store. If ctx ends first, it
// returns the command as it last saw it, with the error of ctx.
func (s *Service) Await(ctx context.Context, c store.Command) (store.Command, error) {
	for pause := firstPoll; c.State == store.CommandPending; pause = min(2*pause, slowestPoll) {
		if !store.Sleep(ctx, pause) {
			return c, ctx.Err()
		}
		current, err := s.Command(ctx, c.Key)
		switch {
		case err == nil:
			c = current
		case errors.Is(err, ErrNoCommand):
			return c, fmt.Errorf("the command %s is no longer in the store; a purge or a restore has removed it", c.ID)
		case store.IsPermanent(err) || errors.Is(err, store.ErrCommandsHidden):
			return c, err
		}
	}
	return c, nil
}

// AwaitDelivery is Await that fails unless the command is delivered. A timeout of zero is no limit.
func (s *Service) AwaitDelivery(ctx context.Context, c store.Command, timeout time.Duration) (store.Command, error) {
	waiting := ctx
	if timeout > 0 {
		var cancel context.CancelFunc
		waiting, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	c, err := s.Await(waiting, c)
	var cause string
	if c.Cause != "" {
		cause = ": " + c.Cause
	}
	switch {
	case c.State == store.CommandDelivered:
		return c, nil
	case err == nil:
		return c, fmt.Errorf("the command's state is %s%s", c.State, cause)
	case waiting.Err() != nil:
		return c, fmt.Errorf(`the wait has ended, and the command is still pending%s; it stays queued unless you run "holdfast commands cancel %s"`, cause, c.ID)
	default:
		return c, err
	}
}
