// Package retention says which of the store's documents have expired, and which of those must stay for a
// processor group. Heartbeat deletes by it, and the commands explain by it.
package retention

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// Policy is how long the store keeps messages and failures. Zero is for ever.
type Policy struct {
	Keep, KeepFailed time.Duration
	// Tenants have a Keep and a KeepFailed of their own.
	Tenants store.Tenants
}

// Rule is how long one place keeps some tenants' documents. The zero place stands for failed.
type Rule struct {
	place        store.Place
	only, except []string
	keep         time.Duration
}

// Expiry selects what the rule deletes, counting back from a time.
func (r Rule) Expiry(from time.Time) store.Expiry {
	return store.Expiry{Place: r.place, Only: r.only, Except: r.except, Before: from.Add(-r.keep)}
}

// DeletesMessages reports whether retention applies to any tenant's messages.
func (p Policy) DeletesMessages() bool {
	for _, tenant := range p.Tenants {
		if tenant.Keep > 0 {
			return true
		}
	}
	return p.Keep > 0
}

// FailureRules is for failed, or for the dismissals.
func (p Policy) FailureRules(place store.Place) []Rule {
	own := map[string]time.Duration{}
	for name, tenant := range p.Tenants {
		own[name] = tenant.KeepFailed
	}
	return sharedRules(place, p.KeepFailed, own)
}

// MessageRules returns the rules for stored messages. It deletes nothing of a tenant that has a place of
// its own but no entry in this configuration, and returns an error about it: the configuration that gave
// it the place may keep its messages for longer.
func (p Policy) MessageRules(places store.Places) (rules []Rule, unknown error) {
	own := map[string]time.Duration{}
	for name, tenant := range p.Tenants {
		own[name] = tenant.Keep
	}
	tenantsIn := map[store.Place]map[string]time.Duration{}
	for _, name := range slices.Sorted(maps.Keys(places.Tenants)) {
		home := places.Tenants[name]
		switch _, listed := own[name]; {
		case listed:
		case home.Place == store.Shared():
			own[name] = p.Keep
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
	rules = sharedRules(store.Shared(), p.Keep, own)
	for _, place := range places.For("")[1:] {
		// Whatever else is in a tenant's place is not ours to delete.
		rules = append(rules, sharedRules(place, 0, tenantsIn[place])...)
	}
	return rules, unknown
}

// sharedRules returns one rule for each length of time, but none for keeping for ever.
func sharedRules(place store.Place, general time.Duration, own map[string]time.Duration) (rules []Rule) {
	var except []string
	byKeep := map[time.Duration][]string{}
	for _, tenant := range slices.Sorted(maps.Keys(own)) {
		if keep := own[tenant]; keep != general {
			except, byKeep[keep] = append(except, tenant), append(byKeep[keep], tenant)
		}
	}
	if general > 0 {
		rules = append(rules, Rule{place: place, except: except, keep: general})
	}
	for keep, only := range byKeep {
		if keep > 0 {
			rules = append(rules, Rule{place: place, only: only, keep: keep})
		}
	}
	return rules
}
