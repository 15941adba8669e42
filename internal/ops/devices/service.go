// Package devices is what an operator does with devices and their commands, from the command line or the console.
package devices

import (
	"context"

	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/command"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// Store is what this package needs of the store.
type Store interface {
	store.CommandInserter
	Devices(ctx context.Context, query store.DeviceQuery, visit func(store.Device) error) error
	CountDevices(ctx context.Context, query store.DeviceQuery) (int64, error)
	Stats(ctx context.Context) (store.Stats, error)
}

// Service is safe for concurrent use. An error that comes from the call, and not from the store, is a usage.Error.
type Service struct {
	config *config.Config
	store  Store
	queue  *command.Queue
}

// New costs nothing. It returns command.ErrOff, as a usage.Error, for a configuration without commands.
func New(c *config.Config, s Store) (*Service, error) {
	if !c.Commands.On() {
		return nil, usage.Mark(command.ErrOff)
	}
	return &Service{config: c, store: s, queue: command.NewQueue(s)}, nil
}

// storedTenant leaves an empty tenant, which selects all, as it is.
func storedTenant(given string) (string, error) {
	if given == "" {
		return "", nil
	}
	id, err := envelope.ParseTenant(given)
	return id.String(), usage.Mark(err)
}
