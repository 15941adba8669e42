package audit

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/holdfast-mqtt/holdfast/internal/command"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/model/purge"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// commandReader is what finding commands needs of a store. None of it writes.
type commandReader interface {
	Commands(ctx context.Context, query store.CommandQuery, visit func(store.Command) error) error
	Purges(ctx context.Context) (purge.Set, error)
}

// commandCopy is a record of the route of commands, while its state is sought.
type commandCopy struct {
	*entry
	// replayed is the document that a repair stores for it. Its state is final, since the device may have run it.
	replayed store.Command
}

// commandLocator finds out where each record of the route of commands is. Ingest acknowledges one only once it
// is in commands, so there is no inbox to search.
type commandLocator struct {
	config *config.Config
	store  commandReader
	// knownPurges include those that only a broker has recorded.
	knownPurges purge.Set
}

func (l commandLocator) identify(e *entry, now time.Time) commandCopy {
	settings := command.SettingsOf(l.config)
	// The filter of its time says whose it is, whatever the configuration has today.
	if e.cursor != nil {
		if i := slices.IndexFunc(e.cursor.Filters, func(f model.RouteFilter) bool { return f.Has(e.Source.Offset) }); i >= 0 {
			settings.Filter = e.cursor.Filters[i].Filter
		}
	}
	arrival := e.Arrival
	arrival.Properties = append(slices.Clip(arrival.Properties), store.Property{Name: mqtt.PropertyReplay})
	c := commandCopy{e, command.FromArrival(&arrival, settings, now)}
	e.tenant, e.id = c.replayed.Device.Tenant, c.replayed.ID
	return c
}

// decide can be repeated after an error.
func (l commandLocator) decide(ctx context.Context, copies []commandCopy) error {
	sources := map[string]store.Source{}
	for chunk := range slices.Chunk(copies, store.MaxDevicesPerCall) {
		var query store.CommandQuery
		for i := range chunk {
			query.Keys = append(query.Keys, chunk[i].replayed.Key)
		}
		err := l.store.Commands(ctx, query, func(c store.Command) error {
			sources[c.Key] = c.Source
			return nil
		})
		if err != nil {
			return err
		}
	}
	// A purge is recorded before it deletes, so one that has deleted a command meanwhile shows here.
	purges, err := l.store.Purges(ctx)
	if err != nil {
		return err
	}
	for i := range copies {
		c := &copies[i]
		switch source, found := sources[c.replayed.Key]; {
		case found && source.Log == c.Source.Log && source.Offset == c.Source.Offset:
			c.state, c.detail = Stored, ""
		case found:
			c.state, c.detail = Duplicate, ""
		default:
			c.state, c.detail = l.explainAbsence(c, purges, time.Now())
		}
	}
	return nil
}

func (l commandLocator) explainAbsence(c *commandCopy, purges purge.Set, now time.Time) (State, string) {
	keep := l.config.Commands.Keep
	switch d, discarded := c.discard(); {
	case c.replayed.IsPurged(purges) || c.replayed.IsPurged(l.knownPurges):
		return Purged, "its device or its sender was purged"
	case c.waits():
		return Waiting, "ingest has yet to take it from the broker"
	case discarded:
		return Discarded, fmt.Sprintf("%s moved its route past it at %s", d.By, table.Time(d.At))
	case outlived(c.ReceivedAt, keep, now):
		return Removed, "it is older than commands.keep"
	case outlived(madeAt(c.id, now), keep, now):
		return PossiblyRemoved, "its ID was made before commands.keep, so an earlier copy may have been stored and removed; if none was, it is lost"
	default:
		return Missing, "ingest took this command, and it is not in commands"
	}
}

// madeAt is the time in a UUID of version 7.
func madeAt(id string, otherwise time.Time) time.Time {
	if parsed, err := uuid.Parse(id); err == nil && parsed.Version() == 7 {
		return time.Unix(parsed.Time().UnixTime())
	}
	return otherwise
}

// auditCommands is auditPage for the route of commands.
func (a *auditor) auditCommands(ctx context.Context, book *Book, entries []*entry) error {
	commands := commandLocator{a.Config, a.Store, a.knownPurges}
	copies := make([]commandCopy, len(entries))
	now := time.Now()
	for i, e := range entries {
		copies[i] = commands.identify(e, now)
	}
	if err := withRetries(ctx, func() error { return commands.decide(ctx, copies) }); err != nil {
		return needsStore(err)
	}
	if a.comparesContents && a.options.Repair {
		if err := a.repairCommands(ctx, commands, copies); err != nil {
			return needsStore(err)
		}
	}
	for i := range copies {
		c := &copies[i]
		if a.comparesContents && c.state == Stored && c.replayed.IsPurged(a.knownPurges) {
			a.purgedButStored++
		}
		if err := a.count(book, &a.report.Commands.Total, c.entry); err != nil {
			return err
		}
	}
	return nil
}

// repairCommands gives each missing command a record. None of them is sent.
func (a *auditor) repairCommands(ctx context.Context, commands commandLocator, copies []commandCopy) error {
	var lost []commandCopy
	var documents []store.Command
	for i := range copies {
		if c := &copies[i]; c.state == Missing || c.state == PossiblyRemoved {
			c.was = c.state
			lost, documents = append(lost, *c), append(documents, c.replayed)
		}
	}
	if len(lost) == 0 {
		return nil
	}
	return withRetries(ctx, func() error {
		for chunk := range slices.Chunk(documents, store.MaxDevicesPerCall) {
			if _, err := a.Store.InsertCommands(ctx, chunk); err != nil {
				return err
			}
		}
		// A purge that began meanwhile may have swept before these were written.
		purges, err := a.Store.Purges(ctx)
		if err == nil && slices.ContainsFunc(documents, func(c store.Command) bool { return c.IsPurged(purges) }) {
			err = sweepCommands(ctx, a.Sources, purges, new(Deleted))
		}
		if err != nil {
			return err
		}
		return commands.decide(ctx, lost)
	})
}
