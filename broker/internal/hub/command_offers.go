package hub

import (
	"fmt"

	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model/handover"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

const maxTokenBytes = 256

// dispatchPublisher stands as the publisher of an offered command.
var dispatchPublisher = &journal.Publisher{Tenant: config.SystemTenant, Name: "dispatch"}

// commandOffers takes dispatch's offers, and sends each to its connection now or not at all.
type commandOffers struct {
	env       *env
	output    *output
	listeners *listenerTable
	flows     *commandFlows
	delivery  *delivery
	router    *router

	terms handover.Terms
}

func (t *commandOffers) noteTerm(partition int, term uint64) {
	t.terms[partition] = max(t.terms[partition], term)
}

// abandon stops waiting for any answer, for commands that are turned off.
func (t *commandOffers) abandon() {
	for c := range t.flows.waiting {
		t.flows.ignore(c)
	}
}

func (t *commandOffers) take(batch handover.Batch) (receipt handover.Receipt, _ error) {
	for i := range batch.Offers {
		if o := &batch.Offers[i]; o.Partition < 0 || o.Partition >= handover.Partitions || o.Token == "" || len(o.Token) > maxTokenBytes {
			return receipt, fmt.Errorf("offer %d needs a partition from 0 to %d, and a token of 1 to %d bytes", i, handover.Partitions-1, maxTokenBytes)
		}
	}
	if batch.Run != t.env.run {
		return receipt, nil
	}
	now := t.listeners.now()
	for i := range batch.Offers {
		o := &batch.Offers[i]
		t.noteTerm(o.Partition, o.Term)
		switch l := t.listeners.connected[o.Connection]; {
		case o.Term < t.terms[o.Partition]:
			receipt.Overtaken++
		case l == nil || now >= o.NotAfter || l.Outcome == handover.InFlight || l.Token == o.Token:
		default:
			t.takeOffer(l, o)
		}
	}
	return receipt, nil
}

func (t *commandOffers) takeOffer(l *listener, o *handover.Offer) {
	l.Token = o.Token
	message, err := messageOf(o)
	if err != nil {
		t.listeners.setOutcome(l, handover.Refused, "MQTT cannot carry it: "+err.Error())
		return
	}
	r := &journal.Record{Message: message, Publisher: dispatchPublisher, Arrived: t.env.nanos()}
	c := l.conn
	outcome, detail := t.send(c, r)
	t.listeners.setOutcome(l, outcome, detail)
	if o.Show {
		t.router.show(r)
	}
	if outcome == handover.NotSent && c.isClogged() {
		t.env.close(c, ignoresCommands)
	}
}

func (t *commandOffers) send(c *Conn, r *journal.Record) (_ handover.Outcome, detail string) {
	s := c.session
	var m match
	for _, sub := range s.subscriptions {
		if filter.Match(sub.topicFilter(), r.Topic) {
			m.add(sub, r)
		}
	}
	switch {
	case !isAddressee(t.env.Commands, s.key, r.Topic):
		return handover.NotSent, "by this broker's commands.filter, its topic is not for this device"
	case !m.found:
		return handover.NotSent, "the device has no subscription to its topic"
	case !s.rights.CanRead(r.Topic):
		return handover.Refused, "the role " + s.role + " may not read its topic"
	case m.qos > 0 && c.isClogged():
		return handover.NotSent, "the device has left earlier commands unanswered, and has no room for another"
	case s.hasUnsent() || !t.output.hasRoom(c, m.qos):
		return handover.NotSent, "the connection has no room"
	}
	if c.wantsFirstMarks {
		m.ids = wire.AppendUserProperty(m.ids, mqtt.PropertyCommand, "1")
	}
	var id uint16
	if m.qos > 0 {
		id = t.flows.freeID(c)
	}
	if fits := t.delivery.transmit(c, r, m, nil, id, false); !fits {
		return handover.Refused, "it is over the device's Maximum Packet Size"
	}
	return t.flows.begin(c, id, m.qos), ""
}

// hasUnsent reports whether something waits in the session's own queue. That may be an older command: a retained one, or
// one from before commands were turned on.
func (s *session) hasUnsent() bool {
	queue := s.queue()
	return queue != nil && queue.cursor.Next() < queue.cursor.Log.End
}

func messageOf(o *handover.Offer) (m wire.Message, err error) {
	if o.QoS > 2 {
		return m, fmt.Errorf("there is no QoS %d", o.QoS)
	}
	if err := filter.CheckTopic(o.Topic); err != nil {
		return m, err
	}
	m = wire.Message{Topic: o.Topic, QoS: o.QoS, Retain: o.Retain, Expires: o.Expiry > 0, Expiry: o.Expiry, Payload: o.Payload}
	description := wire.Description{
		ContentType: []byte(o.ContentType), ResponseTopic: []byte(o.ResponseTopic), CorrelationData: o.CorrelationData, PayloadFormat: o.PayloadFormat,
	}
	m.Properties, err = description.Encode()
	if err != nil {
		return m, err
	}
	for _, p := range o.Properties {
		if !wire.IsText(p.Name) || !wire.IsText(p.Value) {
			return m, fmt.Errorf("the user property %.40q is too long, or is no text", p.Name)
		}
		m.Properties = wire.AppendUserProperty(m.Properties, p.Name, p.Value)
	}
	return m, nil
}

// show gives a command's connected watchers, and live ones on other brokers, a copy at QoS 0, which costs the journal nothing.
func (t *router) show(command *journal.Record) {
	r := *command
	r.QoS = 0
	watches := func(sub *subscription) bool {
		return sub.session.conn != nil && sub.mayReceive(r.Topic) && !isAddressee(t.env.Commands, sub.session.key, r.Topic)
	}
	t.drops.beginSweep()
	defer t.drops.endSweep()
	t.forwarder.forward(nil, &r, false)
	matches := map[*session]match{}
	t.index.single.Match(r.Topic, func(sub **subscription) {
		if watches(*sub) {
			m := matches[(*sub).session]
			m.add(*sub, &r)
			matches[(*sub).session] = m
		}
	})
	for s, m := range matches {
		if !s.match.isCeded {
			t.offerLive(s, &r, m)
		}
		s.match = match{}
	}
	t.index.shared.Match(r.Topic, func(g **group) {
		if sub := (*g).nextOnline(watches); sub != nil {
			t.offerLive(sub.session, &r, sub.matchOf(&r))
		}
	})
}
