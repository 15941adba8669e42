package console

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	// searchBudget is how long one walk through the messages may take. No index leads to one device's.
	searchBudget = 1500 * time.Millisecond
	// A walk reads spans of time that grow by spanGrowth, from firstSpan. The one after lastSpan has all the rest.
	firstSpan, lastSpan, spanGrowth = 5 * time.Second, 365 * 24 * time.Hour, 4
	// storingDelay is how long after its arrival a message is usually in the store.
	storingDelay = 15 * time.Second
)

type messageReader interface {
	Messages(ctx context.Context, query store.Query, visit func(store.Message) error) error
}

// messageSearch is the latest messages under a topic filter, among those stored from Since to Until.
type messageSearch struct {
	list[shown[listing.Message]]
	Topic string `json:"topic"`
	// Since is zero if the search reached the oldest message, and Until if it began with the newest.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// topicsOf returns the filter of the topics that have a device's name, as far as its role tells.
func topicsOf(device store.DeviceID, role config.Role) string {
	const name = "{name}"
	start := "{tenant}/" + name
	if i := slices.IndexFunc(role.Publish, func(rule string) bool { return strings.Contains(rule, name) }); i >= 0 {
		start = role.Publish[i][:strings.Index(role.Publish[i], name)+len(name)]
	}
	return strings.NewReplacer("{tenant}", device.Tenant, name, device.Name).Replace(start) + "/#"
}

// searchMessages walks back from now. If that finds nothing in its time, it walks back from the device's last message.
func searchMessages(ctx context.Context, from messageReader, query store.Query, lastMessage time.Time) (messageSearch, error) {
	found, err := walkBack(ctx, from, query)
	query.Until = lastMessage.Add(storingDelay)
	if err != nil || len(found.Items) > 0 || lastMessage.IsZero() || !query.Until.Before(found.Since) {
		return found, err
	}
	return walkBack(ctx, from, query)
}

// walkBack reads one span at a time, since a query that is stopped gives nothing of what it has found.
func walkBack(ctx context.Context, from messageReader, query store.Query) (messageSearch, error) {
	walk, cancel := context.WithTimeout(ctx, searchBudget)
	defer cancel()
	limit := query.Limit
	found := messageSearch{Topic: query.Topic, Since: query.Until, Until: query.Until}
	if found.Since.IsZero() {
		found.Since = time.Now().UTC()
	}
	var messages []shown[listing.Message]
	for span := firstSpan; !found.Since.IsZero() && len(messages) <= limit; span *= spanGrowth {
		query.Since, query.Limit = found.Since.Add(-span).Truncate(time.Second), limit+1-len(messages)
		if span > lastSpan {
			query.Since = time.Time{}
		}
		older, err := readMessages(walk, from, query)
		if deadline, _ := walk.Deadline(); err != nil && ctx.Err() == nil && time.Until(deadline) < searchBudget/10 {
			break // a database gives up a little before the deadline
		}
		if err != nil {
			return found, err
		}
		messages = append(older, messages...)
		found.Since, query.Until = query.Since, query.Since
	}
	found.list = latestOf(messages, limit, nil)
	return found, nil
}
