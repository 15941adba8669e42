package dispatch

import (
	"context"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/command"
	"github.com/holdfast-mqtt/holdfast/internal/model/presence"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	censusInterval = time.Second
	// While no broker changes, counting takes a censusShare-th of the time at most, and waits at least restingCensus.
	censusShare   = 50
	restingCensus = 3 * time.Second
	// A count that is short shortCounts times in a row is no passing difference. A broker is then asked to report
	// all its devices, but not again within reportAgainAfter.
	shortCounts      = 3
	reportAgainAfter = time.Minute
)

// census keeps devices true where a broker cannot: it takes the devices of a run that is over offline, and has a
// broker report again when the store lacks some of its devices, as after a restore or a cut in the network.
type census struct {
	*Worker
	leases  *leases
	brokers *fleet

	next time.Time
	// seen is by each broker's name.
	seen map[string]brokerCensus
}

type brokerCensus struct {
	// run is empty for a broker that is lost.
	run presence.Run
	// short counts the passes in a row in which the store had fewer of its devices online than it had.
	short      int
	reportedAt time.Time
}

func (c *census) pass(ctx context.Context) error {
	if !c.leases.leads() {
		c.seen = nil
		return errNotDue
	}
	if changed := c.noteRuns(); !changed && time.Now().Before(c.next) {
		return errNotDue
	}
	c.next = time.Time{}
	started := time.Now()
	online, err := c.store.OnlineRuns(ctx)
	if err != nil {
		return err
	}
	rest := max(censusShare*time.Since(started), restingCensus)
	for run := range online {
		if lastHeard, isOver := c.isOver(ctx, run); isOver {
			if err := c.lose(ctx, run, lastHeard); err != nil {
				return err
			}
		}
	}
	for _, b := range c.brokers.members {
		if isShort := c.compare(ctx, b, online); isShort {
			rest = 0
		}
	}
	c.next = started.Add(rest)
	return nil
}

// noteRuns reports whether a broker has been lost, has come back or has restarted.
func (c *census) noteRuns() (changed bool) {
	if c.seen == nil {
		c.seen, changed = map[string]brokerCensus{}, true
	}
	for _, b := range c.brokers.members {
		state, _ := b.lastHeard()
		if c.isLost(b) {
			state.Run = ""
		}
		if c.seen[b.Name].run != state.Run {
			c.seen[b.Name], changed = brokerCensus{run: state.Run}, true
		}
	}
	return changed
}

func (c *census) isLost(b *broker) bool { return b.silent().length >= c.timing.lostAfter }

// isOver is for a run that the store has just shown. lastHeard is zero unless this worker knows when it ended.
func (c *census) isOver(ctx context.Context, run presence.Run) (lastHeard time.Time, _ bool) {
	b := c.brokers.of(run)
	if b == nil {
		return time.Time{}, true
	}
	state, heardAt := b.lastHeard()
	switch {
	case state.Run == run:
		return heardAt, c.isLost(b)
	case c.isLost(b):
		return time.Time{}, true
	}
	// The run may be newer than the last answer.
	state, err := b.askState(ctx)
	return time.Time{}, err == nil && state.Run != run
}

func (c *census) lose(ctx context.Context, run presence.Run, at time.Time) error {
	if at.IsZero() {
		at = time.Now()
	}
	c.logger.Info("a broker was lost, so its devices are offline", "broker", run.Broker())
	lose := func(d *store.Device) { d.Lose(run, at) }
	query := store.DeviceQuery{Run: run, Limit: store.MaxDevicesPerCall}
	for {
		var devices []store.DeviceID
		err := c.store.Devices(ctx, query, func(d store.Device) error {
			devices = append(devices, d.DeviceID)
			return nil
		})
		if err != nil || len(devices) == 0 {
			return err
		}
		if err := command.ChangeDevices(ctx, c.store, devices, lose); err != nil {
			return err
		}
		query.After = devices[len(devices)-1]
	}
}

// compare reports whether the store is short of a broker's devices, and another count is needed soon.
func (c *census) compare(ctx context.Context, b *broker, online map[presence.Run]int) (isShort bool) {
	seen := c.seen[b.Name]
	state, _ := b.lastHeard()
	switch {
	case seen.run == "" || online[state.Run] >= state.Online || time.Since(seen.reportedAt) < reportAgainAfter:
		seen.short = 0
	case !state.PresenceWaits:
		seen.short++
	}
	if seen.short >= shortCounts {
		call, cancel := context.WithTimeout(ctx, stateTimeout)
		defer cancel()
		if _, err := b.Client.ReportAll(call); err == nil {
			seen.short, seen.reportedAt = 0, time.Now()
		}
	}
	c.seen[b.Name] = seen
	return seen.short > 0
}
