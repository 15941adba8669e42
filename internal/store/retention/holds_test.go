package retention

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

func TestNarrowedExpirySelectsJustWhatNoGroupNeeds(t *testing.T) {
	random, tenants := rand.New(rand.NewPCG(1, 2)), []string{"", "1", "2", "3", "4"}
	hour := func(n int) time.Time { return time.Unix(1700000000, 0).Add(time.Duration(n) * time.Hour) }
	some := func() []string {
		return slices.DeleteFunc(slices.Clone(tenants[1:]), func(string) bool { return random.IntN(3) > 0 })
	}
	selects := func(e store.Expiry, tenant string, at time.Time) bool {
		return covers(e, tenant) && (e.Before.IsZero() || at.Before(e.Before))
	}
	for range 2000 {
		var groups []store.GroupStatus
		for range random.IntN(4) {
			readThrough := []time.Time{{}, hour(1), hour(2), hour(3), hour(4)}[random.IntN(5)]
			groups = append(groups, store.GroupStatus{GroupReport: store.GroupReport{Selection: store.Selection{Tenants: some()}, ReadThrough: readThrough}})
		}
		whole, held := store.Expiry{Only: some(), Except: some(), Before: hour(3)}, HoldsOf(groups)
		parts := slices.DeleteFunc(held.Narrow(whole), func(part store.Expiry) bool { return !held.Permits(part) })
		for _, tenant := range tenants {
			for _, at := range []time.Time{hour(0), hour(1).Add(-store.LateWrites - 1), hour(1).Add(-store.LateWrites), hour(2), hour(3)} {
				needed := slices.ContainsFunc(groups, func(g store.GroupStatus) bool {
					return (len(g.Tenants) == 0 || slices.Contains(g.Tenants, tenant)) && !at.Before(g.ReadThrough.Add(-store.LateWrites))
				})
				deleted := slices.ContainsFunc(parts, func(part store.Expiry) bool { return selects(part, tenant, at) })
				if deleted != (selects(whole, tenant, at) && !needed) {
					t.Fatalf("tenant %q at %s: deleted is %t under %+v with %+v", tenant, at, deleted, whole, held)
				}
			}
		}
	}
}
