package hub

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/disk"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/memory"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/tenants"
	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// A session's filters may take bytesPerFilter for each of limits.subscriptions, and one may be as long as MQTT allows.
const bytesPerFilter = 256

// subscriptions answers SUBSCRIBE and UNSUBSCRIBE, and keeps the index, the groups and the consumers in step with them.
type subscriptions struct {
	env        *env
	accounts   *tenants.Accounts
	disk       *disk.Budget
	memory     *memory.Budget
	footprints *footprints
	output     *output
	consumers  *consumerTable
	index      *subscriptionIndex
	channels   *channelTable
	delivery   *delivery
	scans      *retainedScans
	listeners  *listenerTable
	announcer  *announcer
}

func (t *subscriptions) subscribe(c *Conn, p *wire.Packet) {
	var reasons []wire.Reason
	var detail string
	for _, request := range p.Subscriptions {
		refusal := checkFilter(request.Filter)
		if refusal != nil && c.encoder.Version != wire.V5 && !c.session.rights.RecordsRefusals {
			t.env.close(c, refusal) // in MQTT 3 it is a protocol violation
			return
		}
		if refusal == nil {
			request.Filter = mountFilter(c.session.rights.SubscribeMount, request.Filter)
			refusal = t.check(c.session, request)
		}
		if refusal == nil {
			t.set(c.session, request)
			t.footprints.update(c.session)
			reasons = append(reasons, wire.Reason(request.QoS))
		} else {
			reasons = append(reasons, refusal.Reason)
			detail = refusal.Detail
		}
	}
	t.output.write(c, c.encoder.Results(t.output.buffer(c), wire.TypeSuback, p.ID, reasons, detail))
	t.scans.send(c)
}

func (t *subscriptions) unsubscribe(c *Conn, p *wire.Packet) {
	var reasons []wire.Reason
	for _, request := range p.Subscriptions {
		reason := wire.NoSubscriptionExisted
		if sub := c.session.subscriptionTo(mountFilter(c.session.rights.SubscribeMount, request.Filter)); sub != nil {
			reason = wire.Success
			t.remove(sub)
		}
		reasons = append(reasons, reason)
	}
	t.output.write(c, c.encoder.Results(t.output.buffer(c), wire.TypeUnsuback, p.ID, reasons, ""))
}

func refuseFilter(text string, reason wire.Reason, cause string) *wire.Error {
	return &wire.Error{Reason: reason, Detail: fmt.Sprintf("cannot subscribe to %.200q: %s", text, cause)}
}

// checkFilter judges a filter as the client wrote it.
func checkFilter(text string) *wire.Error {
	name, plain, shared := splitShare(text)
	if shared && (name == "" || strings.ContainsAny(name, "+#")) {
		return refuseFilter(text, wire.FilterInvalid, "write $share/<name>/<filter>, with no wildcard in the name") // [MQTT-4.8.2-1] [MQTT-4.8.2-2]
	}
	if err := filter.Check(plain); err != nil {
		return refuseFilter(text, wire.FilterInvalid, err.Error())
	}
	return nil
}

// check judges a well-formed request whose filter is mounted.
func (t *subscriptions) check(s *session, request wire.Subscription) *wire.Error {
	refuse := func(reason wire.Reason, cause string) *wire.Error { return refuseFilter(request.Filter, reason, cause) }
	_, plain, shared := splitShare(request.Filter)
	if err := filter.Check(plain); err != nil {
		return refuse(wire.FilterInvalid, "with the role's mount, "+err.Error())
	}
	key, _ := t.groupKeyOf(s, request.Filter)
	limit := t.env.Limits.Subscriptions
	switch {
	case key.isRoute() && t.index.groups[key] == nil:
		return refuse(wire.NotAuthorized, "this broker has no such route; give it the configuration that ingest has")
	case !key.isRoute() && !s.rights.CanRead(plain) && (shared || !t.isFloorFilter(plain)):
		return refuse(wire.NotAuthorized, "the role "+s.role+" does not allow it")
	case !key.isShared() && request.QoS == 0:
		return refuse(wire.ImplementationError, "a route or a queue needs QoS 1 or 2, to know that a record is done")
	case s.subscriptionTo(request.Filter) != nil:
		return nil // it replaces one, so it takes no more room
	case limit > 0 && len(s.subscriptions) >= limit:
		return refuse(wire.QuotaExceeded, fmt.Sprintf("the session has %d subscriptions, which is limits.subscriptions", limit))
	case limit > 0 && s.filterBytes+len(request.Filter) > limit*bytesPerFilter+math.MaxUint16:
		return refuse(wire.QuotaExceeded, fmt.Sprintf("the session's filters take %d bytes, which is all that limits.subscriptions allows", s.filterBytes))
	case !key.isRoute() && (s.durable || shared) && t.disk.IsNearlyOut():
		return refuse(wire.QuotaExceeded, t.disk.WhyFull(0))
	}
	return cmp.Or(t.accounts.CheckSessionGrowth(s.key.Tenant), t.memory.Check(s.key.Tenant, s.key.Name, memory.New))
}

// isFloorFilter reports whether a filter is for the floor notices, which some client libraries pass
// on only if they have subscribed.
func (t *subscriptions) isFloorFilter(text string) bool {
	name, ok := strings.CutPrefix(text, mqtt.FloorPrefix)
	return ok && (name == "#" || name == "+" || t.channels.named(name) != nil)
}

// groupKeyOf says which group a filter makes the session a member of.
func (t *subscriptions) groupKeyOf(s *session, text string) (key groupKey, hasGroup bool) {
	name, plain, shared := splitShare(text)
	if shared && s.identity().IsIngest() {
		return groupKey{kind: journal.GroupRoute, name: name}, true
	}
	// A wider filter is no worker's: whoever watches everything must not take the work away.
	if queue := t.channels.covering(config.ChannelQueue, plain); queue != nil {
		return groupKey{kind: journal.GroupWorkers, name: queue.Channel.Name}, true
	}
	return groupKey{journal.GroupShared, s.key.Tenant, name, plain}, shared
}

// set makes a subscription, or replaces the one with the same filter [MQTT-3.8.4-3].
func (t *subscriptions) set(s *session, request wire.Subscription) {
	sub := s.subscriptionTo(request.Filter)
	isNew := sub == nil
	if isNew {
		sub = &subscription{session: s}
	}
	sub.SubscriptionState = journal.SubscriptionState{
		Session: s.serial, Filter: request.Filter, ID: request.ID, QoS: request.QoS,
		NoLocal: request.NoLocal, RetainAsPublished: request.RetainAsPublished, RetainedFrom: sub.RetainedFrom,
		MountBytes: uint16(len(s.rights.SubscribeMount)),
	}
	if isNew {
		t.add(sub, s.durable && request.RetainHandling != wire.RetainNever)
	}
	// [MQTT-3.3.1-9] [MQTT-3.3.1-10] [MQTT-3.3.1-11]
	wantsRetained := request.RetainHandling == wire.RetainAlways || request.RetainHandling == wire.RetainIfNew && isNew
	if wantsRetained && sub.group == nil {
		if sub.RetainedFrom == nil {
			s.scans = append(s.scans, sub)
		}
		sub.RetainedFrom = new("")
	}
	sub.save(t.env.batch)
	t.announcer.review(sub)
	t.announcer.awaitPeers(s.conn, sub)
}

// restore files a saved subscription again, unless the configuration has taken its route away, or has
// made it a worker that cannot acknowledge.
func (t *subscriptions) restore(s *session, state journal.SubscriptionState) {
	key, _ := t.groupKeyOf(s, state.Filter)
	if !key.isShared() && (t.index.groups[key] == nil || state.QoS == 0) {
		t.env.batch.DeleteSubscription(state.Session, state.Filter)
		return
	}
	sub := &subscription{SubscriptionState: state, session: s}
	t.add(sub, false)
	t.announcer.review(sub)
	if sub.RetainedFrom != nil && sub.group == nil {
		s.scans = append(s.scans, sub)
	}
}

// add files a subscription, and gives its session or group a place in each append channel that it overlaps.
func (t *subscriptions) add(sub *subscription, fromFloor bool) {
	s := sub.session
	i, _ := s.findSubscription(sub.Filter)
	s.subscriptions = slices.Insert(s.subscriptions, i, sub)
	s.filterBytes += len(sub.Filter)
	t.accounts.Charge(s.key.Tenant, int64(len(sub.Filter)))
	t.listeners.noteSubscription(sub)
	key, hasGroup := t.groupKeyOf(s, sub.Filter)
	if hasGroup {
		t.join(sub, t.index.groupFor(key))
	} else {
		t.index.add(sub)
	}
	if !key.isShared() {
		return // the configuration has placed routes and workers
	}
	for _, in := range t.channels.all {
		overlaps := in.serves(s.key, key.filter)
		switch {
		case hasGroup && overlaps:
			t.consumers.placeIn(in, sub.group, fromFloor)
		case overlaps || !hasGroup && outlivesFilter(s.consumerOf(in)):
			place := t.consumers.placeIn(in, s, fromFloor).asClient()
			place.subscriptions = append(place.subscriptions, sub)
		}
	}
}

// outlivesFilter reports whether the consumer, which may be nil, has records left from before its
// channel was changed or removed. Any of its session's subscriptions may want those.
func outlivesFilter(c *consumer) bool {
	return c != nil && (c.channel.retired || c.cursor.Position() < c.channel.Channel.FilterSince)
}

func (t *subscriptions) remove(sub *subscription) {
	t.announcer.withdraw(sub)
	s := sub.session
	i, _ := s.findSubscription(sub.Filter)
	s.subscriptions = slices.Delete(s.subscriptions, i, i+1)
	s.filterBytes -= len(sub.Filter)
	t.accounts.Refund(s.key.Tenant, int64(len(sub.Filter)))
	t.listeners.noteSubscription(sub)
	if s.durable {
		t.env.batch.DeleteSubscription(s.serial, sub.Filter)
	}
	if sub.group != nil {
		t.leave(sub)
		return
	}
	t.index.remove(sub)
	s.scans = without(s.scans, sub)
	for _, c := range s.consumers {
		place := c.asClient()
		place.subscriptions = without(place.subscriptions, sub)
	}
	t.removeUnusedPlaces(s)
}

// removeUnusedPlaces removes the session's consumers of the channels that none of its subscriptions overlaps.
func (t *subscriptions) removeUnusedPlaces(s *session) {
	for _, c := range slices.Clone(s.consumers) {
		if !c.isPrivate() && len(c.asClient().subscriptions) == 0 {
			t.consumers.remove(c)
		}
	}
}
