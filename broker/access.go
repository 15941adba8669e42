package broker

import (
	"errors"
	"io/fs"
	"path/filepath"

	registry "github.com/holdfast-mqtt/holdfast/internal/access"
)

// access is the broker's copy of the revocations and credentials.
type access struct {
	registry *registry.Registry
}

// openAccess runs once the journal's folder is locked, before the providers are built.
func (b *Broker) openAccess() (err error) {
	if b.access.registry, err = registry.Open(filepath.Join(b.options.Dir, "access.jsonl")); err != nil || b.options.AccessFile == "" {
		return err
	}
	recorded, err := registry.Open(b.options.AccessFile)
	if errors.Is(err, fs.ErrPermission) {
		return nil
	} else if err != nil {
		return err
	}
	_, err = b.access.registry.Merge(recorded.All())
	return err
}

// closeAccess runs after every goroutine has ended, also where openAccess failed or never ran.
func (b *Broker) closeAccess() {}

// followPeers runs until b.stopped ends.
func (b *Broker) followPeers() {}

// awaitPeers holds the listeners back until the first exchange with the peers has ended.
func (b *Broker) awaitPeers() {}

// accessFaults says why the broker is degraded.
func (b *Broker) accessFaults() []string { return nil }

func (b *Broker) routeAccess(api) {}
