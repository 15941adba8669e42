// Package command decides what enters the store's queue of commands, whichever way it comes, and what leaves it
// unsent. Dispatch does the sending.
package command

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// ErrOff is for an installation without commands.
var ErrOff = errors.New(`commands are off; add "commands: {filter: +/+/commands/#, ttl: 168h}" to holdfast.yaml, and run "holdfast reload"`)

// Settings are what a sender needs of the configuration.
type Settings struct {
	config.Commands
	// MaxBytes bounds a command's topic, payload and properties together.
	MaxBytes int `json:"maxBytes"`
}

// SettingsOf returns a configuration's.
func SettingsOf(c *config.Config) Settings {
	return Settings{c.Commands, min(int(c.Limits.MaxPacketSize), store.MaxCommandBytes)}
}

type recordReader interface {
	CommandRecord(ctx context.Context, name string) (revision, text string, err error)
}

// RecordStore is what SaveSettings needs of a store.
type RecordStore interface {
	recordReader
	SaveCommandRecord(ctx context.Context, name, oldRevision, text string) (saved bool, err error)
}

// SaveSettings leaves the settings in the store, for senders that have no configuration.
func SaveSettings(ctx context.Context, to RecordStore, settings Settings) error {
	text, err := json.Marshal(settings)
	if err != nil {
		return err
	}
	revision, saved, err := to.CommandRecord(ctx, store.RecordSettings)
	if err != nil || saved == string(text) {
		return err
	}
	// A worker that gets in between has saved settings as good as these.
	_, err = to.SaveCommandRecord(ctx, store.RecordSettings, revision, string(text))
	return err
}

// SavedSettings returns those of the dispatch worker that saved its own last, or ErrOff.
func SavedSettings(ctx context.Context, from recordReader) (settings Settings, _ error) {
	_, text, err := from.CommandRecord(ctx, store.RecordSettings)
	if err != nil {
		return settings, err
	}
	if text != "" {
		if err := json.Unmarshal([]byte(text), &settings); err != nil {
			return settings, fmt.Errorf("the store's settings for commands are damaged, and dispatch will write them again: %w", err)
		}
	}
	if !settings.On() {
		return settings, ErrOff
	}
	return settings, nil
}

// restoredAt is zero for a store that has never been restored.
func restoredAt(ctx context.Context, from recordReader) (time.Time, error) {
	_, text, err := from.CommandRecord(ctx, store.RecordRestored)
	if err != nil || text == "" {
		return time.Time{}, err
	}
	return time.Parse(time.RFC3339Nano, text)
}
