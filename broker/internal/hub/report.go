package hub

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/model/traffic"
)

// Status describes the hub. The caller adds the broker's name and start.
func (h *Hub) Status() model.Status {
	all, canaries := h.sessions.total, h.sessions.canaries
	status := model.Status{
		Connections: int(all.connected - canaries.connected), Sessions: int(all.sessions - canaries.sessions),
		Received: h.router.received, Delivered: h.delivery.delivered, Dropped: h.drops.total,
		Disk: h.disk.Status(), Memory: h.memory.Status(), Tenants: h.tenantShares(),
		Channels: []model.ChannelStatus{}, Routes: []model.RouteStatus{},
	}
	status.Clients = new(int(all.connected - h.sessions.own.connected))
	status.Link = h.peering.Status()
	status.Stuck, status.MoreStuck = h.conduct.Stuck()
	for _, in := range h.channels.builtInLast() {
		status.Channels = append(status.Channels, in.status())
		for _, route := range in.routes {
			if route.current() != nil || route.cursor.Position() < in.End {
				status.Routes = append(status.Routes, route.status(h.env))
			}
		}
	}
	return status
}

// Refusal says why a large publish would be refused, and is empty if it would not.
func (h *Hub) Refusal() string { return h.disk.Refusal() }

// Faults names the routes and queues that have stopped at damage.
func (h *Hub) Faults() (faults []string) {
	note := func(c *consumer, name, flag string) {
		if c.isAtDamage() {
			faults = append(faults, fmt.Sprintf(`%s has stopped at the unreadable records %d to %d; salvage the journal, or give them up with "holdfast seek %s%s --to %d --discard" for this --broker`,
				name, c.damage.From, c.damage.To-1, c.channel.Channel.Name, flag, c.damage.To))
		}
	}
	for _, in := range h.channels.all {
		for _, route := range in.routes {
			note(route.consumer, "route "+route.name(), " --route "+route.name())
		}
		for _, queue := range in.workQueues {
			note(queue.consumer, "queue "+in.Channel.Name, "")
		}
	}
	return faults
}

// SalvageWarnings say what recent salvages have lost.
func (h *Hub) SalvageWarnings() []string { return h.salvages.Warnings(h.env.now) }

// DrainWarnings keep a drain from being forgotten.
func (h *Hub) DrainWarnings() []string {
	if !h.drain.isOn() {
		return nil
	}
	return []string{`it is drained, and takes no clients; "holdfast drain NAME --undo" ends that`}
}

// Drain says what the broker still has.
func (h *Hub) Drain() model.Drain {
	described := model.Drain{Reference: h.drain.state.Reference}
	if h.drain.isOn() {
		described.Since = time.Unix(0, h.drain.state.Since).UTC()
	}
	for _, c := range h.consumers.bySerial {
		switch left := c.cursor.Left(); {
		case c.channel.holdsPresence(): // dispatch takes a broker's devices offline without these
		case c.asRoute() != nil:
			described.Backlog += left
		case left > 0:
			described.Behind++
		}
	}
	return described
}

// Traffic reports on what clients have sent since the hub opened.
func (h *Hub) Traffic() traffic.Report { return h.conduct.Report(int(h.env.Limits.MaxPacketSize)) }

// Purges describes those that are recorded.
func (h *Hub) Purges() model.Purges {
	described := model.Purges{Now: h.env.now.UTC(), Purges: h.purges.All(), Holders: []model.Holder{}}
	for _, in := range h.channels.all {
		if queue := in.hasType(config.ChannelQueue); in.Len() > 0 && (queue || in.hasType(config.ChannelAppend)) {
			described.Holders = append(described.Holders, model.Holder{Channel: in.Channel.Name, MaxAge: in.Channel.MaxAge, Queue: queue})
		}
	}
	return described
}

// RetentionUsed says, by channel, what part of its retention the records since a backup take up.
// Above 1, the journal no longer reaches back to the backup.
func (h *Hub) RetentionUsed(marks []model.Mark) map[string]float64 {
	used := map[string]float64{}
	for _, in := range h.channels.all {
		for _, mark := range marks {
			if !in.retired && !config.IsBuiltInRoute(in.Channel.Name) && in.knows(mark.Log) {
				used[in.Channel.Name] = h.retention.usedFrom(in, mark.Offset)
			}
		}
	}
	return used
}

// Channels describes each channel with the limit consumers that are furthest behind. Zero is all.
func (h *Hub) Channels(limit int) []model.ChannelStatus {
	channels := []model.ChannelStatus{}
	for _, in := range h.channels.builtInLast() {
		status := in.status()
		behindFirst := slices.SortedFunc(maps.Keys(in.consumers), func(a, b *consumer) int {
			return cmp.Or(cmp.Compare(a.cursor.Position(), b.cursor.Position()), cmp.Compare(a.serial, b.serial))
		})
		for _, c := range first(behindFirst, limit) {
			status.Consumers = append(status.Consumers, c.listed())
		}
		channels = append(channels, status)
	}
	return channels
}

// Sessions describes the sessions that query selects, the latest first.
func (h *Hub) Sessions(query model.SessionQuery) []model.Session {
	described := []model.Session{}
	for _, s := range h.sessions.find(query) {
		described = append(described, s.describe())
	}
	return described
}

func (t *sessionTable) find(query model.SessionQuery) (found []*session) {
	selects := func(wanted, value string) bool { return wanted == "" || wanted == value }
	for key, s := range t.byKey {
		if s.isListed() && model.SelectsTenant(query.Tenant, key.Tenant) && selects(query.ClientID, key.ClientID) && selects(query.Name, key.Name) {
			found = append(found, s)
		}
	}
	slices.SortFunc(found, func(a, b *session) int { return cmp.Or(cmp.Compare(b.since, a.since), cmp.Compare(b.serial, a.serial)) })
	return first(found, query.Limit)
}

func first[T *consumer | *session](all []T, limit int) []T {
	if limit > 0 && limit < len(all) {
		return all[:limit]
	}
	return all
}
