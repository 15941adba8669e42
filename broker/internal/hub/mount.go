package hub

import (
	"fmt"
	"math"
	"slices"

	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/broker/internal/rights"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// This file translates between a mounted client's own topics and the broker's. A topic is mounted as it
// comes in and stripped as it goes out, so all that lies between knows only the broker's. Topic aliases and
// waiting wills keep the client's own, and so follow a mount that changes.

// mountMessage gives a client's message the broker's topics. The topic is mounted even if it is refused, for the ledger.
func (s *session) mountMessage(m *wire.Message) *wire.Error {
	if s.rights.PublishMount != "" {
		m.Topic = s.rights.PublishMount.Add(m.Topic)
		if len(m.Topic) > math.MaxUint16 {
			return tooLongForMount("topic")
		}
	}
	if s.rights.SubscribeMount == "" {
		return nil
	}
	// The client will listen for the answer, so its response topic is among those that it subscribes to.
	if own := wire.Describe(m.Properties).ResponseTopic; own != nil {
		mounted := s.rights.SubscribeMount.Add(string(own))
		if len(mounted) > math.MaxUint16 {
			return tooLongForMount("response topic")
		}
		m.Properties = wire.WithResponseTopic(m.Properties, mounted)
	}
	return nil
}

func tooLongForMount(what string) *wire.Error {
	return &wire.Error{Reason: wire.TopicInvalid, Detail: fmt.Sprintf("with the role's mount, the %s is longer than %d bytes; shorten it", what, math.MaxUint16)}
}

// mountTopic is for the ledger's entry of a publish that is not taken in. An unknown topic stays empty.
func (s *session) mountTopic(own string) string {
	if own == "" {
		return ""
	}
	return s.rights.PublishMount.Add(own)
}

// unmountMessage gives a delivery the client's own topics. It leaves the memory of m's properties as it is.
func (s *session) unmountMessage(m *wire.Message) {
	m.Topic = s.rights.SubscribeMount.Strip(m.Topic)
	if s.rights.PublishMount == "" {
		return
	}
	if mounted := string(wire.Describe(m.Properties).ResponseTopic); s.rights.PublishMount.Holds(mounted) {
		m.Properties = wire.WithResponseTopic(m.Properties, s.rights.PublishMount.Strip(mounted))
	}
}

// mountFilter puts the mount behind any $share prefix, so that a group shares only what is within it.
func mountFilter(mount rights.Mount, own string) string {
	if mount == "" {
		return own
	}
	_, plain, _ := splitShare(own)
	return own[:len(own)-len(plain)] + mount.Add(plain)
}

// mount is the one under which the subscription was made.
func (sub *subscription) mount() rights.Mount {
	return rights.Mount(sub.topicFilter()[:sub.MountBytes])
}

// ownFilter is the filter as the client wrote it.
func (sub *subscription) ownFilter() string {
	plain := sub.topicFilter()
	return sub.Filter[:len(sub.Filter)-len(plain)] + plain[sub.MountBytes:]
}

// hides reports whether the client would see the topic start with $, and its filter with a wildcard [MQTT-4.7.2-1].
func (sub *subscription) hides(topic string) bool {
	n := int(sub.MountBytes)
	if n == 0 || len(topic) <= n || topic[n] != '$' {
		return false
	}
	first := sub.topicFilter()[n]
	return first == '+' || first == '#'
}

// remount moves a session's subscriptions to the mount that it has now. Its client does not know of
// mounts, and so would not subscribe again.
func (t *subscriptions) remount(s *session) {
	mount := s.rights.SubscribeMount
	var moved []journal.SubscriptionState
	// All go before any comes back, since one's new filter may be another's old one.
	for _, sub := range slices.Backward(slices.Clone(s.subscriptions)) {
		if sub.mount() == mount {
			continue
		}
		state := sub.SubscriptionState
		state.Filter, state.MountBytes = mountFilter(mount, sub.ownFilter()), uint16(len(mount))
		if state.RetainedFrom != nil {
			state.RetainedFrom = new("")
		}
		moved = append(moved, state)
		t.remove(sub)
	}
	for _, state := range moved {
		_, plain, _ := splitShare(state.Filter)
		if filter.Check(plain) != nil || s.subscriptionTo(state.Filter) != nil {
			continue
		}
		t.restore(s, state)
		if sub := s.subscriptionTo(state.Filter); sub != nil {
			sub.save(t.env.batch)
		}
	}
	t.footprints.update(s)
}
