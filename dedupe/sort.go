package dedupe

import (
	"bytes"
	"context"
	"fmt"
	"sync/atomic"

	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	// cautiousMessages is for how many messages after a duplicate the keys are looked up first. An
	// insert that meets a duplicate is several times slower than a look-up and an insert that meets none.
	cautiousMessages = 3 * store.MaxBatchMessages
	// maxWaitingBodies bounds the memory for decoded bodies, which can dwarf their batch.
	maxWaitingBodies = 8 << 20
	// maxInserts bounds the inserts of a message whose key is taken by one that cannot be found.
	maxInserts = 3
)

// sorter decides the fate of messages, and stores those that are new.
type sorter struct {
	store  store.Store
	routes map[string]config.Route
	// queues is nil in a retry, which has no lane to keep free.
	queues *queues
	// cautious counts down from cautiousMessages.
	cautious atomic.Int64
	turns    turns
}

func (s *sorter) expectDuplicates() { s.cautious.Store(cautiousMessages) }

// sort gives every item of the pile a fate, unless the store fails. It asks mayWrite before each insert.
func (s *sorter) sort(ctx context.Context, p *pile, mayWrite func() error) error {
	reader := reader{routes: s.routes, encodeBody: s.store.EncodeBody}
	// The record is read after the claim, so a purge need wait only for the batches that it finds.
	purges, err := s.store.Purges(ctx)
	if err != nil {
		return err
	}
	bodies := 0
	for i := range p.items {
		if err := ctx.Err(); err != nil {
			return err
		}
		item := &p.items[i]
		if item.fate == canary {
			continue
		}
		if message := reader.read(item); purges.Covers(item.Subject(item.Tenant)) {
			item.fate = purged
		} else if item.fate == undecided {
			p.messages, p.owners = append(p.messages, message), append(p.owners, item)
			bodies += len(message.EncodedBody)
		}
		if bodies >= maxWaitingBodies {
			if err := s.fanOut(ctx, p, mayWrite); err != nil {
				return err
			}
			bodies = 0
		}
	}
	return s.fanOut(ctx, p, mayWrite)
}

func (s *sorter) storeWaiting(ctx context.Context, p *pile, mayWrite func() error) error {
	if s.cautious.Load() <= 0 {
		return s.insert(ctx, p, mayWrite)
	}
	s.cautious.Add(-int64(len(p.messages)))
	lookFirst := func(p *pile) error {
		if err := s.compareWithStored(ctx, p); err != nil {
			return err
		}
		return s.insert(ctx, p, mayWrite)
	}
	own := s.turns.take(p)
	err := lookFirst(p)
	if s.turns.end(own); err == nil {
		err = own.awaitOthers(ctx)
	}
	if err != nil {
		return err
	}
	return lookFirst(&own.later)
}

func (s *sorter) insert(ctx context.Context, p *pile, mayWrite func() error) error {
	// A key can be taken at the insert and free at the look-up, if retention has just removed it.
	for inserts := 0; len(p.messages) > 0 && inserts < maxInserts; inserts++ {
		if err := mayWrite(); err != nil {
			return err
		}
		outcomes, err := s.store.Insert(ctx, p.messages)
		if err != nil {
			s.expectDuplicates()
			return err
		}
		p.keepWaiting(func(i int) bool {
			if refused := outcomes[i].Refused; refused != nil {
				p.owners[i].trouble(refused.Error())
			} else if !outcomes[i].Taken {
				p.owners[i].fate = stored
			}
			return outcomes[i].Taken
		})
		if err := s.compareWithStored(ctx, p); err != nil {
			return err
		}
	}
	p.keepWaiting(func(i int) bool {
		p.owners[i].trouble("the database says that its key is taken, but has no message with that key")
		return false
	})
	return nil
}

// compareWithStored decides the waiting messages whose keys are in the store.
func (s *sorter) compareWithStored(ctx context.Context, p *pile) error {
	if len(p.messages) == 0 {
		return nil
	}
	keys := make([]store.Key, 0, len(p.messages))
	// The messages with one key form a chain. Its links count from 1, so that 0 ends it.
	last, previous := make(map[store.Key]int, len(p.messages)), make([]int, len(p.messages))
	for i := range p.messages {
		key := p.messages[i].Key
		if previous[i], last[key] = last[key], i+1; previous[i] == 0 {
			keys = append(keys, key)
		}
	}
	err := s.store.Lookup(ctx, keys, func(original store.Copy) {
		for link := last[original.Key]; link > 0; link = previous[link-1] {
			p.owners[link-1].compare(original)
		}
	})
	p.keepWaiting(func(i int) bool { return p.owners[i].fate == undecided })
	if len(p.messages) < len(previous) {
		s.expectDuplicates()
	}
	return err
}

func (i *item) compare(original store.Copy) {
	const conflict = "a message with this ID and %s is stored already; give each message an ID of its own, and resend a message only unchanged"
	switch {
	case i.Topic != original.Topic:
		i.fail(store.ReasonIDConflict, fmt.Sprintf(conflict, "another topic"))
	case !samePayload(i.Payload, original.Payload):
		i.fail(store.ReasonIDConflict, fmt.Sprintf(conflict, "another payload"))
	default:
		i.fate = duplicate
	}
}

// samePayload looks through gzip, which packs the same bytes in many ways.
func samePayload(a, b []byte) bool {
	if bytes.Equal(a, b) {
		return true
	}
	a, aErr := envelope.Unpack(a)
	b, bErr := envelope.Unpack(b)
	return aErr == nil && bErr == nil && bytes.Equal(a, b)
}
