package heartbeat

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// rule is how long one place keeps some tenants' documents. The zero place stands for failed.
type rule struct {
	place        store.Place
	only, except []string
	keep         time.Duration
}

// expiry selects what the rule deletes, counting back from a time.
func (r rule) expiry(from time.Time) store.Expiry {
	return store.Expiry{Place: r.place, Only: r.only, Except: r.except, Before: from.Add(-r.keep)}
}

// DeletesMessages reports whether retention applies to any tenant's messages.
func (o *Options) DeletesMessages() bool {
	for _, tenant := range o.Tenants {
		if tenant.Keep > 0 {
			return true
		}
	}
	return o.Keep > 0
}

// failureRules is for failed, or for the dismissals.
func (o *Options) failureRules(place store.Place) []rule {
	own := map[string]time.Duration{}
	for name, tenant := range o.Tenants {
		own[name] = tenant.KeepFailed
	}
	return sharedRules(place, o.KeepFailed, own)
}

// messageRules returns the rules for stored messages. It deletes nothing of a tenant that has a place of
// its own but no entry in this configuration, and returns an error about it: the configuration that gave
// it the place may keep its messages for longer.
func (o *Options) messageRules(places store.Places) (rules []rule, unknown error) {
	own := map[string]time.Duration{}
	for name, tenant := range o.Tenants {
		own[name] = tenant.Keep
	}
	tenantsIn := map[store.Place]map[string]time.Duration{}
	for _, name := range slices.Sorted(maps.Keys(places.Tenants)) {
		home := places.Tenants[name]
		switch _, listed := own[name]; {
		case listed:
		case home.Place == store.Shared():
			own[name] = o.Keep
		default:
			own[name] = 0
			unknown = fmt.Errorf(`tenant %s is stored in %s and is not in this configuration, so its messages stay; add its entry, or run "holdfast tenants switch %[1]s"`, name, home.Place)
		}
		for _, place := range home.All() {
			if tenantsIn[place] == nil {
				tenantsIn[place] = map[string]time.Duration{}
			}
			tenantsIn[place][name] = own[name]
		}
	}
	rules = sharedRules(store.Shared(), o.Keep, own)
	for _, place := range places.For("")[1:] {
		// Whatever else is in a tenant's place is not ours to delete.
		rules = append(rules, sharedRules(place, 0, tenantsIn[place])...)
	}
	return rules, unknown
}

// sharedRules returns one rule for each length of time, but none for keeping for ever.
func sharedRules(place store.Place, general time.Duration, own map[string]time.Duration) (rules []rule) {
	var except []string
	byKeep := map[time.Duration][]string{}
	for _, tenant := range slices.Sorted(maps.Keys(own)) {
		if keep := own[tenant]; keep != general {
			except, byKeep[keep] = append(except, tenant), append(byKeep[keep], tenant)
		}
	}
	if general > 0 {
		rules = append(rules, rule{place: place, except: except, keep: general})
	}
	for keep, only := range byKeep {
		if keep > 0 {
			rules = append(rules, rule{place: place, only: only, keep: keep})
		}
	}
	return rules
}
