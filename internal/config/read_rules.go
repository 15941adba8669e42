package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	_ "time/tzdata" // the image has no time zones

	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
)

// ReadRule says how the messages on some of a route's topics are read. Stores keep its JSON form.
type ReadRule struct {
	Match   string `yaml:"match"   json:"match"`
	ID      string `yaml:"id"      json:"id,omitempty"`
	Created string `yaml:"created" json:"created,omitempty"`
	Zone    string `yaml:"zone"    json:"zone,omitempty"`
	Unit    string `yaml:"unit"    json:"unit,omitempty"`
	Layout  string `yaml:"layout"  json:"layout,omitempty"`
	Decode  bool   `yaml:"decode"  json:"decode,omitempty"`
}

// ReadRules are tried in order.
type ReadRules []ReadRule

// For returns the first rule that matches the topic, or nil.
func (rules ReadRules) For(topic string) *ReadRule {
	for i := range rules {
		if filter.Match(rules[i].Match, topic) {
			return &rules[i]
		}
	}
	return nil
}

// Reading is all of a rule that a message's ID, time and key depend on. The zero Reading is that of a message
// under no rule.
type Reading struct {
	Rule    envelope.Rule
	HasRule bool
}

// Reading can be called on nil.
func (r *ReadRule) Reading() Reading {
	if r == nil {
		return Reading{}
	}
	return Reading{envelope.Rule{ID: r.ID, Created: r.Created, Zone: r.Zone, Unit: r.Unit, Layout: r.Layout}, true}
}

// MakesIDs reports whether the rule gives messages other IDs than their i.
func (r *ReadRule) MakesIDs() bool { return r.ID != "" && r.ID != envelope.IDNone }

func fillReadRules(name string, route Route, r *report) {
	for i := range route.Read {
		rule := &route.Read[i]
		rule.Match = cmp.Or(rule.Match, route.Filter)
		if !r.has(element("routes."+name+".read", i) + ".decode") {
			rule.Decode = route.Decode
		}
	}
}

func (c checker) checkReadRules(name string) {
	route := c.Routes[name]
	for i := range route.Read {
		key, rule := element("routes."+name+".read", i), &route.Read[i]
		c.checkRuleFields(key, rule)
		if !c.isFaulty("routes." + name + ".filter") {
			c.checkRuleMatch(key+".match", route, i)
		}
	}
}

// checkRuleFields checks each field by itself first, so that one run reports them all.
func (c checker) checkRuleFields(key string, rule *ReadRule) {
	whole := rule.Reading().Rule
	for _, part := range []envelope.Rule{{ID: rule.ID}, {Created: rule.Created}, {Zone: rule.Zone}, {Unit: rule.Unit}, {Layout: rule.Layout}, whole} {
		_, err := envelope.NewReader(part)
		if wrong, ok := errors.AsType[*envelope.RuleError](err); ok {
			c.add(child(key, wrong.Key), "%s", wrong.Detail)
		}
	}
	for _, unused := range []string{"zone", "unit", "layout"} {
		if rule.Created == envelope.CreatedReceived && c.has(child(key, unused)) {
			c.warn(child(key, unused), "created: received reads no time from the payload, so this has no effect; remove it, or point created at the payload's time")
		}
	}
}

func (c checker) checkRuleMatch(key string, route Route, index int) {
	match := route.Read[index].Match
	switch err := filter.Check(match); {
	case err != nil:
		c.add(key, "%q is not a topic filter: %v", match, err)
	case strings.Contains(match, "{tenant}") || strings.Contains(match, "{name}"):
		c.add(key, "%q has a placeholder, and those work only in roles; write + for any tenant or name", match)
	case !filter.Overlap(match, route.Filter):
		// An overlay that changes the route's filter leaves the rule that init wrote, and must go on working.
		c.warn(key, fmt.Sprintf("%q has no topic of the route's filter %q, so this rule never applies; "+
			"write the whole topic, with a stock device's mount before it, or remove the rule", match, route.Filter))
		return
	}
	if c.isFaulty(key) {
		return
	}
	reached := filter.Intersect(match, route.Filter)
	if reached != match && lacksMount(match, route.Filter) {
		c.warn(key, fmt.Sprintf("%q applies only to %q, with a word in the tenant's place; write the whole topic, with a stock device's mount before it", match, reached))
	}
	var earlier []string
	for i, other := range route.Read[:index] {
		earlier = append(earlier, other.Match)
		if otherKey := element(parent(parent(key)), i); !c.isFaulty(otherKey+".match") && coveredByAny(reached, earlier) {
			c.add(key, "the earlier rule for %q (%s) hides this one, since the first rule that matches applies; move this rule above it", other.Match, c.position(otherKey))
		}
	}
}

// lacksMount reports whether a match begins with a word that can be no tenant, where its route takes any.
func lacksMount(match, routeFilter string) bool {
	first, _, _ := strings.Cut(match, "/")
	_, noTenant := envelope.ParseTenant(first)
	return strings.HasPrefix(routeFilter, "+/") && first != "+" && first != "#" && noTenant != nil
}

// coveredByAny reports whether the filters together select every topic of wanted. No finite
// set of words covers a +, so only a # can be shared out: a/# is a and a/+/#.
func coveredByAny(wanted string, filters []string) bool {
	if slices.ContainsFunc(filters, func(outer string) bool { return filter.Covers(outer, wanted) }) {
		return true
	}
	stem, ok := strings.CutSuffix(wanted, "#")
	if !ok || strings.Count(wanted, "/") >= filter.MaxLevels {
		return false
	}
	return (stem == "" || coveredByAny(strings.TrimSuffix(stem, "/"), filters)) && coveredByAny(stem+"+/#", filters)
}
