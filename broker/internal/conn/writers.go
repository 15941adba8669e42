package conn

import (
	"sync"

	"github.com/holdfast-mqtt/holdfast/broker/internal/hub"
)

// writers are those of all open connections, which the broker's stop has to close.
type writers struct {
	mu        sync.Mutex
	open      map[*writer]struct{}
	isStopped bool
}

func (all *writers) add(w *writer) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.open[w] = struct{}{}
	if all.isStopped {
		w.Send(hub.Reply{Close: true})
	}
}

func (all *writers) remove(w *writer) {
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.open, w)
}

// stop also closes those that are added later.
func (all *writers) stop() {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.isStopped = true
	for w := range all.open {
		w.Send(hub.Reply{Close: true})
	}
}
