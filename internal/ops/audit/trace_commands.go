package audit

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// Command is a command to a device, with the copies of it that were published.
type Command struct {
	// State is the stored command's, such as delivered. If the store has none, it is its first copy's, such as waiting.
	State string `json:"state"`
	// Stored has its history.
	Stored *listing.Command `json:"command,omitempty"`
	// Copies is empty for one that came through no broker, or that the brokers no longer hold.
	Copies []Copy `json:"copies"`
}

// searchCommands adds the stored commands with the ID, and decides the copies that the brokers have shown.
func (t *tracer) searchCommands(ctx context.Context) {
	if !t.config.Commands.On() && len(t.commandEntries) == 0 {
		return
	}
	slices.SortStableFunc(t.commandEntries, func(a, b *entry) int {
		return cmp.Or(a.ReceivedAt.Compare(b.ReceivedAt), cmp.Compare(a.Source.Offset, b.Source.Offset))
	})
	commands := commandLocator{config: t.config, store: t.store}
	var copies []commandCopy
	for _, e := range t.commandEntries {
		// A broker finds an i in a payload that is no command's ID, and goes by the publisher's tenant.
		if c := commands.identify(e, time.Now()); c.id == t.query.commandID && cmp.Or(c.tenant, t.query.Tenant) == t.query.Tenant {
			c.state, c.detail = Unknown, "ingest took it, and the store did not answer"
			if c.waits() {
				c.state, c.detail = Waiting, "ingest has yet to take it from the broker"
			}
			copies = append(copies, c)
		}
	}
	var stored []store.Command
	if !t.storeIsAway {
		t.look(ctx, "commands", func(ctx context.Context) (err error) {
			if err := commands.decide(ctx, copies); err != nil {
				return err
			}
			stored, err = t.storedCommands(ctx, copies)
			return err
		})
	}
	t.trail.Commands = gatherCommands(stored, copies)
}

// storedCommands also returns one from outside the period, if a copy of it lies within.
func (t *tracer) storedCommands(ctx context.Context, copies []commandCopy) (stored []store.Command, _ error) {
	keys := map[string]bool{}
	for i := range copies {
		keys[copies[i].replayed.Key] = true
	}
	var tooMany error
	err := t.store.Commands(ctx, store.CommandQuery{Tenant: t.query.Tenant, ID: t.query.commandID}, func(c store.Command) error {
		switch {
		case keys[c.Key] || t.query.covers(c.ArrivedAt()) && len(stored) < maxCopies:
			stored = append(stored, c)
		case t.query.covers(c.ArrivedAt()):
			tooMany = errEnough
		}
		return nil
	})
	return stored, errors.Join(err, tooMany)
}

func gatherCommands(stored []store.Command, copies []commandCopy) (commands []Command) {
	places := map[string]int{}
	for i := range stored {
		places[stored[i].Key] = len(commands)
		commands = append(commands, Command{State: string(stored[i].State), Stored: (*listing.Command)(&stored[i]), Copies: []Copy{}})
	}
	for i := range copies {
		c := &copies[i]
		place, known := places[c.replayed.Key]
		if !known {
			place = len(commands)
			places[c.replayed.Key] = place
			commands = append(commands, Command{State: string(c.state)})
		}
		commands[place].Copies = append(commands[place].Copies, c.describe())
	}
	return commands
}

// traceTextID is for an ID that no message can have. A command that is published may have any text as its i.
func traceTextID(ctx context.Context, sources Sources, query Query, notAnID error) (Trail, error) {
	t := newTracer(sources, query)
	t.searchCommands(ctx)
	if len(t.trail.Commands)+len(t.trail.Problems) == 0 {
		return Trail{}, QueryError(notAnID.Error() + "; and no stored command has it as its ID")
	}
	t.trail.Notes = append(t.trail.Notes, "the ID is no UUID or integer, so only the store's commands were searched")
	return t.trail, ctx.Err()
}

func (c Command) print(text *bytes.Buffer, tenant, id string) {
	if c.Stored == nil {
		fmt.Fprintf(text, "command %s of tenant %s %s\n\n", table.Escape(id), tenant, State(c.State).inWords())
	} else {
		fmt.Fprintf(text, "command %s of tenant %s is %s\n\n", table.Escape(id), tenant, c.State)
		_ = table.PrintDetails(text, c.Stored.Details()) // a buffer takes every write
	}
	printCopies(text, c.Copies)
}
