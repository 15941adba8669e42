package command

import (
	"context"
	"maps"
	"slices"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// overBound returns the indexes of the pending commands for which their devices' queues have no room. Senders
// do not wait for each other, so each of several at one moment may take the last place.
func (q *Queue) overBound(ctx context.Context, commands []store.Command, bound int) (excess []int, _ error) {
	added := map[store.DeviceID]int{}
	for i := range commands {
		if commands[i].State == store.CommandPending {
			added[commands[i].Device]++
		}
	}
	pending := map[store.DeviceID]int{}
	for devices := range slices.Chunk(slices.Collect(maps.Keys(added)), store.MaxDevicesPerCall) {
		counts, err := q.store.CountPending(ctx, devices)
		if err != nil {
			return nil, err
		}
		maps.Copy(pending, counts)
	}
	isCrowded := func(c *store.Command) bool {
		return c.State == store.CommandPending && pending[c.Device]+added[c.Device] > bound
	}
	var crowded []store.Command
	var indexes []int
	for i := range commands {
		if isCrowded(&commands[i]) {
			crowded, indexes = append(crowded, commands[i]), append(indexes, i)
		}
	}

	// A resend takes no room, and neither does a command that replaces another.
	known, err := q.find(ctx, crowded)
	if err != nil {
		return nil, err
	}
	rivals, err := q.rivalsOf(ctx, crowded)
	if err != nil {
		return nil, err
	}
	for n, c := range crowded {
		if _, isResend := known[c.Key]; isResend || len(rivals[replacementOf(&c)]) > 0 {
			continue
		}
		if pending[c.Device] >= bound {
			excess = append(excess, indexes[n])
			continue
		}
		pending[c.Device]++
		known[c.Key] = c
		if c.Replaces != "" {
			rivals[replacementOf(&c)] = crowded[n : n+1]
		}
	}
	return excess, nil
}
