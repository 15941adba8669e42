package config

import (
	"math"
	"slices"
	"strings"
	"time"
)

const (
	minPacketSize Size = 128
	// MaxPacketSize is the most that limits.max_packet_size can be.
	MaxPacketSize Size = 8 << 20

	// MinMemory is the least that limits.memory can be. A broker needs much of that without any client.
	MinMemory Size = 128 << 20
	// maxMemory keeps the sums and products of budgets from overflowing.
	maxMemory      Size = 1024 << 40
	minQuotaMemory Size = 1 << 20

	maxClientBuffer Size = 1 << 30
	maxPatience          = time.Minute
)

// checker finds the settings that are well formed but cannot work, alone or together.
type checker struct {
	*report
	*Config
}

func (c checker) check() {
	if c.Version != Version {
		c.add("version", "there is no version %d; write %d", c.Version, Version)
	}
	if err := CheckStoreURL(c.Store.URL); err != nil {
		c.add("store.url", "%v", err)
	}
	c.checkDeviceIndexes()
	c.checkLimits()
	c.checkBrokers()
	c.checkChannels()
	c.checkRoutes()
	c.checkCommands()
	c.checkRoles()
	c.checkProviders()
	c.checkTenants()
	c.checkTenantStores()
	c.checkConsole()
	if len(c.problems) == 0 {
		c.checkTopicDesign()
	}
}

func (c checker) checkLimits() {
	limits := c.Limits
	if limits.MaxPacketSize < minPacketSize || limits.MaxPacketSize > MaxPacketSize {
		c.add("limits.max_packet_size", "this is out of range; choose from %s to %s", minPacketSize, MaxPacketSize)
	}
	if limits.ReceiveMaximum < 1 || limits.ReceiveMaximum > math.MaxUint16 {
		c.add("limits.receive_maximum", "this is out of MQTT's range; choose from 1 to 65535")
	}
	if limits.MaxKeepAlive > math.MaxUint16*time.Second || limits.MaxKeepAlive%time.Second != 0 {
		c.add("limits.max_keep_alive", "MQTT counts this in whole seconds up to 65535; write one such as 60s, or 0 to accept the client's")
	}
	if limits.Disk.Budget != 0 && limits.Disk.Budget < limits.MaxPacketSize {
		c.add("limits.disk.budget", "this is less than one packet of max_packet_size; give it a unit, as in 10GiB, or write 0 for whatever the disk holds")
	}
	if limits.Memory != 0 && limits.Memory < MinMemory {
		c.add("limits.memory", "%s is too little for a broker; write %s or more, with a unit as in 2GiB, or 0 for the limit of its cgroup or machine", limits.Memory, MinMemory)
	}
	if limits.Memory > maxMemory {
		c.add("limits.memory", "no machine has this much; write 0 for the limit of the broker's cgroup or machine")
	}
	if limits.ClientBuffer < limits.MaxPacketSize && c.has("limits.client_buffer") || limits.ClientBuffer > maxClientBuffer {
		c.add("limits.client_buffer", "this is out of range; choose from limits.max_packet_size (%s) to %s", limits.MaxPacketSize, maxClientBuffer)
	}
	if limits.Rate.Patience > maxPatience {
		c.add("limits.rate.patience", "a client that waits this long takes the broker for dead; write %s or less", maxPatience)
	}
	if c.Drops.Keep < time.Second {
		c.add("drops.keep", "the ledger would forget each entry at once; write a duration such as 7d")
	}
	for key, value := range map[string]int{
		"drops.entries":                c.Drops.Entries,
		"limits.sessions":              limits.Sessions,
		"limits.identity_sessions":     limits.IdentitySessions,
		"limits.subscriptions":         limits.Subscriptions,
		"limits.retained":              limits.Retained,
		"limits.device_queue.messages": limits.DeviceQueue.Messages,
	} {
		if value < 1 {
			c.add(key, "this bounds a broker's memory and cannot be turned off; write 1 or more")
		}
	}
}

func checkChoice[T ~string](c checker, key string, value T, choices ...T) {
	if slices.Contains(choices, value) {
		return
	}
	words := make([]string, len(choices))
	for i, choice := range choices {
		words[i] = string(choice)
	}
	c.add(key, "%q is not a choice in this release; write %s", value, strings.Join(words, " or "))
}
