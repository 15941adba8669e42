package devices

import (
	"context"
	"fmt"
	"slices"

	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// Selection names the commands to cancel: those with the IDs, or else all that are pending for a device.
type Selection struct {
	// Beside IDs, Tenant and Device are optional, and tell apart the commands that share an ID.
	Tenant, Device string
	IDs            []string
}

// Outcome says what cancelling has done to a command.
type Outcome string

// The outcomes. Only Cancelled promises that this call has kept the command from its device. None concerns the
// value that the brokers keep of a retained command.
const (
	Cancelled Outcome = "cancelled"
	// InFlight is on its way to the device. It is not sent again, and may yet be delivered.
	InFlight Outcome = "in-flight"
	// Unanswered was sent before and not acknowledged. It is not sent again, and its state is unknown.
	Unanswered Outcome = "unanswered"
	// Finished had a final state already, and keeps it.
	Finished Outcome = "finished"
)

// Cancellation is a command as it is after Cancel.
type Cancellation struct {
	store.Command
	Outcome Outcome
}

// Explain says the outcome in words.
func (c *Cancellation) Explain() string {
	if !c.Retain {
		return c.explainOutcome()
	}
	return c.explainOutcome() + "; but the brokers still retain its value, which the device gets when it subscribes: to clear that, publish an empty retained message to its topic"
}

func (c *Cancellation) explainOutcome() string {
	switch c.Outcome {
	case Cancelled:
		return "cancelled"
	case InFlight:
		return "on its way to the device, so it may yet be delivered; it is not sent again"
	case Unanswered:
		return "sent before and not acknowledged, so the device may have it; it is not sent again"
	default:
		return "had finished already, as " + string(c.State)
	}
}

// Select returns the commands of a selection, for Cancel. An ID that the store lacks gives ErrNoCommand, and one that
// several devices share is refused. Of the commands with one ID it takes only the pending ones, if there are any.
func (s *Service) Select(ctx context.Context, selection Selection) ([]store.Command, error) {
	query, err := CommandFilter{Tenant: selection.Tenant, Device: selection.Device}.query()
	if err != nil {
		return nil, err
	}
	if len(selection.IDs) == 0 {
		if selection.Device == "" {
			return nil, usage.Errorf("name the commands by their IDs, or give a tenant and a device for all that are pending for it")
		}
		query.State = store.CommandPending
		return s.collect(ctx, query)
	}
	var selected []store.Command
	seen := map[string]bool{}
	for _, given := range selection.IDs {
		query.ID = StoredID(given)
		if seen[query.ID] {
			continue
		}
		seen[query.ID] = true
		found, err := s.withID(ctx, query)
		if err != nil {
			return nil, err
		}
		selected = append(selected, found...)
	}
	return selected, nil
}

func (s *Service) withID(ctx context.Context, query store.CommandQuery) (found []store.Command, _ error) {
	if query.ID == "" {
		return nil, usage.Errorf("an ID is empty; give the one that was printed when the command was sent")
	}
	err := s.store.Commands(ctx, query, func(c store.Command) error {
		if len(found) > 0 && found[0].Device != c.Device {
			return usage.Errorf("commands for %q and for %q have the ID %.60q; give the tenant and the device too", found[0].Device, c.Device, query.ID)
		}
		found = append(found, c)
		return nil
	})
	if err == nil && len(found) == 0 {
		err = fmt.Errorf(`%w: none has the ID %.60q; "holdfast commands" lists them`, ErrNoCommand, query.ID)
	}
	if slices.ContainsFunc(found, isPending) {
		found = slices.DeleteFunc(found, func(c store.Command) bool { return !isPending(c) })
	}
	return found, err
}

func isPending(c store.Command) bool { return c.State == store.CommandPending }

// SharedID returns an ID that several of the pending commands have, and how many. The count is zero if there is none.
// Whoever names one ID may not know that it stands for more than one command.
func SharedID(commands []store.Command) (id string, count int) {
	counts := map[string]int{}
	for _, c := range commands {
		if !isPending(c) {
			continue
		}
		counts[c.ID]++
		if counts[c.ID] > max(count, 1) {
			id, count = c.ID, counts[c.ID]
		}
	}
	return id, count
}

// Cancel keeps commands from being sent, and says of each whether that came in time. By is who asks, for the history.
func (s *Service) Cancel(ctx context.Context, commands []store.Command, by string) ([]Cancellation, error) {
	ending := store.Ending{State: store.CommandCancelled, Cause: "cancelled by " + store.ValidText(by)}
	wasPending := map[string]bool{}
	for i := range commands {
		wasPending[commands[i].Key] = commands[i].State == store.CommandPending
	}
	// The newest go first, so that dispatch does not find the next one while those ahead of it end.
	commands = slices.Clone(commands)
	slices.Reverse(commands)
	ended, err := s.queue.End(ctx, commands, ending)
	if err != nil {
		return nil, err
	}
	cancellations := make([]Cancellation, len(ended))
	for i, c := range ended {
		cancellations[i] = Cancellation{c, outcomeOf(&c, wasPending[c.Key])}
	}
	return cancellations, nil
}

func outcomeOf(c *store.Command, wasPending bool) Outcome {
	switch {
	case c.State == store.CommandPending:
		return InFlight
	case wasPending && c.State == store.CommandCancelled:
		return Cancelled
	case wasPending && c.State == store.CommandUnknown:
		return Unanswered
	default:
		return Finished
	}
}

// TooLate is nil unless a device has or may get one of the commands.
func TooLate(cancellations []Cancellation) error {
	var late int
	for i := range cancellations {
		if cancellations[i].HasGoneOut() {
			late++
		}
	}
	if late == 0 {
		return nil
	}
	return fmt.Errorf("it is too late for %d of %d commands, which were sent already; only another command can undo one", late, len(cancellations))
}
