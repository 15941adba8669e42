package config

import (
	"cmp"
	"time"
)

const (
	defaultStoreURL = "sqlite:holdfast.db"
	defaultConsole  = "127.0.0.1:8080"
)

func fillDefaults(c *Config, r *report) {
	for _, broker := range c.Brokers {
		for name, listener := range broker.Listeners {
			listener.Protocol, listener.TLS = cmp.Or(listener.Protocol, ProtocolMQTT), cmp.Or(listener.TLS, TLSMutual)
			if listener.Auth == nil && listener.TLS != TLSNone {
				listener.Auth = []AuthMethod{AuthX509}
			}
			broker.Listeners[name] = listener
		}
	}
	fillQuotas(c, r)
	for name, channel := range c.Channels {
		channel.Type, channel.Ack = cmp.Or(channel.Type, ChannelAppend), cmp.Or(channel.Ack, AckDisk)
		key := "channels." + name
		// A retention that names one bound has no others.
		if channel.Type == ChannelAppend && !r.has(key+".retention") {
			channel.Retention = Retention{Age: 168 * time.Hour, Bytes: 10 << 30}
		}
		if channel.Type == ChannelQueue && !r.has(key+".timeout") {
			channel.Timeout = 30 * time.Second
		}
		if channel.DeadLetter != "" && !r.has(key+".max_attempts") {
			channel.MaxAttempts = 5
		}
		c.Channels[name] = channel
	}
	for name, route := range c.Routes {
		route.Policy = cmp.Or(route.Policy, PolicyStrict)
		fillReadRules(name, route, r)
		c.Routes[name] = route
	}
	for name, role := range c.Roles {
		role.Type = cmp.Or(role.Type, ClientDevice)
		role.OnRefusal = cmp.Or(role.OnRefusal, RefusalDisconnect)
		c.Roles[name] = role
	}
}
