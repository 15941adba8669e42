package config

import (
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/mqtt"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
)

// The channels and routes that commands bring with them. No configured one can have such a name.
const (
	CommandsRoute = "_commands"
	PresenceRoute = "_presence"
)

// Commands turn on the queue of commands in the store, and with it the record of devices.
type Commands struct {
	// Filter selects the topics of commands, and is empty while they are off. Its first + stands for the
	// tenant, and its second for the device.
	Filter string `yaml:"filter" json:"filter"`
	// TTL is how long a command waits for its device, unless it has a time of its own.
	TTL time.Duration `yaml:"ttl" json:"ttl"`
	// Keep is how long a finished command stays in the store.
	Keep time.Duration `yaml:"keep" json:"keep"`
	// Pending bounds the commands that wait for one device.
	Pending int `yaml:"pending" json:"pending"`
	// Timeout is how long a connected device has to acknowledge a command, or to subscribe to it.
	Timeout time.Duration `yaml:"timeout" json:"timeout"`
}

// DefaultCommands returns the settings that apply where the configuration is silent. They have no filter.
func DefaultCommands() Commands {
	return Commands{TTL: 168 * time.Hour, Keep: 720 * time.Hour, Pending: 1000, Timeout: 30 * time.Second}
}

// On reports whether the installation has commands.
func (c Commands) On() bool { return c.Filter != "" }

// Routes returns the routes that carry commands and presence from Holdfast's own brokers to the store. Each
// reads an append channel of the same name and filter.
func (c Commands) Routes() map[string]Route {
	if !c.On() {
		return nil
	}
	return map[string]Route{CommandsRoute: {Filter: c.Filter}, PresenceRoute: {Filter: mqtt.PresenceTopic}}
}

// IsBuiltInRoute reports whether a route or a channel is one of Commands.Routes. Its records never become messages.
func IsBuiltInRoute(name string) bool { return name == CommandsRoute || name == PresenceRoute }

// Addressee returns the device that a topic's commands are for. isCommand is false for a topic outside the filter.
func (c Commands) Addressee(topic string) (tenant, device string, isCommand bool) {
	if !c.On() || !filter.Match(c.Filter, topic) {
		return "", "", false
	}
	levels := strings.Split(topic, "/")
	wildcards := singleWildcards(c.Filter)
	return levels[wildcards[0]], levels[wildcards[1]], true
}

// FilterOf returns the filter of one device's commands. The names must each be one level, without wildcards.
func (c Commands) FilterOf(tenant, device string) string {
	return strings.Replace(strings.Replace(c.Filter, "+", tenant, 1), "+", device, 1)
}

// singleWildcards returns the indexes of a filter's levels that are +.
func singleWildcards(text string) (indexes []int) {
	for i, level := range strings.Split(text, "/") {
		if level == "+" {
			indexes = append(indexes, i)
		}
	}
	return indexes
}
