package hub

import (
	"fmt"
	"maps"
	"slices"

	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/internal/config"
)

// ChannelState is what the journal keeps of a channel's configuration.
func ChannelState(name string, rules config.Channel) *journal.ChannelState {
	return &journal.ChannelState{
		Name: name, Type: string(rules.Type), Filter: rules.Filter,
		MaxAge: rules.Retention.Age, MaxBytes: int64(rules.Retention.Bytes), MaxRecords: rules.Retention.Records,
	}
}

// configure gives each configured channel its log. The others stay retired. Logs take a new identity,
// unless the journal is read-only and so gets no new records.
func (t *channelTable) configure(readOnly bool) error {
	for _, name := range slices.Sorted(maps.Keys(t.env.Channels)) {
		t.configureChannel(name, t.env.Channels[name], readOnly)
	}
	for _, c := range t.all {
		if !c.retired {
			continue
		}
		if len(c.workQueues) > 0 && c.workQueues[0].cursor.Position() < c.End {
			return fmt.Errorf("queue %[1]s has left the configuration, but its records from offset %[2]d on are not all done; "+
				`put it back and let its workers finish, or put it back and give them up with "holdfast seek %[1]s --to end --discard"`,
				c.Channel.Name, c.workQueues[0].cursor.Position())
		}
		if c.Len() > 0 {
			t.env.Logger.Warn("a channel has left the configuration and still has records", "channel", c.Channel.Name, "records", c.Len())
		}
	}
	return nil
}

// reconfigure is configure for a hub that runs. Only a built-in channel can have left, or have another filter.
// It returns the channels whose topics have changed.
func (t *channelTable) reconfigure() (changed []*channelLog) {
	for _, c := range t.all {
		if _, stays := t.env.Channels[c.Channel.Name]; !stays && !c.retired {
			c.retired = true
			changed = append(changed, c)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.env.Channels)) {
		rules := t.env.Channels[name]
		if c := t.named(name); c.is(rules.Type) {
			if c.Channel.Filter != rules.Filter {
				changed = append(changed, c)
			}
			c.setRules(name, rules)
		} else {
			changed = append(changed, t.configureChannel(name, rules, false))
		}
	}
	return changed
}

func (t *channelTable) configureChannel(name string, rules config.Channel, readOnly bool) *channelLog {
	i := slices.IndexFunc(t.all, func(c *channelLog) bool { return c.Channel.Name == name && c.hasType(rules.Type) })
	var c *channelLog
	if i < 0 {
		c = t.add(journal.LogState{Serial: t.env.newSerial(), Identity: t.newIdentity()})
	} else {
		c = t.all[i]
		if !readOnly {
			c.renewIdentity(t.env.batch, t.newIdentity())
		}
	}
	c.setRules(name, rules)
	if rules.Type == config.ChannelQueue {
		workers := t.index.groupFor(groupKey{kind: journal.GroupWorkers, name: name})
		t.consumers.placeIn(c, workers, true)
	}
	return c
}

func (c *channelLog) setRules(name string, rules config.Channel) {
	state := ChannelState(name, rules)
	state.FilterSince = c.End
	if c.Channel != nil && c.Channel.Filter == state.Filter {
		state.FilterSince = c.Channel.FilterSince
	}
	c.Channel, c.rules = state, rules
	c.retired = false
	c.unsaved = true
}

// newIdentity is never zero.
func (t *channelTable) newIdentity() uint64 { return t.env.Random() | 1 }

// configureRoutes gives each route its consumer, so that records wait for ingest from the first start on.
func (t *channelTable) configureRoutes() error {
	current := map[*consumer]bool{}
	for _, name := range slices.Sorted(maps.Keys(t.env.Routes)) {
		wanted := t.env.Routes[name].Filter
		in := t.covering(config.ChannelAppend, wanted)
		if in == nil {
			return uncoveredRoute(name, wanted)
		}
		c := t.consumers.placeIn(in, t.index.groupFor(routeKey(name)), false)
		c.asRoute().setFilter(wanted)
		t.consumers.changed(c)
		current[c] = true
	}
	for _, g := range t.index.groups {
		if !g.key.isRoute() {
			continue
		}
		if err := t.retireRoute(g, current); err != nil {
			return err
		}
	}
	return nil
}

func routeKey(name string) groupKey { return groupKey{kind: journal.GroupRoute, name: name} }

func uncoveredRoute(name, wanted string) error {
	return fmt.Errorf("route %s does not lie within an append channel; add a channel with the filter %q", name, wanted)
}

// renameRoute gives a route that has no member another name. Its positions stay.
func (t *channelTable) renameRoute(g *group, name string) {
	delete(t.index.groups, g.key)
	g.key = routeKey(name)
	t.index.groups[g.key] = g
	t.env.batch.PutGroup(&journal.GroupState{Serial: g.serial, Kind: g.key.kind, Name: name})
}

// retireRoute ends a route's consumers of the channels that it has left. One with a backlog stays
// until that is stored, which takes an ingest, and so a route that is still configured.
func (t *channelTable) retireRoute(g *group, current map[*consumer]bool) error {
	_, configured := t.env.Routes[g.key.name]
	for _, c := range slices.Clone(g.consumers) {
		if current[c] {
			continue
		}
		route := c.asRoute()
		route.closeFilter()
		t.consumers.changed(c)
		// Reports of devices are out of date by the time that commands are turned on again.
		hasBacklog := !c.channel.holdsPresence() && route.skipOthers(t.consumers)
		if !hasBacklog {
			t.consumers.remove(c)
		} else if !configured {
			return fmt.Errorf("route %[1]s has left the configuration, but ingest has not stored its records from offset %[3]d on; "+
				`put it back and let ingest finish, or put it back and give them up with "holdfast seek %[2]s --route %[1]s --to end --discard"`,
				g.key.name, c.channel.Channel.Name, c.cursor.Position())
		}
	}
	if !configured {
		t.index.removeGroup(g)
	}
	return nil
}
