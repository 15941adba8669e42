// Package rules turns a raw message into its document, or says which rule it breaks. It does no I/O,
// so dedupe, which stores the result, and the audit, which predicts it, go by the same code.
package rules

import (
	"fmt"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// Verdict says whether a message may be stored.
type Verdict int

const (
	// Accepted means that the message belongs in messages.
	Accepted Verdict = iota
	// Rejected means that it breaks a rule, and belongs in failed.
	Rejected
	// Unchecked means that the rules could not be applied to it. Another attempt may succeed.
	Unchecked
)

// Reader applies the envelope's rules, and the routes' read rules and policies. It is for one goroutine at a time,
// and its fields must not change once it has read a message.
type Reader struct {
	Routes map[string]config.Route
	// History has the store's read rules. It may be empty if they have always been those of Routes.
	History store.RuleHistory
	// Reading, if it is set, applies to every message in place of its route's rule.
	Reading *config.Reading
	// EncodeBody turns an unpacked payload into the store's form. Without it, no message gets a body.
	EncodeBody func(unpacked []byte) ([]byte, error)
	// Reserve, if it is set, says whether a tenant may store so many bytes of a body that is out of proportion
	// to its message.
	Reserve func(tenant string, bytes int) bool

	// eraMargin is for how long after a rule has ended an arrival still counts as of its time.
	eraMargin time.Duration
	envelopes envelopeReader
	// lastReading is that of the message that was read last.
	lastReading config.Reading
	last        lastTreatment
}

// treatment is all that the configuration says of one message.
type treatment struct {
	route      config.Route
	routeKnown bool
	reading    config.Reading
	decode     bool
}

// lastTreatment is kept because a sender's messages come in runs.
type lastTreatment struct {
	isSet            bool
	topic, routeName string
	treatment
}

// Read returns the document of the entry's message, even if that breaks a rule. It sets the entry's
// Tenant and ID, and also its Reason and Detail unless the message is accepted.
func (r *Reader) Read(entry *store.Failure) (store.Message, Verdict) {
	if last := &r.last; !last.isSet || last.topic != entry.Topic || last.routeName != entry.Route {
		*last = lastTreatment{true, entry.Topic, entry.Route, r.treatmentOf(&entry.Arrival)}
	}
	return r.read(entry, &r.last.treatment)
}

func (r *Reader) treatmentOf(arrival *store.Arrival) (how treatment) {
	how.route, how.routeKnown = r.RouteOf(arrival)
	how.decode = how.route.Decode
	if r.Reading != nil {
		how.reading = *r.Reading
		return how
	}
	if rule := how.route.Read.For(arrival.Topic); rule != nil {
		how.reading, how.decode = rule.Reading(), rule.Decode
	}
	// A message whose route has gone, or has another filter by now, keeps the last rule that its topic had.
	if len(r.History) > 0 && !filter.Match(how.route.Filter, arrival.Topic) {
		for era := range r.History.Eras(arrival.Topic) {
			how.reading = era.Reading
			break
		}
	}
	return how
}

func (r *Reader) read(entry *store.Failure, how *treatment) (_ store.Message, verdict Verdict) {
	defer func() {
		if cause := recover(); cause != nil {
			verdict = giveUp(entry, fmt.Sprintf("reading it crashed, which is a bug in Holdfast (%.200v)", cause))
		}
	}()
	r.lastReading = how.reading
	read, err := r.envelopes.read(&entry.Arrival, how.reading)
	if err != nil {
		return store.Message{}, giveUp(entry, "its read rule cannot be applied: "+err.Error())
	}
	entry.Tenant, entry.ID = read.tenant, read.id

	message, route := documentOf(&entry.Arrival, &read), &how.route
	switch owner := TopicTenant(entry.Topic, route.TenantLevel); {
	case route.TenantLevel > 0 && !read.Tenant.IsZero() && read.Tenant != owner:
		verdict = reject(entry, store.ReasonBadTenant, fmt.Sprintf("the user property t names tenant %s, but level %d of the topic does not; "+
			"send the tenant that the topic belongs to, or correct the route's tenant_level", read.Tenant, route.TenantLevel))
		entry.Tenant = owner.String() // the entry must not show among those of the tenant that it names
	case entry.OriginalSize > 0:
		verdict = reject(entry, store.ReasonTooLarge, fmt.Sprintf("the message has about %d bytes, and the store holds %d MiB at most, so only its beginning is kept; "+
			"split it into several messages, and lower the broker's packet size limit", entry.OriginalSize, store.MaxMessageBytes>>20))
	case read.broken != nil && route.Policy != config.PolicyLenient:
		verdict = reject(entry, store.Reason(read.broken.Reason), read.broken.Detail+advice(&entry.Arrival, route, &read))
	case !how.routeKnown && entry.Source.Log == "":
		verdict = giveUp(entry, fmt.Sprintf("its route %q is not in the configuration, so its tenant cannot be checked", entry.Route))
	case how.decode:
		r.decode(&message, entry.Size(), &read)
	}
	return message, verdict
}

func reject(entry *store.Failure, reason store.Reason, detail string) Verdict {
	entry.Reason, entry.Detail = reason, detail
	return Rejected
}

func giveUp(entry *store.Failure, cause string) Verdict {
	entry.Reason, entry.Detail = store.ReasonGiveUp, store.ValidText(cause)
	return Unchecked
}

// RouteOf finds a message's route by its name, or else by the topic, since a route may have been renamed.
func (r *Reader) RouteOf(arrival *store.Arrival) (_ config.Route, known bool) {
	if route, named := r.Routes[arrival.Route]; named {
		return route, true
	}
	route, known := r.Routes[config.RouteOf(r.Routes, arrival.Topic)]
	return route, known
}

// TopicTenant returns the tenant at a level of the topic, if there is one.
func TopicTenant(topic string, level int) (tenant envelope.ID) {
	if level > 0 {
		tenant, _ = envelope.ParseTenant(topicLevel(topic, level))
	}
	return tenant
}

// topicLevel returns a level of the topic, counted from 1, or nothing.
func topicLevel(topic string, level int) string {
	if level <= 0 {
		return ""
	}
	for text := range strings.SplitSeq(topic, "/") {
		level--
		if level == 0 {
			return text
		}
	}
	return ""
}
