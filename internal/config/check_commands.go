package config

import (
	"fmt"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
)

const (
	commandFilterKey   = "commands.filter"
	maxPendingCommands = 100_000
	maxCommandTimeout  = time.Hour
	// MaxCommandTTL is the longest that a command can wait.
	MaxCommandTTL = 10 * 365 * 24 * time.Hour
)

func (c checker) checkCommands() {
	if !c.has("commands") {
		return
	}
	c.checkCommandFilter(commandFilterKey, c.Commands.Filter)
	if c.Commands.TTL < time.Second || c.Commands.TTL > MaxCommandTTL {
		c.add("commands.ttl", "every command needs an end; write a duration from 1s to 3650d, such as 168h")
	}
	if c.Commands.Keep < time.Minute {
		c.add("commands.keep", "a resend is known as a duplicate only while its command is kept; write 1m or more, such as 30d")
	}
	if c.Commands.Pending < 1 || c.Commands.Pending > maxPendingCommands {
		c.add("commands.pending", "this bounds each device's queue and cannot be turned off; write a number from 1 to %d", maxPendingCommands)
	}
	if c.Commands.Timeout < time.Second || c.Commands.Timeout > maxCommandTimeout {
		c.add("commands.timeout", "this is out of range; choose from 1s to 1h")
	}
	c.checkCommandCollections()
	if len(c.OwnBrokerNames()) == 0 {
		c.refuseCommands("commands go through Holdfast's own brokers, and this configuration has none", c.isFromBase(commandFilterKey))
	}
}

// checkCommandCollections is for MongoDB alone, since SQLite's tables have names that no tenant's can have.
func (c checker) checkCommandCollections() {
	if _, isSQLite := SQLitePath(c.Store.URL); isSQLite {
		return
	}
	for _, name := range sortedKeys(c.Tenants) {
		key, tenant := "tenants."+name+".collection", c.Tenants[name]
		if c.Commands.On() && tenant.Database == "" && (tenant.Collection == "commands" || tenant.Collection == "devices") {
			c.refuseCommands("commands need the collection "+tenant.Collection+", and "+key+" has it", c.isFromBase(commandFilterKey) && !c.isFromBase(key))
		}
	}
}

// refuseCommands is for another setting that leaves no room for commands. An overlay may be older than the commands
// that init has written beneath it, and has to go on working. So those give way, and any others are an error.
func (c checker) refuseCommands(cause string, givesWay bool) {
	if !givesWay {
		c.add(commandFilterKey, "%s; change one of the two, or remove commands (in a --config file, set it to null)", cause)
		return
	}
	c.warn(commandFilterKey, c.hideSecrets("commands are off: "+cause+"; change that, or remove commands (in a --config file, set it to null)"))
	c.Commands.Filter = ""
}

func (c checker) isFromBase(key string) bool { return c.position(key).File == c.position("").File }

func (c checker) checkCommandFilter(key, text string) {
	const example = "+/+/commands/#"
	switch err := filter.Check(text); {
	case text == "":
		c.add(key, "this is missing; add a filter such as %s", example)
	case err != nil:
		c.add(key, "%q is not a topic filter: %v", text, err)
	case strings.HasPrefix(text, "$"):
		c.add(key, "%q starts with $, which is for the broker's own topics; write a filter such as %s", text, example)
	case len(singleWildcards(text)) != 2:
		c.add(key, "%q needs exactly two levels that are +, the first for the tenant and the second for the device, as in %s", text, example)
	}
	if c.isFaulty(key) {
		return
	}
	for _, name := range sortedKeys(c.Channels) {
		if other := "channels." + name + ".filter"; !c.isFaulty(other) && filter.Overlap(text, c.Channels[name].Filter) {
			cause := fmt.Sprintf("%q overlaps %q of channels.%s (%s), and commands need a channel of their own", text, c.Channels[name].Filter, name, c.position(other))
			c.refuseCommands(cause, c.isFromBase(key) && !c.isFromBase(other))
			return
		}
	}
}

func (c checker) checkExpect(key string, role Role) {
	const shortest = time.Second
	switch {
	case role.Expect == 0:
	case role.Expect < shortest:
		c.add(key, "this is too short to tell; write a duration such as 1h, or 0 to expect nothing")
	case role.Type != ClientDevice:
		c.add(key, "only devices are recorded, and this role's type is %s; remove this key", role.Type)
	case !c.Commands.On():
		c.warn(key, "devices are recorded only with commands, so none counts as silent; add commands: {filter: +/+/commands/#}")
	}
}
