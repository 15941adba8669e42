package hub

import (
	"strings"

	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/broker/internal/topic"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

type subscription struct {
	journal.SubscriptionState
	session *session
	group   *group
	entry   topic.Entry[*subscription] // in the tree, unless it has a group
}

// topicFilter is the filter without any $share prefix.
func (sub *subscription) topicFilter() string {
	_, plain, _ := splitShare(sub.Filter)
	return plain
}

func splitShare(text string) (name, plain string, shared bool) {
	rest, shared := strings.CutPrefix(text, mqtt.SharePrefix)
	if !shared {
		return "", text, false
	}
	name, plain, _ = strings.Cut(rest, "/")
	return name, plain, true
}

func (sub *subscription) wants(topic string) bool {
	return filter.Match(sub.topicFilter(), topic) && sub.mayReceive(topic)
}

// mayReceive is for a topic that the subscription's filter matches.
func (sub *subscription) mayReceive(topic string) bool {
	return sub.session.rights.CanRead(topic) && !sub.hides(topic)
}

func (sub *subscription) matchOf(r *journal.Record) (m match) {
	m.add(sub, r)
	return m
}

// matchRequired is matchOf for a required consumer's member. That has to acknowledge the record,
// at whatever QoS it was published.
func (sub *subscription) matchRequired(r *journal.Record) match {
	m := sub.matchOf(r)
	m.found, m.qos = true, sub.QoS
	return m
}

func (sub *subscription) save(batch *journal.Batch) {
	if sub.session.durable {
		batch.PutSubscription(&sub.SubscriptionState)
	}
}

// match is what a session's subscriptions ask for one message, taken together [MQTT-3.3.4-2].
type match struct {
	found  bool
	qos    byte
	retain bool
	// isCeded says that the client gets it from another broker.
	isCeded bool
	ids     []byte // subscription identifiers, encoded
}

func (m *match) add(sub *subscription, r *journal.Record) {
	if sub.NoLocal && *r.Publisher == *sub.session.key { // [MQTT-3.8.3-3]
		return
	}
	if sub.hides(r.Topic) {
		return
	}
	m.found = true
	m.qos = max(m.qos, min(sub.QoS, r.QoS))                  // [MQTT-3.8.4-8]
	m.retain = m.retain || sub.RetainAsPublished && r.Retain // [MQTT-3.3.1-12] [MQTT-3.3.1-13]
	if sub.ID != 0 {
		m.ids = wire.AppendSubscriptionID(m.ids, sub.ID) // [MQTT-3.3.4-4]
	}
}
