package mongo

import (
	"regexp"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// filter turns a query into conditions on the fields whose names start with prefix.
func (l list) filter(q store.Query, prefix string) bson.D {
	filter := bson.D{}
	add := func(field string, condition bson.D) {
		filter = append(filter, bson.E{Key: prefix + field, Value: condition})
	}
	if l.hasMessages() && q.Tenant != "" && q.ID != "" {
		if first, last := store.KeyRange(q.Tenant, q.ID); first == last {
			add("_id", doc("$eq", []byte(first)))
		} else {
			add("_id", append(doc("$gte", []byte(first)), doc("$lte", []byte(last))...))
		}
	}
	if q.Tenant != "" {
		add("tenant", doc("$eq", q.Tenant))
	}
	if q.ID != "" {
		add("id", doc("$eq", q.ID))
	}
	if q.Device != "" {
		add("client", doc("$eq", q.Device))
	}
	if strings.ContainsAny(q.Topic, "+#") {
		add("topic", doc("$regex", topicPattern(q.Topic)))
	} else if q.Topic != "" {
		add("topic", doc("$eq", q.Topic))
	}
	var span bson.D
	if !q.Since.IsZero() {
		span = append(span, doc("$gte", q.Since)...)
	}
	if !q.Until.IsZero() {
		span = append(span, doc("$lt", q.Until)...)
	}
	if span != nil {
		add(l.time, span)
	}
	return filter
}

func (l list) failedFilter(q store.FailedQuery) bson.D {
	filter := withKnown(l.filter(q.Query, ""), "reason", string(q.Reason))
	if !q.Position.IsZero() {
		filter = append(filter, field("_id", q.Position[:]))
	}
	return filter
}

// topicPattern is the regular expression of a topic filter with wildcards.
func topicPattern(filter string) string {
	pattern := "^"
	if filter[0] == '+' || filter[0] == '#' {
		pattern += `(?!\$)` // [MQTT-4.7.2-1]
	}
	if filter == "#" {
		return pattern
	}
	filter, open := strings.CutSuffix(filter, "/#")
	pattern += strings.ReplaceAll(regexp.QuoteMeta(filter), `\+`, `[^/]*`)
	if open {
		return pattern + `(/|\z)`
	}
	return pattern + `\z`
}
