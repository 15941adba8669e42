// Package history remembers a client's filters across runs, because MQTT cannot ask a session which ones it has.
package history

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/holdfast-mqtt/holdfast/internal/atomicfile"
)

const (
	fileName      = "subscriptions.json"
	formatVersion = 1
	maxRetired    = 100
)

type file struct {
	Version int `json:"version"`
	// Filters has the newest first.
	Filters []string `json:"filters"`
}

// Record notes the filters in use, and returns those of earlier runs that no longer are.
// They stay on record, since a broker that has one may be away for any number of runs.
func Record(dir string, filters []string) (retired []string, err error) {
	path := filepath.Join(dir, fileName)
	var before file
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &before)
	}
	switch {
	case before.Version > formatVersion:
		return nil, fmt.Errorf("%q has format %d, and this release reads format %d; run the newer release that wrote it", path, before.Version, formatVersion)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("cannot read %q: %w; delete it, which only leaves earlier subscriptions in place", path, err)
	}
	for _, filter := range before.Filters {
		if !slices.Contains(filters, filter) && len(retired) < maxRetired {
			retired = append(retired, filter)
		}
	}
	after := file{Version: formatVersion, Filters: slices.Concat(filters, retired)}
	if slices.Equal(before.Filters, after.Filters) {
		return retired, nil
	}
	if data, err = json.Marshal(after); err == nil {
		err = atomicfile.Write(path, data, 0o600)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot record the subscriptions: %w; free some space or check the storage", err)
	}
	return retired, nil
}
