package dedupe

import (
	"context"
	"errors"
	"sync"
	"time"
)

var errDiverted = errors.New("its place has been slow or broken of late")

// fanOut stores the pending messages. Each tenant that has a place of its own gets a goroutine, so that a
// slow place holds up no other. A message that such a place does not take in time gets the outcome
// waiting, and causes no error.
func (d *deduplicator) fanOut(ctx context.Context, set *workset, insert inserter) error {
	if len(set.messages) == 0 {
		return nil
	}
	places, err := d.store.Places(ctx)
	if err != nil {
		return err
	}
	if len(places.Tenants) == 0 || set.waitedForPlace {
		return d.storePending(ctx, set, insert)
	}
	own := map[string]*workset{}
	set.keepPending(func(i int) bool {
		tenant := set.messages[i].Tenant
		if _, listed := places.Tenants[tenant]; !listed {
			return true
		}
		if own[tenant] == nil {
			own[tenant] = new(workset)
		}
		part := own[tenant]
		part.messages, part.owners = append(part.messages, set.messages[i]), append(part.owners, set.owners[i])
		return false
	})
	limited, cancel := context.WithCancel(ctx)
	defer cancel()
	var storing sync.WaitGroup
	for tenant, part := range own {
		storing.Go(func() { d.storeApart(limited, tenant, part, insert) })
	}
	err = d.storePending(ctx, set, insert)
	if d.queues != nil {
		defer time.AfterFunc(d.queues.timeout(len(own)), cancel).Stop()
	}
	storing.Wait()
	return errors.Join(err, ctx.Err())
}

func (d *deduplicator) storeApart(ctx context.Context, tenant string, set *workset, insert inserter) {
	items := append([]*item(nil), set.owners...)
	err := errDiverted
	if d.queues == nil || !d.queues.diverts(tenant) {
		err = d.storePending(ctx, set, insert)
		if err != nil && d.queues != nil && !errors.Is(err, errRulesChanged) {
			d.queues.divert(tenant)
		}
	}
	for _, item := range items {
		// A message that the database refused waits too, so that its further attempts hold up only its own
		// tenant.
		if item.isOpen() || item.outcome == unstorable && d.queues != nil {
			item.outcome, item.waitsFor, item.delay = waiting, tenant, err
		}
	}
}
