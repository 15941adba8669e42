package dedupe

import (
	"bytes"
	"context"
	"errors"
	"sync/atomic"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model/purge"
	"github.com/holdfast-mqtt/holdfast/internal/rules"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	// lookUpFirstFor is for how many messages after a duplicate the keys are looked up before the insert.
	// Duplicates come in runs, and an insert that meets one is several times slower than a look-up
	// followed by an insert that meets none.
	lookUpFirstFor = 3 * store.MaxBatchMessages
	// maxPendingBodies bounds the memory for decoded bodies, which can dwarf their batch.
	maxPendingBodies = 8 << 20
	// maxInserts bounds the inserts of a message whose key is taken by one that cannot be found.
	maxInserts = 3
)

// messageStore is what a deduplicator needs of a store.
type messageStore interface {
	rules.BodyEncoder
	store.RuleRecorder
	Purges(ctx context.Context) (purge.Set, error)
	Places(ctx context.Context) (store.Places, error)
	Lookup(ctx context.Context, keys []store.Key, visit func(store.Copy)) error
	Insert(ctx context.Context, messages []store.Message) ([]store.Outcome, error)
	Remove(ctx context.Context, place store.Place, keys []store.Key) (int, error)
}

// inserter writes a workset's pending messages, if it still may.
type inserter func(context.Context, *workset) ([]store.Outcome, error)

// deduplicator decides the outcome of messages, and stores those that are new.
type deduplicator struct {
	store messageStore
	// queues is nil in a retry or a replay, where a slow place holds up nothing else.
	queues *queues
	// reading, if it is set, applies to every message in place of its route's read rule.
	reading *config.Reading
	// lookUpFirst counts down from lookUpFirstFor.
	lookUpFirst atomic.Int64
	locks       keyLocks
	reserves    reserves
}

func (d *deduplicator) expectDuplicates() { d.lookUpFirst.Store(lookUpFirstFor) }

// decide gives every item an outcome, unless the store fails or the error is errRulesChanged. It calls mayWrite
// before each insert, and stops at its error.
func (d *deduplicator) decide(ctx context.Context, set *workset, routes map[string]config.Route, mayWrite func() error) error {
	reader := rules.Reader{Routes: routes, Reading: d.reading, EncodeBody: d.store.EncodeBody}
	guard, err := guardRules(ctx, d.store, &reader, set)
	if err != nil {
		return err
	}
	err = d.readAndStore(ctx, set, &reader, func(ctx context.Context, set *workset) ([]store.Outcome, error) {
		if err := mayWrite(); err != nil {
			return nil, err
		}
		return guard.insert(ctx, set)
	})
	// For a tenant's own place, an error only makes its messages wait.
	if guard.changed.Load() {
		return errRulesChanged
	}
	return err
}

// decideToTheEnd is decide for a caller whose routes stay the same.
func (d *deduplicator) decideToTheEnd(ctx context.Context, set *workset, routes map[string]config.Route) error {
	const attempts = 100
	for range attempts {
		if err := d.decide(ctx, set, routes, ctx.Err); !errors.Is(err, errRulesChanged) {
			return err
		}
		set.reopen()
	}
	return errors.New("workers with other read rules leave this command no turn; give both the same configuration")
}

func (d *deduplicator) readAndStore(ctx context.Context, set *workset, reader *rules.Reader, insert inserter) error {
	var item *item
	reader.Reserve = func(tenant string, size int) bool {
		taken := d.reserves.take(item.chargedTenant(tenant), size, item.ReceivedAt)
		if taken {
			item.reserved += size
		}
		return taken
	}
	defer d.reserves.settle(set.items)
	// The purges are read after the claim. So a purge has to wait only for the batches that were claimed
	// before it was recorded.
	purges, err := d.store.Purges(ctx)
	if err != nil {
		return err
	}
	var inspector rules.Inspector
	bodies := 0
	set.meter.beginReading()
	defer set.meter.endReading()
	for i := range set.items {
		if err := ctx.Err(); err != nil {
			return err
		}
		item = &set.items[i]
		if item.outcome != undecided {
			continue
		}
		message := item.read(reader)
		if item.outcome == waiting && len(purges) > 0 {
			item.Tenant = inspector.Tenant(item.Arrival) // so that no purged message is written to the inbox again
		}
		if purges.Covers(item.Subject(item.Tenant)) {
			item.outcome = purged
		} else if item.isOpen() {
			set.addPending(item, message)
			bodies += len(message.EncodedBody)
		}
		if bodies >= maxPendingBodies {
			set.meter.endReading()
			if err := d.fanOut(ctx, set, insert); err != nil {
				return err
			}
			bodies = 0
			set.meter.beginReading()
		}
	}
	set.meter.endReading()
	return d.fanOut(ctx, set, insert)
}

func (d *deduplicator) storePending(ctx context.Context, set *workset, insert inserter) error {
	if err := d.dropStoredAliases(ctx, set); err != nil {
		return err
	}
	if d.lookUpFirst.Load() <= 0 {
		if err := d.compareWithStored(ctx, set, (*item).needsLookup); err != nil {
			return err
		}
		return d.insert(ctx, set, insert)
	}
	d.lookUpFirst.Add(-int64(len(set.messages)))
	lookFirst := func(set *workset) error {
		if err := d.compareWithStored(ctx, set, everyItem); err != nil {
			return err
		}
		return d.insert(ctx, set, insert)
	}
	own := d.locks.acquire(set)
	err := lookFirst(set)
	d.locks.release(own)
	if err == nil {
		err = own.awaitOthers(ctx)
	}
	if err != nil {
		return err
	}
	return lookFirst(&own.later)
}

func (d *deduplicator) insert(ctx context.Context, set *workset, insert inserter) error {
	// A key can be taken at the insert and free at the look-up, if retention has just removed it.
	for inserts := 0; len(set.messages) > 0 && inserts < maxInserts; inserts++ {
		outcomes, err := insert(ctx, set)
		if err != nil {
			d.expectDuplicates()
			return err
		}
		set.keepPending(func(i int) bool {
			if refused := outcomes[i].Refused; refused != nil {
				set.owners[i].giveUp(refused.Error())
			} else if !outcomes[i].Taken {
				set.owners[i].outcome = stored
			}
			return outcomes[i].Taken
		})
		if err := d.compareWithStored(ctx, set, everyItem); err != nil {
			return err
		}
	}
	set.keepPending(func(i int) bool {
		set.owners[i].giveUp("the database says that its key is taken, but has no message with that key")
		return false
	})
	return nil
}

// compareWithStored looks up the chosen pending messages. Those that are stored become duplicates or
// conflicts, and a rejected one that is not stored becomes failed.
func (d *deduplicator) compareWithStored(ctx context.Context, set *workset, chosen func(*item) bool) error {
	index := indexKeys(set, chosen)
	if len(index.keys) == 0 {
		return nil
	}
	err := d.store.Lookup(ctx, index.keys, func(original store.Copy) {
		d.expectDuplicates()
		for i := range index.messagesWith(original.Key) {
			set.owners[i].compare(&set.messages[i], &original)
		}
	})
	set.keepPending(func(i int) bool {
		if set.owners[i].outcome == rejected && err == nil {
			set.owners[i].outcome = failed
		}
		return set.owners[i].isOpen()
	})
	return err
}

// compare decides an item by a stored document that has one of its keys. If that is another message at the
// same position, the item's message takes its second key.
func (i *item) compare(message *store.Message, original *store.Copy) {
	if !i.keys.IsZero() {
		if i.keys.Holds(original, i.Content()) {
			i.outcome = duplicate
		}
		message.Key = i.keys.Second
		return
	}
	if i.Topic == original.Topic && bytes.Equal(i.Payload, original.Payload) {
		i.outcome = duplicate
		return
	}
	// Fetching and unpacking the stored payload can cost far more than the message did.
	var conflict string
	i.metered(mostUnpacked(i.Payload)+mostUnpacked(original.Payload), func() int {
		conflict = i.Content().Conflict(original.Content())
		return len(original.Payload)
	})
	switch {
	case i.outcome == waiting:
	case conflict == "":
		i.outcome = duplicate
	case i.outcome != rejected:
		i.fail(store.ReasonIDConflict, conflict)
	}
}
