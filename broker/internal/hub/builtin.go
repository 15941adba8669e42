package hub

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// This file has the two channels that commands bring with them, and what sets them apart from other append channels.

// builtInRetention is for the clients that watch commands go by. The store has what lasts.
var builtInRetention = map[string]config.Retention{
	config.CommandsRoute: {Age: 24 * time.Hour, Bytes: 1 << 30},
	config.PresenceRoute: {Age: time.Minute, Bytes: 1 << 20},
}

// WithBuiltInChannels returns the configured channels, and those that commands bring with them.
func WithBuiltInChannels(configured map[string]config.Channel, commands config.Commands) map[string]config.Channel {
	all := map[string]config.Channel{}
	maps.Copy(all, configured)
	for name, route := range commands.Routes() {
		all[name] = config.Channel{Type: config.ChannelAppend, Filter: route.Filter, Ack: config.AckDisk, Retention: builtInRetention[name]}
	}
	return all
}

// withBuiltInRoutes lets commands alone decide on the built-in routes, also where the others are taken from a journal.
func withBuiltInRoutes(configured map[string]config.Route, commands config.Commands) map[string]config.Route {
	all := map[string]config.Route{}
	maps.Copy(all, configured)
	maps.DeleteFunc(all, func(name string, _ config.Route) bool { return config.IsBuiltInRoute(name) })
	maps.Copy(all, commands.Routes())
	return all
}

func (c *channelLog) holdsCommands() bool { return c != nil && c.Channel.Name == config.CommandsRoute }

func (c *channelLog) holdsPresence() bool { return c != nil && c.Channel.Name == config.PresenceRoute }

// builtInLast returns all channels, so that turning commands on moves no other in a report.
func (t *channelTable) builtInLast() []*channelLog {
	var configured, builtIn []*channelLog
	for _, in := range t.all {
		if config.IsBuiltInRoute(in.Channel.Name) {
			builtIn = append(builtIn, in)
		} else {
			configured = append(configured, in)
		}
	}
	return append(configured, builtIn...)
}

// builtInRoute returns the route of a built-in channel. Commands must be on.
func (t *channelTable) builtInRoute(name string) *route { return t.named(name).routes[0] }

// serves reports whether a client's subscription gets records from the channel, and so needs a place in it.
func (c *channelLog) serves(client *sessionKey, topicFilter string) bool {
	if !c.is(config.ChannelAppend) || c.holdsPresence() || !filter.Overlap(c.Channel.Filter, topicFilter) {
		return false
	}
	if !c.holdsCommands() {
		return true
	}
	own := ownCommands(config.Commands{Filter: c.Channel.Filter}, client)
	return own == "" || !filter.Covers(own, filter.Intersect(c.Channel.Filter, topicFilter))
}

// withholds reports whether the record is a command for this client, which gets it only through an offer. That holds
// after commands have been turned off too, since the copy here would be stale. The channel may be nil.
func (c *channelLog) withholds(client *sessionKey, topic string, offset uint64) bool {
	if !c.holdsCommands() {
		return false
	}
	if offset >= c.Channel.FilterSince {
		return isAddressee(config.Commands{Filter: c.Channel.Filter}, client, topic)
	}
	// The filter of that time is not known, so any level may have named the device.
	levels := strings.Split(topic, "/")
	tenant := slices.Index(levels, client.Tenant)
	return tenant >= 0 && slices.Contains(levels[tenant+1:], client.Name)
}

// withholdsFromAll is withholds for each member of a group.
func (c *channelLog) withholdsFromAll(g *group, topic string, offset uint64) bool {
	return c.holdsCommands() && !slices.ContainsFunc(g.members, func(sub *subscription) bool { return !c.withholds(sub.session.key, topic, offset) })
}

func isAddressee(commands config.Commands, client *sessionKey, topic string) bool {
	if client.Name == "" || !strings.Contains(topic, client.Name) {
		return false // this spares most watchers the splitting of the topic
	}
	tenant, name, isCommand := commands.Addressee(topic)
	return isCommand && tenant == client.Tenant && name == client.Name
}

// ownCommands returns the filter of a client's commands. It is empty if no command can be for that client.
func ownCommands(commands config.Commands, client *sessionKey) string {
	isLevel := func(text string) bool { return text != "" && !strings.ContainsAny(text, "/+#") }
	if !commands.On() || client.Tenant == config.SystemTenant || !isLevel(client.Tenant) || !isLevel(client.Name) {
		return ""
	}
	return commands.FilterOf(client.Tenant, client.Name)
}

// appendCommandFacts adds the user properties that tell ingest how a command was published. Admission has removed
// any of these names that the publisher set.
func appendCommandFacts(properties []byte, r *journal.Record, isReplay bool) []byte {
	properties = wire.AppendUserProperty(properties, mqtt.PropertyQoS, strconv.Itoa(int(r.QoS)))
	if r.Expires {
		properties = wire.AppendUserProperty(properties, mqtt.PropertyExpiry, strconv.FormatUint(uint64(r.Expiry), 10))
	}
	if r.Retain {
		properties = wire.AppendUserProperty(properties, mqtt.PropertyRetain, "1")
	}
	if isReplay {
		properties = wire.AppendUserProperty(properties, mqtt.PropertyReplay, "1")
	}
	return properties
}
