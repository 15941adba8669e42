package store

import (
	"iter"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
)

// maxRuleSets bounds the history. Beyond it, the oldest are forgotten.
const maxRuleSets = 1000

// RuleSet is one route's read rules, from the time at which they came into force.
type RuleSet struct {
	Filter string           `json:"filter"`
	Rules  config.ReadRules `json:"rules,omitempty"`
	Since  time.Time        `json:"since"`
	// quietAt is when no writer that goes by an earlier set can still be at work, by this process's clock.
	quietAt time.Time
}

// RuleHistory has the read rules that a store's messages may be stored under, newest first. A message's key
// depends on its rule, so a copy is found only by trying the earlier rules too.
//
// An empty history means that no route has ever had a rule.
type RuleHistory []RuleSet

// beforeRules stands for the messages that were stored before the history began.
var (
	beforeRules     = RuleSet{Filter: "#"}
	onlyBeforeRules = RuleHistory{beforeRules}
)

// Explicit returns a history in which Eras finds the messages that an empty one stands for.
func (h RuleHistory) Explicit() RuleHistory {
	if len(h) == 0 {
		return onlyBeforeRules
	}
	return h
}

// Era is a time during which the messages on one topic were read in one way.
type Era struct {
	Reading config.Reading
	// Until is zero for the era that lasts.
	Until time.Time
	// QuietAt is when its last write must have ended.
	QuietAt time.Time
}

// Eras yields those of a topic, newest first.
func (h RuleHistory) Eras(topic string) iter.Seq[Era] {
	return func(yield func(Era) bool) {
		var newer *RuleSet
		var last config.Reading
		for i := range h {
			if !filter.Match(h[i].Filter, topic) {
				continue
			}
			era := Era{Reading: h[i].Rules.For(topic).Reading()}
			if newer != nil {
				era.Until, era.QuietAt = newer.Since, newer.quietAt
			}
			if (newer == nil || era.Reading != last) && !yield(era) {
				return
			}
			newer, last = &h[i], era.Reading
		}
	}
}

// IsOnly reports whether these routes' rules are all that there have ever been.
func (h RuleHistory) IsOnly(routes map[string]config.Route) bool {
	for _, route := range routes {
		if len(h) > 1 || len(h) == 1 && !h.hasInForce(route) || len(h) == 0 && len(route.Read) > 0 {
			return false
		}
	}
	return len(h) == 0 || len(routes) > 0
}

func (h RuleHistory) hasInForce(route config.Route) bool {
	i := slices.IndexFunc(h, func(set RuleSet) bool { return filter.Overlap(set.Filter, route.Filter) })
	return i >= 0 && h[i].hasSameRules(ruleSetOf(route))
}

// ruleSetOf leaves out decode, which no key depends on.
func ruleSetOf(route config.Route) RuleSet {
	set := RuleSet{Filter: route.Filter, Rules: slices.Clone(route.Read)}
	for i := range set.Rules {
		set.Rules[i].Decode = false
	}
	return set
}

func (s RuleSet) hasSameRules(other RuleSet) bool {
	return s.Filter == other.Filter && slices.Equal(s.Rules, other.Rules)
}

// withInForce returns a history whose newest set is the route's. A set that comes back moves, so that two
// configurations that take turns do not make the history grow.
func (h RuleHistory) withInForce(route config.Route, now time.Time) RuleHistory {
	set := ruleSetOf(route)
	set.Since = now
	next := append(RuleHistory{set}, slices.DeleteFunc(slices.Clone(h), set.hasSameRules)...)
	return next[:min(len(next), maxRuleSets)]
}

// withEarlier adds the sets of a backup's history, whose messages join the store now. Nothing says when they
// ended, so every set counts as having lasted until now.
func (h RuleHistory) withEarlier(earlier RuleHistory, now time.Time) RuleHistory {
	if len(h) == 0 {
		return earlier
	}
	next := slices.Clone(h)
	for _, set := range earlier.Explicit() {
		if !slices.ContainsFunc(h, set.hasSameRules) {
			next = append(next, set)
		}
	}
	if len(next) == len(h) {
		return h
	}
	for i := range next {
		next[i].Since = now
	}
	return next[:min(len(next), maxRuleSets)]
}

// Rules returns each rule once, with its match narrowed to its route.
func (h RuleHistory) Rules() (all config.ReadRules) {
	for _, set := range h {
		for _, rule := range set.Rules {
			if filter.Overlap(rule.Match, set.Filter) {
				rule.Match = filter.Intersect(rule.Match, set.Filter)
			}
			if !slices.Contains(all, rule) {
				all = append(all, rule)
			}
		}
	}
	return all
}
