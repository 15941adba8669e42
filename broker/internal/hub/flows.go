package hub

import (
	"fmt"

	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/purges"
	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// outboundFlows follows each delivery at QoS 1 or 2 from its PUBLISH on: acknowledgements, resends and time-outs.
type outboundFlows struct {
	env       *env
	purges    *purges.List
	output    *output
	sessions  *sessionTable
	deadlines *workDeadlines
	consumers *consumerTable
	delivery  *delivery
}

// acknowledged takes a subscriber's PUBACK, PUBREC or PUBCOMP.
func (f *outboundFlows) acknowledged(c *Conn, p *wire.Packet) {
	flow, known := c.session.flows.Get(p.ID)
	asksForRelease := p.Type == wire.TypePubrec && !p.Reason.Failed()
	switch {
	case asksForRelease && !known:
		f.output.ack(c, wire.TypePubrel, p.ID, wire.PacketIDNotFound, "")
		return
	case asksForRelease && flow.Step == journal.AwaitPubcomp:
		f.output.ack(c, wire.TypePubrel, p.ID, wire.Success, "")
		return
	case !known:
		return
	case p.Type == wire.TypePubrec && flow.Step == journal.AwaitPubcomp:
		// It refuses a delivery that has since been taken back, and so frees the ID.
	case p.Type != awaited(flow.Step):
		f.env.close(c, wrongAcknowledgement(p.ID))
		return
	}
	c.resend = without(c.resend, p.ID)
	f.deadlines.stop(c, p.ID)
	if c.worker != nil && flow.Step != journal.AwaitPubcomp {
		c.worker.noteAnswer()
	}
	if asksForRelease {
		f.sendRelease(c, p.ID)
	} else {
		f.sessions.endFlow(c.session, p.ID) // [MQTT-4.4.0-2]
		f.output.windowOpened(c)
	}
	switch source := f.consumers.bySerial[flow.Cursor]; {
	case source == nil:
	case !p.Reason.Failed():
		f.consumers.finish(source, flow.Offset)
	case source.required:
		f.delivery.takeBack(source, flow.Offset)
	default:
		f.consumers.dropAt(source, flow.Offset, lostRefused) // [MQTT-4.8.2-6]
	}
}

func wrongAcknowledgement(id uint16) *wire.Error {
	return &wire.Error{Reason: wire.ProtocolError, Detail: fmt.Sprintf("packet ID %d waits for another kind of acknowledgement", id)}
}

func awaited(step journal.Step) wire.Type {
	switch step {
	case journal.AwaitPuback:
		return wire.TypePuback
	case journal.AwaitPubrec:
		return wire.TypePubrec
	default:
		return wire.TypePubcomp
	}
}

func (f *outboundFlows) sendRelease(c *Conn, id uint16) {
	f.sessions.advanceFlow(c.session, journal.Flow{ID: id, Step: journal.AwaitPubcomp})
	f.output.ack(c, wire.TypePubrel, id, wire.Success, "")
}

// handOver takes the chosen records back from a session, for other members of their groups.
func (f *outboundFlows) handOver(s *session, chosen func(*consumer, journal.Flow) bool) {
	for _, flow := range s.flowsInOrder() {
		if source := f.consumers.bySerial[flow.Cursor]; source != nil && chosen(source, flow) {
			// The ID stays in use: the client may hold it, and would discard another message under it.
			f.sessions.setFlow(s, journal.Flow{ID: flow.ID, Step: flow.Step, Sequence: flow.Sequence})
			f.delivery.takeBack(source, flow.Offset)
		}
	}
}

// reopen takes up a resumed session's flows in their order [MQTT-4.4.0-1] [MQTT-4.6.0-1].
func (f *outboundFlows) reopen(c *Conn) {
	s := c.session
	for _, flow := range s.flowsInOrder() {
		s.lastID = max(s.lastID, flow.ID) // a late acknowledgement must not meet a new delivery
		if flow.Step != journal.AwaitPubcomp && f.consumers.bySerial[flow.Cursor] != nil {
			c.resend = append(c.resend, flow.ID)
		} else {
			f.close(c, flow)
		}
	}
}

// close ends a flow that has no PUBLISH to resend. At QoS 2, PUBREL makes the client forget the ID.
func (f *outboundFlows) close(c *Conn, flow journal.Flow) {
	if flow.Step == journal.AwaitPuback {
		f.sessions.endFlow(c.session, flow.ID)
	} else {
		f.sendRelease(c, flow.ID)
	}
}

// resend repeats unacknowledged publishes, as far as there is room.
func (f *outboundFlows) resend(c *Conn) {
	for len(c.resend) > 0 && f.output.canWrite(c, 1) {
		flow, _ := c.session.flows.Get(c.resend[0])
		c.resend = c.resend[1:]
		if sent := f.resendPublish(c, flow); !sent {
			f.close(c, flow)
		}
	}
}

func (f *outboundFlows) resendPublish(c *Conn, flow journal.Flow) (sent bool) {
	source := f.consumers.bySerial[flow.Cursor]
	if source == nil || source.cursor.Finished(flow.Offset) {
		return false
	}
	if flow.Offset < source.cursor.Log.Floor {
		f.delivery.takeBack(source, flow.Offset) // so that it hears of the floor
		return false
	}
	r, err := source.cursor.Read(flow.Offset)
	if !f.env.check(err) {
		f.delivery.takeBack(source, flow.Offset) // so that it meets the damage
		return false
	}
	if f.purges.Covers(r) {
		f.consumers.finish(source, flow.Offset)
		return false
	}
	if !c.session.rights.CanRead(r.Topic) {
		f.consumers.dropAt(source, flow.Offset, lostRight)
		return false
	}
	m := source.kind.matchAgain(c.session, r)
	m.qos = 1
	if flow.Step == journal.AwaitPubrec {
		m.qos = 2
	}
	// Expiry no longer applies, since delivery has begun [MQTT-4.3.3-7].
	sent = f.delivery.transmit(c, r, m, source, flow.ID, true)
	if !sent {
		f.consumers.dropAt(source, flow.Offset, lostToSize)
	}
	return sent
}

// timeOutWork takes back the records that workers have kept too long.
func (f *outboundFlows) timeOutWork() {
	f.deadlines.expire(func(worker *Conn) {
		f.handOver(worker.session, func(_ *consumer, flow journal.Flow) bool { return worker.isOverdue(flow.ID) })
	})
}
