package retention

import (
	"context"
	"fmt"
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

// Unguarded is the warning for store.ErrReportsHidden under a policy that deletes messages.
const Unguarded = "retention waits for no processor group, and may delete what one has not read"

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

// neededPart returns the part of an expiry that the group needs, and whether there is one.
func (h hold) neededPart(e store.Expiry) (store.Expiry, bool) {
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

// Holds are what all groups still need.
type Holds []hold

// HoldsOf goes by the groups' reports.
func HoldsOf(groups []store.GroupStatus) (all Holds) {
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

// Permits reports whether no group needs anything that the expiry selects.
func (all Holds) Permits(e store.Expiry) bool {
	return !slices.ContainsFunc(all, func(h hold) bool {
		_, needed := h.neededPart(e)
		return needed
	})
}

// Narrow returns the parts of an expiry that no group needs.
func (all Holds) Narrow(e store.Expiry) (parts []store.Expiry) {
	// A group that selects every tenant moves the end of the whole expiry back.
	for _, h := range all {
		if len(h.tenants) == 0 && h.from.Before(e.Before) {
			e.Before = h.from
		}
	}

	// A tenant that a group names may have to end earlier still. Tenants with the same end share a part.
	ends := all.earlierEnds(e)
	held := slices.Sorted(maps.Keys(ends))
	tenantsUntil := map[time.Time][]string{}
	for _, tenant := range held {
		tenantsUntil[ends[tenant]] = append(tenantsUntil[ends[tenant]], tenant)
	}
	for before, tenants := range tenantsUntil {
		parts = append(parts, store.Expiry{Place: e.Place, Only: tenants, Before: before})
	}

	// The last part has the other tenants, if any are left.
	e.Except = slices.Concat(e.Except, held)
	if len(e.Only) == 0 || slices.ContainsFunc(e.Only, func(tenant string) bool { return covers(e, tenant) }) {
		parts = append(parts, e)
	}
	// To a store, a zero Before is no bound at all.
	return slices.DeleteFunc(parts, func(part store.Expiry) bool { return part.Before.IsZero() })
}

// earlierEnds has the tenants of an expiry that some group names and still needs, each with the time of the
// oldest message that is needed.
func (all Holds) earlierEnds(e store.Expiry) map[string]time.Time {
	ends := map[string]time.Time{}
	for _, h := range all {
		part, needed := h.neededPart(e)
		for _, tenant := range part.Only {
			if end, known := ends[tenant]; needed && (!known || h.from.Before(end)) {
				ends[tenant] = h.from
			}
		}
	}
	return ends
}

// Store is what the search for held messages needs of a store.
type Store interface {
	Places(ctx context.Context) (store.Places, error)
	HasExpired(ctx context.Context, expiry store.Expiry) (bool, error)
}

// Holding returns the groups that retention waits for at a time.
func (p Policy) Holding(ctx context.Context, database Store, groups []store.GroupStatus, now time.Time) ([]store.GroupStatus, error) {
	if len(groups) == 0 || !p.DeletesMessages() {
		return nil, nil
	}
	places, err := database.Places(ctx)
	if err != nil {
		return nil, err
	}
	rules, _ := p.MessageRules(places) // a tenant that it knows nothing of has no rule
	return Holding(ctx, database, rules, groups, now), nil
}

// Holding returns the groups for whose sake an expired message is still stored. If the store does not say
// in time whether there is such a message, it counts as there.
func Holding(ctx context.Context, database Store, rules []Rule, groups []store.GroupStatus, from time.Time) []store.GroupStatus {
	ctx, cancel := context.WithTimeout(ctx, searchTime)
	defer cancel()
	return slices.DeleteFunc(slices.Clone(groups), func(group store.GroupStatus) bool {
		return !slices.ContainsFunc(rules, func(r Rule) bool {
			expiry, needed := holdOf(group).neededPart(r.Expiry(from))
			// A group that keeps up delays retention by LateWrites at most, which no one need hear of.
			if !needed || !group.ReadThrough.Before(expiry.Before) {
				return false
			}
			found, err := database.HasExpired(ctx, expiry)
			return found || err != nil
		})
	})
}

// HoldCure says how to end retention's wait for a group.
func HoldCure(group store.GroupStatus) string {
	remove := fmt.Sprintf(`run "holdfast processors remove %s --yes"`, group.Arguments())
	switch {
	case group.Fault != "":
		return fmt.Sprintf("its report cannot be used (%s); mend the program that writes it, or %s", group.Fault, remove)
	case len(group.Running()) > 0:
		return "let it catch up, or start more instances"
	}
	return "start it, or " + remove + " if it is gone for good"
}
