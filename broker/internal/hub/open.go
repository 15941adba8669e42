package hub

import (
	"fmt"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/channel"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/conduct"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/disk"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/memory"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/purges"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/retained"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/tenants"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/worktime"
	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/internal/config"
)

// Journal is what a hub may do with the journal. It can read, and fill a batch, but not write one.
type Journal interface {
	channel.Reader
	retained.Reader
	retained.DeletionReader
	Load() (*journal.Snapshot, error)
	Purges() ([]journal.PurgeState, error)
	Drain() (journal.DrainState, error)
	FreeBytes() (int64, error)
	ReadOnly() bool
	NewBatch() *journal.Batch
}

// Open returns the hub that the journal describes, brought in line with the configuration. Sessions
// that were connected count as disconnected at now. Those changes are its first round, which the
// caller has to end and commit.
//
// On a read-only journal, the hub only answers questions about the logs. It must get no client and no Tick.
func Open(j Journal, settings Config, now time.Time) (*Hub, error) {
	saved, err := j.Load()
	if err != nil {
		return nil, err
	}
	settings.Channels = WithBuiltInChannels(settings.Channels, settings.Commands)
	settings.Routes = withBuiltInRoutes(settings.Routes, settings.Commands)
	h, err := newHub(j, saved, &env{Config: settings, shares: worktime.New(now), now: now, batch: j.NewBatch(), lastSerial: saved.Counters.LastSerial})
	if err != nil {
		return nil, err
	}
	h.env.isOpening = true
	h.env.followsSalvage = h.salvages.IsPending()
	if err := h.restore(saved, j.ReadOnly()); err != nil {
		return nil, err
	}
	h.env.isOpening = false
	h.env.followsSalvage = false
	return h, nil
}

// newHub returns a hub that has no session and no channel yet.
func newHub(j Journal, saved *journal.Snapshot, e *env) (*Hub, error) {
	free, err := j.FreeBytes()
	if err != nil {
		return nil, fmt.Errorf("cannot measure the journal's free disk space: %w", err)
	}
	savedPurges, err := j.Purges()
	if err != nil {
		return nil, err
	}
	drainState, err := j.Drain()
	if err != nil {
		return nil, err
	}
	h := &Hub{env: e, conduct: conduct.NewMonitor(), salvages: saved.Salvages, drain: &drain{drainState}, savedCounters: saved.Counters}
	h.purges, err = purges.Restore(savedPurges)
	if err != nil {
		return nil, err
	}
	h.accounts = tenants.New(func(tenant string) config.Quota { return config.QuotaOf(tenant, e.Tenants, &e.Limits) }, saved.Retentions)
	h.disk = disk.New(e.Limits, free)
	h.memory = memory.NewBudget(e.Limits.Memory, func(tenant string) config.Size { return config.QuotaOf(tenant, e.Tenants, &e.Limits).Memory })
	h.retained = retained.New(retained.Config{
		Journal: j, Accounts: h.accounts, Disk: h.disk, Check: e.check,
		IsStale: func(r *journal.Record) bool { return e.hasExpired(r) || h.purges.Covers(r) },
	}, saved.Counters)
	h.merger = retained.NewMerger(h.retained, retained.MergerConfig{
		Journal: j, IsOn: func() bool { return e.Link.On }, Now: e.nanos, IsPurged: h.purges.Covers,
		OnPurged: func(topic string) { h.peering.refills.notePurged(topic) }, Logger: e.Logger,
		Limits: func(tenant string) (int, int) {
			return e.Limits.Retained, config.QuotaOf(tenant, e.Tenants, &e.Limits).Retained
		},
	})
	h.connectParts(j)
	h.peering.configure(Rules{})
	return h, nil
}

// connectParts gives each part the ones that it calls.
func (h *Hub) connectParts(logs channel.Reader) {
	e := h.env
	h.drops = &dropRecorder{env: e}
	h.footprints = &footprints{budget: h.memory, draining: map[*session]struct{}{}}
	h.output = &output{env: e, footprints: h.footprints, halfFull: map[*Conn]struct{}{}}
	h.deadlines = &workDeadlines{env: e, output: h.output, workers: map[*Conn]struct{}{}}
	h.sessions = &sessionTable{env: e, accounts: h.accounts, footprints: h.footprints, byKey: map[sessionKey]*session{}, ofHolder: map[holder]sessionCount{}}

	h.consumers = &consumerTable{
		env: e, source: channel.NewSource(logs), accounts: h.accounts, disk: h.disk,
		footprints: h.footprints, drops: h.drops, bySerial: map[uint64]*consumer{},
	}
	h.index = &subscriptionIndex{env: e, consumers: h.consumers, groups: map[groupKey]*group{}}
	h.channels = &channelTable{env: e, consumers: h.consumers, index: h.index}
	h.retention = &retention{env: e, accounts: h.accounts, disk: h.disk, consumers: h.consumers, channels: h.channels}

	h.listeners = &listenerTable{env: e, connected: map[uint64]*listener{}}
	h.presence = &presenceTable{env: e, disk: h.disk, channels: h.channels, devices: map[holder]*device{}}

	h.delivery = &delivery{
		env: e, purges: h.purges, output: h.output, sessions: h.sessions, consumers: h.consumers, channels: h.channels,
		deadlines: h.deadlines, heldUp: map[*sharedReader]holdUp{},
	}
	h.flows = &outboundFlows{env: e, purges: h.purges, output: h.output, sessions: h.sessions, deadlines: h.deadlines, consumers: h.consumers, delivery: h.delivery}
	h.balancer = &routeBalancer{env: e, consumers: h.consumers, channels: h.channels, flows: h.flows}
	h.acks = &ackQueue{env: e, output: h.output, consumers: h.consumers, waiters: map[*Conn]struct{}{}}
	h.admission = &admission{
		env: e, accounts: h.accounts, disk: h.disk, retained: h.retained, sessions: h.sessions,
		index: h.index, channels: h.channels, retention: h.retention,
	}
	h.router = &router{
		env: e, disk: h.disk, purges: h.purges, merger: h.merger, drops: h.drops, consumers: h.consumers,
		index: h.index, channels: h.channels, delivery: h.delivery, admission: h.admission,
	}
	h.connectPeering()

	h.commandFlows = &commandFlows{env: e, output: h.output, listeners: h.listeners, waiting: map[*Conn]struct{}{}}
	h.commands = &commandOffers{env: e, output: h.output, listeners: h.listeners, flows: h.commandFlows, delivery: h.delivery, router: h.router}

	h.scans = &retainedScans{
		env: e, accounts: h.accounts, disk: h.disk, retained: h.retained, drops: h.drops, output: h.output,
		consumers: h.consumers, router: h.router, waitingForSpace: map[*Conn]struct{}{},
	}
	h.subscriptions = &subscriptions{
		env: e, accounts: h.accounts, disk: h.disk, memory: h.memory, footprints: h.footprints, output: h.output, consumers: h.consumers,
		index: h.index, channels: h.channels, delivery: h.delivery, scans: h.scans, listeners: h.listeners, announcer: h.peering.announcer,
	}
	h.seeker = &seeker{env: e, consumers: h.consumers, channels: h.channels, delivery: h.delivery, acks: h.acks}
	h.publishes = &publishes{
		env: e, disk: h.disk, conduct: h.conduct, drops: h.drops, output: h.output, sessions: h.sessions,
		consumers: h.consumers, acks: h.acks, router: h.router, seeker: h.seeker,
	}
	h.lifecycle = &lifecycle{
		env: e, conduct: h.conduct, drops: h.drops, output: h.output, sessions: h.sessions, consumers: h.consumers,
		deadlines: h.deadlines, flows: h.flows, acks: h.acks, router: h.router, subscriptions: h.subscriptions,
		listeners: h.listeners, presence: h.presence, commandFlows: h.commandFlows,
	}
	h.overdraft = &overdraft{env: h.env, budget: h.memory, sessions: h.sessions}
	h.connector = &connector{
		env: e, accounts: h.accounts, disk: h.disk, memory: h.memory, footprints: h.footprints, conduct: h.conduct, drain: h.drain,
		output: h.output, sessions: h.sessions, delivery: h.delivery, flows: h.flows, admission: h.admission, subscriptions: h.subscriptions, lifecycle: h.lifecycle,
		listeners: h.listeners, presence: h.presence,
	}
	e.close = h.lifecycle.close
}
