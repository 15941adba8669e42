package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
)

func (c checker) checkRoutes() {
	if len(c.Routes) == 0 {
		c.warn("routes", "there is no route, so no message is stored; add one")
	}
	filters := map[string]string{}
	for name, route := range c.Routes {
		checkChoice(c, "routes."+name+".policy", route.Policy, PolicyStrict, PolicyLenient)
		filters[name] = route.Filter
	}
	c.checkDisjoint("routes", filters, "a message is stored by one route")
	for _, name := range sortedKeys(c.Routes) {
		c.checkReadRules(name)
		if key := "routes." + name; !c.isFaulty(key + ".filter") {
			c.checkTenantLevel(key+".tenant_level", c.Routes[name])
			if c.Routes[name].TenantLevel == 0 && len(c.OwnBrokerNames()) < len(c.Brokers) {
				c.warn(key, "another maker's broker does not check t, so any device there can write as any tenant; set tenant_level")
			}
		}
	}
	// Channels exist only on our brokers, and a wrong filter would make all that follows wrong.
	if len(c.OwnBrokerNames()) == 0 || anyFilterFaulty(c, "channels", c.Channels) || anyFilterFaulty(c, "routes", c.Routes) {
		return
	}
	for _, name := range sortedKeys(c.Routes) {
		c.checkRouteChannel(name)
	}
	for _, name := range sortedKeys(c.Channels) {
		if channel := c.Channels[name]; channel.Type == ChannelAppend && channel.Ack == AckStored && !coveredByAny(channel.Filter, slices.Collect(maps.Values(filters))) {
			c.add("channels."+name+".ack", "routes do not cover all of %q, so some publishers would wait for ever; give a route that filter, or write ack: disk", channel.Filter)
		}
	}
}

func anyFilterFaulty[V any](c checker, section string, entries map[string]V) bool {
	return c.isFaulty(section) || slices.ContainsFunc(sortedKeys(entries), func(name string) bool { return c.isFaulty(section + "." + name + ".filter") })
}

func (c checker) checkDisjoint(section string, filters map[string]string, reason string) {
	var valid []string
	for _, name := range sortedKeys(filters) {
		key, text := section+"."+name+".filter", filters[name]
		switch err := filter.Check(text); {
		case text == "":
			c.add(key, "this is missing; add a filter such as +/+/telemetry/#, in quotes if it starts with #")
		case err != nil:
			c.add(key, "%q is not a topic filter: %v", text, err)
		case strings.HasPrefix(text, "$"):
			c.add(key, "%q starts with $, which is for the broker's own topics; write the plain filter, with no $share", text)
		case strings.Contains(text, "{tenant}") || strings.Contains(text, "{name}"):
			c.add(key, "%q has a placeholder, and those work only in roles; write + for any tenant or name", text)
		}
		if c.isFaulty(key) {
			continue
		}
		for _, other := range valid {
			if filter.Overlap(text, filters[other]) {
				c.add(key, "%q overlaps %q of %s.%s (%s), and %s; narrow one filter, or remove one entry (in a --config file, set it to null)",
					text, filters[other], section, other, c.position(section+"."+other+".filter"), reason)
			}
		}
		valid = append(valid, name)
	}
}

func (c checker) checkTenantLevel(key string, route Route) {
	if route.TenantLevel == 0 {
		return
	}
	levels := strings.Split(route.Filter, "/")
	if route.TenantLevel > len(levels) {
		c.add(key, "the filter %q has only %d levels; count them from 1", route.Filter, len(levels))
		return
	}
	level := levels[route.TenantLevel-1]
	if _, err := envelope.ParseTenant(level); err != nil && level != "+" && level != "#" {
		c.add(key, "level %d of %q is a fixed word and never a tenant, so every message would fail; count the levels from 1", route.TenantLevel, route.Filter)
	}
}

func (c checker) checkRouteChannel(route string) {
	text := c.Routes[route].Filter
	for name, channel := range c.Channels {
		if channel.Type != ChannelAppend || !filter.Covers(channel.Filter, text) {
			continue
		}
		const why = "a replay would store deleted messages again"
		if age := channel.Retention.Age; c.Store.Keep != 0 && age == 0 {
			c.add("store.keep", "channel %s has no retention age, so %s; give it an age no longer than this, or write keep: 0", name, why)
		} else if c.Store.Keep != 0 && c.Store.Keep < age {
			c.add("store.keep", "this is shorter than the retention age of channel %s (%s), so %s; raise it, or lower that age", name, age, why)
		}
		return
	}
	c.add("routes."+route+".filter", "%q does not lie within one append channel, so its messages would not wait for ingest; add a channel with this filter, or widen one", text)
}
