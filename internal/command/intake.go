package command

import (
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model/presence"
	"github.com/holdfast-mqtt/holdfast/internal/model/purge"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// IntakeStore is what an Intake needs of a store.
type IntakeStore interface {
	store.CommandInserter
	DeviceStore
	Purges(ctx context.Context) (purge.Set, error)
	RemoveCommands(ctx context.Context, keys []string) (int, error)
	RemoveDevices(ctx context.Context, devices []store.DeviceID) (int, error)
}

// Intake stores what ingest reads from the built-in routes. Those batches skip the inbox, so that what a broker has
// had acknowledged is in commands, and no backlog of messages lies between the two.
type Intake struct {
	store  IntakeStore
	queue  *Queue
	logger *slog.Logger
}

// NewIntake returns the intake of a store.
func NewIntake(s IntakeStore, logger *slog.Logger) *Intake {
	return &Intake{store: s, queue: NewQueue(s), logger: logger}
}

// Take returns nil once the batch is durable, and can be repeated. No content makes it fail.
func (in *Intake) Take(ctx context.Context, batch *store.Batch, settings Settings) error {
	purges, err := in.store.Purges(ctx)
	if err != nil {
		return err
	}
	if batch.Route == config.PresenceRoute {
		return in.takePresence(ctx, batch, purges)
	}
	return in.takeCommands(ctx, batch, settings, purges)
}

func (in *Intake) takeCommands(ctx context.Context, batch *store.Batch, settings Settings, purges purge.Set) error {
	now, err := in.store.Now(ctx)
	if err != nil {
		return err
	}
	restored, err := restoredAt(ctx, in.store)
	if err != nil {
		return err
	}
	var commands, purged []store.Command
	for i := range batch.Messages {
		arrival := batch.Arrival(i)
		switch c := FromArrival(&arrival, settings, now); {
		case batch.IsCanary(i):
		case c.IsPurged(purges):
			purged = append(purged, c)
		default:
			doubtIfForgotten(&c, restored, now, settings.Keep)
			commands = append(commands, c)
		}
	}
	excess, err := in.queue.overBound(ctx, commands, settings.Pending)
	if err != nil {
		return err
	}
	for _, i := range excess {
		commands[i].Finish(now, store.CommandRejected, queueFull(commands[i].Device, settings).Error())
	}
	taken, err := in.queue.insert(ctx, commands)
	if err != nil {
		return err
	}
	if err := in.queue.backdate(ctx, commands, taken); err != nil {
		return err
	}
	if err := in.queue.replace(ctx, commands, now); err != nil {
		return err
	}
	return in.removePurgedCommands(ctx, append(purged, commands...))
}

// doubtIfForgotten keeps a command from its device if the store could have had it, and has lost or deleted that record.
func doubtIfForgotten(c *store.Command, restored, now time.Time, keep time.Duration) {
	switch {
	case c.State != store.CommandPending:
	case c.ArrivedAt().Before(restored):
		c.Finish(now, store.CommandUnknown, store.RestoredCause)
	case now.Sub(c.ArrivedAt()) > keep:
		c.Finish(now, store.CommandUnknown, "it reached the store later than commands.keep, so an earlier copy may have been delivered and deleted")
	}
}

func (in *Intake) takePresence(ctx context.Context, batch *store.Batch, purges purge.Set) error {
	views := map[store.DeviceID][]store.DeviceView{}
	var sightings []presence.Sighting
	for i := range batch.Messages {
		var report presence.Report
		if err := json.Unmarshal(batch.Messages[i].Payload, &report); err != nil {
			in.logger.Warn("a broker's report of its devices is unreadable, and is passed over", "broker", batch.Broker, "error", err)
			continue
		}
		sightings = append(sightings, report.Sightings...)
		for _, s := range report.Sightings {
			if !isPurged(s, purges) {
				id := store.DeviceID{Tenant: s.Tenant, Name: s.Name}
				views[id] = append(views[id], store.DeviceView{Run: report.Run, Sighting: s})
			}
		}
	}
	err := ChangeDevices(ctx, in.store, slices.Collect(maps.Keys(views)), func(d *store.Device) {
		for _, view := range views[d.DeviceID] {
			d.Merge(view)
		}
	})
	if err != nil {
		return err
	}
	return in.removePurgedDevices(ctx, sightings)
}

func isPurged(s presence.Sighting, purges purge.Set) bool {
	return purges.Covers(purge.Subject{Tenant: s.Tenant, Client: s.Name, Arrived: lastSign(s)})
}

// lastSign is when the device was last there. A broker may report its leaving a while later.
func lastSign(s presence.Sighting) time.Time {
	if s.Online {
		return time.Unix(0, s.At)
	}
	return time.Unix(0, max(s.ConnectedAt, s.LastMessage, s.LeftAt))
}
