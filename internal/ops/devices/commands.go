package devices

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// ErrNoCommand is for a key or an ID that the store does not have.
var ErrNoCommand = errors.New("the store has no such command")

// CommandFilter selects commands, in a person's words. A zero field selects all.
type CommandFilter struct {
	// Device needs Tenant.
	Tenant, Device string
	ID             string
	State          string
	// Since is inclusive and Until exclusive. They go by the arrival.
	Since, Until time.Time
	Page         paging.Request
}

func (f CommandFilter) query() (store.CommandQuery, error) {
	tenant, err := storedTenant(f.Tenant)
	query := store.CommandQuery{
		Tenant: tenant, Device: f.Device, ID: StoredID(f.ID), State: store.CommandState(f.State), Since: f.Since, Until: f.Until,
		Order: f.Page.Order, After: f.Page.After, Limit: f.Page.Limit,
	}
	switch {
	case err != nil:
		return query, err
	case f.Device != "" && f.Tenant == "":
		return query, usage.Errorf("a device's name is unique only within its tenant; give the tenant too")
	case f.State != "" && !slices.Contains(store.CommandStates(), query.State):
		return query, usage.Errorf("there is no state %.40q; choose from %v", f.State, store.CommandStates())
	case !f.Until.IsZero() && !f.Since.Before(f.Until):
		return query, usage.Errorf("since is not before until, so nothing can match; a duration counts back from now")
	}
	return query, nil
}

// StoredID returns a command's ID in its stored spelling. One that came by MQTT may be any text.
func StoredID(given string) string {
	if id, err := envelope.ParseID(given); err == nil {
		return id.String()
	}
	return given
}

// Commands visits one page of the selected commands.
func (s *Service) Commands(ctx context.Context, filter CommandFilter, visit func(store.Command) error) error {
	query, err := filter.query()
	if err != nil {
		return err
	}
	return s.store.Commands(ctx, query, visit)
}

// Command returns the one with a store.Command.Key, or ErrNoCommand.
func (s *Service) Command(ctx context.Context, key string) (store.Command, error) {
	found, err := s.collect(ctx, store.CommandQuery{Keys: []string{key}})
	if err != nil {
		return store.Command{}, err
	}
	if len(found) == 0 {
		return store.Command{}, ErrNoCommand
	}
	return found[0], nil
}

func (s *Service) collect(ctx context.Context, query store.CommandQuery) (found []store.Command, _ error) {
	err := s.store.Commands(ctx, query, func(c store.Command) error {
		found = append(found, c)
		return nil
	})
	return found, err
}
