package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
)

// use is a filter and the key that holds it.
type use struct{ key, filter string }

// checkTopicDesign warns of topic layouts that work but cost something. It needs valid filters.
func (c checker) checkTopicDesign() {
	uses := c.filterUses()
	for _, u := range uses {
		if strings.HasPrefix(u.filter, "/") {
			c.warn(u.key, fmt.Sprintf("%q has a leading slash, which adds an empty level that every topic and subscription must repeat; leave it out", u.filter))
		}
	}
	// Only the roles show every topic that is in use, and another maker's broker has its own.
	if len(c.OwnBrokerNames()) == 0 || len(c.Roles) == 0 {
		return
	}
	c.checkDeviceReplays()
	c.checkConstantLevels(slices.DeleteFunc(uses, func(u use) bool { return u.filter == "#" }))
	if len(c.OwnBrokerNames()) == len(c.Brokers) {
		c.checkRoutesReachable()
	}
}

func (c checker) filterUses() []use {
	var uses []use
	for _, name := range sortedKeys(c.Channels) {
		uses = append(uses, use{"channels." + name + ".filter", c.Channels[name].Filter})
	}
	for _, name := range sortedKeys(c.Routes) {
		uses = append(uses, use{"routes." + name + ".filter", c.Routes[name].Filter})
	}
	for _, name := range sortedKeys(c.Roles) {
		for i, rule := range c.Roles[name].Publish {
			uses = append(uses, use{element("roles."+name+".publish", i), rule})
		}
		for i, rule := range c.Roles[name].Subscribe {
			uses = append(uses, use{element("roles."+name+".subscribe", i), rule})
		}
	}
	return uses
}

func (c checker) checkConstantLevels(uses []use) {
	if len(uses) < 2 {
		return
	}
	for i, word := range strings.Split(uses[0].filter, "/") {
		differs := func(u use) bool {
			levels := strings.Split(u.filter, "/")
			return i >= len(levels) || levels[i] != word
		}
		if word != "" && !strings.ContainsAny(word, "+#{") && !slices.ContainsFunc(uses, differs) {
			c.warn(uses[0].key, fmt.Sprintf("level %d never varies: it is %q in every channel, route and role, so it lengthens each message and tells none apart; leave it out", i+1, word))
		}
	}
}

func (c checker) checkRoutesReachable() {
	for _, name := range sortedKeys(c.Routes) {
		text, reachable := c.Routes[name].Filter, false
		for _, role := range c.Roles {
			reachable = reachable || slices.ContainsFunc(role.Publish, func(rule string) bool { return filter.Overlap(anyone.Replace(rule), text) })
		}
		if !reachable {
			c.warn("routes."+name+".filter", fmt.Sprintf("no role may publish to %q, so this route gets no message; add the topics to a role's publish list", text))
		}
	}
}

// anyone turns a role's rule into the filter for all of its holders.
var anyone = strings.NewReplacer("{tenant}", "+", "{name}", "+")

// checkDeviceReplays warns of devices that would be sent a channel's history, and carry out old commands.
func (c checker) checkDeviceReplays() {
	for _, name := range sortedKeys(c.Roles) {
		role := c.Roles[name]
		if role.Type != ClientDevice {
			continue
		}
		for i, rule := range role.Subscribe {
			for _, channel := range sortedKeys(c.Channels) {
				if in := c.Channels[channel]; in.Type == ChannelAppend && role.reaches(rule, in.Filter) {
					c.warn(element("roles."+name+".subscribe", i), fmt.Sprintf("a device may subscribe within the append channel %s, so its first persistent session gets every "+
						"old message there, commands too; narrow channels.%[1]s.filter or this rule until they do not overlap, or give the role type: application", channel))
				}
			}
		}
	}
}

// reaches reports whether one of the role's subscribe rules lets a holder read some topic of a filter.
func (r Role) reaches(rule, topics string) bool {
	isDenied := slices.ContainsFunc(r.Deny, func(denial string) bool { return filter.Covers(denial, rule) || filter.Covers(denial, topics) })
	isMounted := r.Mount.Subscribe == "" || filter.Overlap(anyone.Replace(r.Mount.Subscribe)+"#", topics)
	return filter.Overlap(anyone.Replace(rule), topics) && isMounted && !isDenied
}
