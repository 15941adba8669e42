package heartbeat

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	// maxHeldTenants bounds the lists in a query. If the groups name more, every tenant waits for them.
	maxHeldTenants = 2000
	// searchTime bounds the search for messages that the groups hold back.
	searchTime = 3 * time.Second
)

// hold is what one group still needs: the messages of some tenants, or of all, that were stored from a time on.
type hold struct {
	tenants []string
	// from is zero if the group needs them all.
	from time.Time
}

func holdOf(group store.GroupStatus) hold {
	from := group.ReadThrough.Add(-store.LateWrites)
	if from.Unix() <= 0 {
		from = time.Time{}
	}
	return hold{group.Tenants, from}
}

// shared returns the part of an expiry that the group needs, and whether there is one.
func (h hold) shared(e store.Expiry) (store.Expiry, bool) {
	e.Since = h.from
	if len(h.tenants) == 0 {
		return e, h.from.Before(e.Before)
	}
	e.Only, e.Except = slices.DeleteFunc(slices.Clone(h.tenants), func(tenant string) bool { return !covers(e, tenant) }), nil
	return e, h.from.Before(e.Before) && len(e.Only) > 0
}

func covers(e store.Expiry, tenant string) bool {
	return !slices.Contains(e.Except, tenant) && (len(e.Only) == 0 || slices.Contains(e.Only, tenant))
}

// holds are those of all groups.
type holds []hold

func holdsOf(groups []store.GroupStatus) (all holds) {
	var named int
	for _, group := range groups {
		h := holdOf(group)
		named += len(h.tenants)
		if named > maxHeldTenants {
			h.tenants = nil
		}
		all = append(all, h)
	}
	return all
}

// permits reports whether no group needs anything that the expiry selects.
func (all holds) permits(e store.Expiry) bool {
	return !slices.ContainsFunc(all, func(h hold) bool {
		_, needed := h.shared(e)
		return needed
	})
}

// narrow returns the parts of an expiry that no group needs.
func (all holds) narrow(e store.Expiry) (parts []store.Expiry) {
	for _, h := range all {
		if len(h.tenants) == 0 && h.from.Before(e.Before) {
			e.Before = h.from
		}
	}
	earliest := map[string]time.Time{}
	for _, h := range all {
		part, needed := h.shared(e)
		for _, tenant := range part.Only {
			if from, known := earliest[tenant]; needed && (!known || h.from.Before(from)) {
				earliest[tenant] = h.from
			}
		}
	}
	held := slices.Sorted(maps.Keys(earliest))
	tenantsUntil := map[time.Time][]string{}
	for _, tenant := range held {
		tenantsUntil[earliest[tenant]] = append(tenantsUntil[earliest[tenant]], tenant)
	}
	for before, tenants := range tenantsUntil {
		parts = append(parts, store.Expiry{Place: e.Place, Only: tenants, Before: before})
	}
	e.Except = slices.Concat(e.Except, held)
	if len(e.Only) == 0 || slices.ContainsFunc(e.Only, func(tenant string) bool { return covers(e, tenant) }) {
		parts = append(parts, e)
	}
	// To a store, a zero Before is no bound at all.
	return slices.DeleteFunc(parts, func(part store.Expiry) bool { return part.Before.IsZero() })
}

// HoldStore is what Holding needs of a store.
type HoldStore interface {
	Places(ctx context.Context) (store.Places, error)
	HasExpired(ctx context.Context, expiry store.Expiry) (bool, error)
}

// Holding returns the groups that retention waits for at a time. It goes by Keep and Tenants alone.
func (o *Options) Holding(ctx context.Context, database HoldStore, groups []store.GroupStatus, now time.Time) ([]store.GroupStatus, error) {
	if len(groups) == 0 || !o.DeletesMessages() {
		return nil, nil
	}
	places, err := database.Places(ctx)
	if err != nil {
		return nil, err
	}
	rules, _ := o.messageRules(places) // a tenant that it knows nothing of has no rule
	return holding(ctx, database, rules, groups, now), nil
}

// holding returns the groups for whose sake an expired message is still stored. If the store does not say
// in time whether there is such a message, it counts as there.
func holding(ctx context.Context, database HoldStore, rules []rule, groups []store.GroupStatus, from time.Time) []store.GroupStatus {
	ctx, cancel := context.WithTimeout(ctx, searchTime)
	defer cancel()
	return slices.DeleteFunc(slices.Clone(groups), func(group store.GroupStatus) bool {
		return !slices.ContainsFunc(rules, func(r rule) bool {
			expiry, needed := holdOf(group).shared(r.expiry(from))
			// A group that keeps up delays retention by LateWrites at most, which no one need hear of.
			if !needed || !group.ReadThrough.Before(expiry.Before) {
				return false
			}
			found, err := database.HasExpired(ctx, expiry)
			return found || err != nil
		})
	})
}
