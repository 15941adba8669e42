package broker

import (
	"errors"
	"io"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/accesscopy"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/salvage"
	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model"
)

// Folders works on the folders of brokers that are not running.
type Folders struct{}

// Format is the newest format of a journal that this release reads.
func (Folders) Format() int { return journal.FormatVersion }

// AccessFile is where a broker keeps its revocations and credentials.
func (Folders) AccessFile(dir string) string { return accesscopy.Path(dir) }

// Import makes a journal of a checkpoint in dir, which must be empty, and counts the records that
// it can read there. The journal has no sessions. After an error the folder is of no use.
func (Folders) Import(dir string, checkpoint io.Reader) (records uint64, err error) {
	made, err := journal.Open(dir, nil, slog.New(slog.DiscardHandler))
	if err != nil {
		return 0, err
	}
	records, err = made.Import(checkpoint, rand.Uint64)
	return records, errors.Join(err, made.Close())
}

// Routes returns the filter of each route in a journal. A broker that is opened with these filters leaves its routes as they are.
func (Folders) Routes(dir string) (filters map[string]string, err error) {
	opened, err := journal.OpenReadOnly(dir, nil, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, opened.Close()) }()
	saved, err := opened.Load()
	if err != nil {
		return nil, err
	}
	names, filters := map[uint64]string{}, map[string]string{}
	for _, group := range saved.Groups {
		if group.Kind == journal.GroupRoute {
			names[group.Serial] = group.Name
		}
	}
	for _, cursor := range saved.Cursors {
		for _, filter := range cursor.Filters {
			if name, isRoute := names[cursor.Owner]; isRoute && filter.Until == journal.NoEnd {
				filters[name] = filter.Filter
			}
		}
	}
	return filters, nil
}

// Salvage replaces the damaged journal in dir by one that has all that is readable in it. The damaged one is
// kept beside it. The channels are those that Channels returns.
func (Folders) Salvage(dir string, channels map[string]config.Channel) (model.Salvage, error) {
	var states []journal.ChannelState
	for _, name := range slices.Sorted(maps.Keys(channels)) {
		states = append(states, *hub.ChannelState(name, channels[name]))
	}
	report, err := journal.Salvage(dir, nil, states, time.Now())
	return salvage.Describe(report), err
}

// Channels returns all that a broker has under a configuration, with those that commands bring with them.
func (Folders) Channels(c *config.Config) map[string]config.Channel {
	return hub.WithBuiltInChannels(c.Channels, c.Commands)
}
