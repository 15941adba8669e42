package command

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// maxSwaps bounds how often a change starts again because another process has changed the same document.
const maxSwaps = 20

var errContended = errors.New("other processes keep changing the same documents; try again")

// Queue accepts and ends commands. It is safe for concurrent use.
type Queue struct {
	store store.CommandInserter

	mutex       sync.Mutex
	lastArrival time.Time
}

// NewQueue returns the queue in a store.
func NewQueue(s store.CommandInserter) *Queue { return &Queue{store: s} }

// Sent is a request's command, as the store has it.
type Sent struct {
	store.Command
	// Repeated says that the store had it already, from an earlier request with the same ID and content.
	Repeated bool
}

// Send stores the requests' commands, in this order. If one is refused, it stores none.
func (q *Queue) Send(ctx context.Context, settings Settings, requests ...Request) ([]Sent, error) {
	if !settings.On() {
		return nil, ErrOff
	}
	now, err := q.store.Now(ctx)
	if err != nil {
		return nil, err
	}
	var restored time.Time
	if slices.ContainsFunc(requests, func(r Request) bool { return !r.CausedAt.IsZero() }) {
		restored, err = restoredAt(ctx, q.store)
		if err != nil {
			return nil, err
		}
	}
	commands := make([]store.Command, len(requests))
	for i := range requests {
		commands[i], err = requests[i].command(settings, q.nextArrival(now))
		if err != nil {
			return nil, err
		}
		if caused := requests[i].CausedAt; !caused.IsZero() && caused.Before(restored) {
			commands[i].Restore(now)
		}
	}
	excess, err := q.overBound(ctx, commands, settings.Pending)
	if err != nil {
		return nil, err
	}
	if len(excess) > 0 {
		return nil, queueFull(commands[excess[0]].Device, settings)
	}
	taken, err := q.insert(ctx, commands)
	if err == nil {
		err = q.replace(ctx, commands, now)
	}
	if err != nil {
		return nil, err
	}
	return q.asStored(ctx, commands, taken)
}

// nextArrival never gives a time twice, so that one sender's commands keep their order.
func (q *Queue) nextArrival(now time.Time) time.Time {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.lastArrival = time.Unix(0, max(now.UnixNano(), q.lastArrival.UnixNano()+1))
	return q.lastArrival
}

func queueFull(device store.DeviceID, settings Settings) error {
	return fmt.Errorf(`%w: %d commands wait for %q, which is commands.pending; cancel some with "holdfast commands cancel", or give commands that outdate each other one key`,
		ErrQueueFull, settings.Pending, device.String())
}

func (q *Queue) asStored(ctx context.Context, commands []store.Command, taken []bool) ([]Sent, error) {
	var repeated []store.Command
	for i := range commands {
		if taken[i] {
			repeated = append(repeated, commands[i])
		}
	}
	originals, err := q.find(ctx, repeated)
	if err != nil {
		return nil, err
	}
	sent := make([]Sent, len(commands))
	for i, c := range commands {
		if original, found := originals[c.Key]; found && taken[i] {
			c = original
		}
		sent[i] = Sent{c, taken[i]}
	}
	return sent, nil
}

// find returns, by key, what the store has of these commands.
func (q *Queue) find(ctx context.Context, commands []store.Command) (map[string]store.Command, error) {
	found := map[string]store.Command{}
	for chunk := range slices.Chunk(commands, store.MaxDevicesPerCall) {
		var query store.CommandQuery
		for i := range chunk {
			query.Keys = append(query.Keys, chunk[i].Key)
		}
		err := q.store.Commands(ctx, query, func(c store.Command) error {
			found[c.Key] = c
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

func (q *Queue) insert(ctx context.Context, commands []store.Command) (taken []bool, _ error) {
	for chunk := range slices.Chunk(commands, store.MaxDevicesPerCall) {
		some, err := q.store.InsertCommands(ctx, chunk)
		if err != nil {
			return nil, err
		}
		taken = append(taken, some...)
	}
	return taken, nil
}

// replace ends all but the newest of the pending commands that share a key with one of these. It follows their
// insert, so of two senders at once at least one sees both commands.
func (q *Queue) replace(ctx context.Context, commands []store.Command, now time.Time) error {
	rivals, err := q.rivalsOf(ctx, commands)
	if err != nil {
		return err
	}
	var outdated []store.Command
	for _, same := range rivals {
		outdated = append(outdated, same[:len(same)-1]...)
	}
	_, err = q.change(ctx, outdated, func(c *store.Command) bool {
		same := rivals[replacementOf(c)]
		return end(c, now, store.Ending{State: store.CommandReplaced, Cause: "the command " + same[len(same)-1].ID + " has the same key"})
	})
	return err
}

// backdate gives an unsent command the place of its earliest copy, since copies reach the store in any order.
func (q *Queue) backdate(ctx context.Context, commands []store.Command, taken []bool) error {
	earliest := map[string]int64{}
	var copies []store.Command
	for i, c := range commands {
		if known, isKnown := earliest[c.Key]; taken[i] && c.State == store.CommandPending && (!isKnown || c.Arrived < known) {
			earliest[c.Key] = c.Arrived
			copies = append(copies, c)
		}
	}
	stored, err := q.find(ctx, copies)
	if err != nil {
		return err
	}
	_, err = q.change(ctx, slices.Collect(maps.Values(stored)), func(c *store.Command) bool {
		if c.State != store.CommandPending || c.HasGoneOut() || c.Arrived <= earliest[c.Key] {
			return false
		}
		c.Arrived = earliest[c.Key]
		return true
	})
	return err
}

func replacementOf(c *store.Command) store.Replacement {
	return store.Replacement{Device: c.Device, Key: c.Replaces}
}

// rivalsOf returns the store's pending commands that share a key with one of these, the oldest first.
func (q *Queue) rivalsOf(ctx context.Context, commands []store.Command) (map[store.Replacement][]store.Command, error) {
	wanted := map[store.Replacement]bool{}
	for i := range commands {
		if c := &commands[i]; c.Replaces != "" && c.State == store.CommandPending {
			wanted[replacementOf(c)] = true
		}
	}
	rivals := map[store.Replacement][]store.Command{}
	for chunk := range slices.Chunk(slices.Collect(maps.Keys(wanted)), store.MaxDevicesPerCall) {
		err := q.store.Commands(ctx, store.CommandQuery{Replacing: chunk}, func(c store.Command) error {
			rivals[replacementOf(&c)] = append(rivals[replacementOf(&c)], c)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return rivals, nil
}

// End asks that commands end unsent, as cancelled or expired. It returns each as it is afterwards. One that is on its
// way to the device stays pending with an Ending, and one that had finished stays as it was.
func (q *Queue) End(ctx context.Context, commands []store.Command, ending store.Ending) ([]store.Command, error) {
	now, err := q.store.Now(ctx)
	if err != nil {
		return nil, err
	}
	return q.change(ctx, commands, func(c *store.Command) bool { return end(c, now, ending) })
}

func end(c *store.Command, now time.Time, ending store.Ending) (changed bool) {
	if c.State != store.CommandPending || c.Ending != nil {
		return false
	}
	c.End(now, ending.State, ending.Cause)
	return true
}

// change saves what alter changes, and starts again with each command that another process has changed first.
func (q *Queue) change(ctx context.Context, commands []store.Command, alter func(*store.Command) (changed bool)) (results []store.Command, _ error) {
	for range maxSwaps {
		var changed, stale []store.Command
		for _, c := range commands {
			if alter(&c) {
				changed = append(changed, c)
			} else {
				results = append(results, c)
			}
		}
		for chunk := range slices.Chunk(changed, store.MaxDevicesPerCall) {
			swapped, err := q.store.SwapCommands(ctx, chunk)
			if err != nil {
				return nil, err
			}
			for i := range chunk {
				if swapped[i] {
					results = append(results, chunk[i])
				} else {
					stale = append(stale, chunk[i])
				}
			}
		}
		current, err := q.find(ctx, stale)
		if err != nil || len(current) == 0 {
			slices.SortFunc(results, byOrder)
			return results, err
		}
		commands = slices.Collect(maps.Values(current))
	}
	return nil, errContended
}

func byOrder(a, b store.Command) int { return a.Order().Compare(b.Order()) }
