package dedupe

import (
	"context"
	"sync"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// turns keeps two copies of a message from being inserted side by side, which no look-up can see and
// which slows the whole insert. It is no judge: the constraint stays that.
type turns struct {
	mu sync.Mutex
	// held has the keys that are being looked up or inserted, each with a channel that closes after that.
	held map[store.Key]chan struct{}
}

// turn is one pile's share of the keys.
type turn struct {
	keys []store.Key
	done chan struct{}
	// later has the messages whose keys were held already, and before says until when.
	later  pile
	before map[chan struct{}]bool
}

// take leaves those messages in the pile whose keys it now holds.
func (t *turns) take(p *pile) *turn {
	own := &turn{keys: make([]store.Key, 0, len(p.messages)), done: make(chan struct{}), before: map[chan struct{}]bool{}}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.held == nil {
		t.held = map[store.Key]chan struct{}{}
	}
	p.keepWaiting(func(i int) bool {
		key := p.messages[i].Key
		done, held := t.held[key]
		if held {
			own.later.messages, own.later.owners = append(own.later.messages, p.messages[i]), append(own.later.owners, p.owners[i])
			own.before[done] = true
		} else {
			t.held[key], own.keys = own.done, append(own.keys, key)
		}
		return !held
	})
	return own
}

func (t *turns) end(own *turn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, key := range own.keys {
		delete(t.held, key)
	}
	close(own.done)
}

// awaitOthers is for a turn that has ended, so that no two can wait for each other.
func (own *turn) awaitOthers(ctx context.Context) error {
	for done := range own.before {
		select {
		case <-done:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
