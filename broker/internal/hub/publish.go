package hub

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/conduct"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/disk"
	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// publishes runs the QoS flows of the messages that clients send.
type publishes struct {
	env       *env
	disk      *disk.Budget
	conduct   *conduct.Monitor
	drops     *dropRecorder
	output    *output
	sessions  *sessionTable
	consumers *consumerTable
	acks      *ackQueue
	router    *router
	seeker    *seeker
}

// take handles a PUBLISH. If overRate is set, it is why the message is refused.
func (t *publishes) take(c *Conn, p *wire.Packet, overRate string) {
	if c.http != nil {
		t.takeRequest(c, p, overRate)
		return
	}
	m := &p.Message
	if violation := c.resolveAlias(p); violation != nil {
		t.env.close(c, violation)
		return
	}
	if p.Alias != 0 {
		t.sessions.footprints.update(c.session)
	}
	var hash uint64
	var isHeld bool
	if m.QoS == 2 {
		var held journal.Held
		held, isHeld = c.session.held.Get(p.ID)
		if p.Refusal == nil {
			hash = contentHash(m)
		}
		// A route that has been moved no longer vouches for the record, so the repeat counts as new.
		// So does a packet whose payload was not kept, since it may be another.
		if isHeld && p.Refusal == nil && held.Hash == hash && (held.Cursor == 0 || t.consumers.bySerial[held.Cursor] != nil) {
			t.acks.add(c, wire.TypePubrec, p.ID, receipt{cursor: held.Cursor, offset: held.Offset}) // [MQTT-4.3.3-10]
			return
		}
	}
	if m.QoS > 0 && !isHeld && c.encoder.Version == wire.V5 && c.unacknowledged() >= c.receiveMaximum {
		t.env.close(c, &wire.Error{
			Reason: wire.ReceiveMaxExceeded, Detail: fmt.Sprintf("more than %d publishes are unacknowledged", c.receiveMaximum),
			Publish: true, Topic: m.Topic, QoS: m.QoS,
		})
		return
	}

	result := t.accept(c, p, overRate)
	switch {
	case result.reason.Failed() && c.encoder.Version != wire.V5:
		logEnd(t.env.Logger, c, c.session.key, &wire.Error{Reason: result.reason, Detail: result.detail})
		c.leftBecause = leftAfterRefusal
		t.env.close(c, nil) // MQTT 3 has no other way to refuse
		c.closedFor = &lostBehindRefusal
	case m.QoS == 1:
		t.acks.add(c, wire.TypePuback, p.ID, result)
	case m.QoS == 2 && result.reason.Failed():
		t.forgetID(c, p.ID) // [MQTT-4.3.3-9]
		t.acks.add(c, wire.TypePubrec, p.ID, result)
	case m.QoS == 2:
		if !isHeld {
			c.openIDs++
		}
		t.sessions.holdID(c.session, journal.Held{ID: p.ID, Hash: hash, Cursor: result.cursor, Offset: result.offset})
		t.acks.add(c, wire.TypePubrec, p.ID, result)
	}
}

// takeAfterClose counts a PUBLISH that was on its way when a refusal ended its connection.
func (t *publishes) takeAfterClose(c *Conn, p *wire.Packet) {
	if c.closedFor != nil {
		s := c.lateSender()
		p.Message.Topic = s.mountTopic(cmp.Or(p.Message.Topic, c.aliases[p.Alias]))
		t.drops.fromPublisher(s, &p.Message, *c.closedFor)
	}
}

// contentHash leaves out the expiry, which a sender lowers when it resends.
func contentHash(m *wire.Message) uint64 {
	const odd = 0x9E3779B97F4A7C15
	return (xxhash.Sum64String(m.Topic)*odd+xxhash.Sum64(m.Properties))*odd + xxhash.Sum64(m.Payload)
}

// accept does what a message asks for. Most are for the router, and a few for the broker itself.
func (t *publishes) accept(c *Conn, p *wire.Packet, overRate string) receipt {
	s, m := c.session, &p.Message
	refusal := s.mountMessage(m)
	if p.Refusal != nil {
		refusal = p.Refusal
	}
	if overRate != "" {
		t.drops.fromPublisher(s, m, loss{ledger.RateLimits, overRate})
		return receipt{reason: wire.QuotaExceeded, detail: overRate}
	}
	if m.QoS == 2 && s.held.Len() >= leastPacketIDs && s.isShortOfMemory() {
		t.drops.fromPublisher(s, m, lostToHeldIDs)
		return receipt{reason: wire.QuotaExceeded, detail: lostToHeldIDs.detail}
	}
	if refusal != nil {
		if refusal.Reason == wire.PacketTooLarge {
			t.conduct.NoteTooLarge()
		}
		return t.refuse(c, m, refusal)
	}
	if route, isCanary := strings.CutPrefix(m.Topic, mqtt.CanaryPrefix); isCanary && c.identity.IsAdmin() {
		return t.router.sendCanary(s, route, m)
	}
	if name, isSeek := strings.CutPrefix(m.Topic, mqtt.SeekPrefix); isSeek {
		if err := t.seeker.forClient(s, name, string(m.Payload)); err != nil {
			return receipt{reason: wire.ImplementationError, detail: err.Error()}
		}
		return receipt{}
	}
	t.conduct.NotePublish(s.publisher(), m, c.encoder.Version, c.samplesPayload(), t.env.now)
	result, refusal := t.router.takeIn(s, m, false)
	if refusal != nil {
		return t.refuse(c, m, refusal)
	}
	if c.device != nil {
		c.device.LastMessage = t.env.nanos()
	}
	return result
}

// release handles a PUBREL.
func (t *publishes) release(c *Conn, id uint16) {
	reason := wire.Success
	if wasHeld := t.forgetID(c, id); !wasHeld {
		reason = wire.PacketIDNotFound
	}
	t.output.ack(c, wire.TypePubcomp, id, reason, "") // [MQTT-4.3.3-11]
}

func (t *publishes) forgetID(c *Conn, id uint16) (wasHeld bool) {
	wasHeld = t.sessions.forgetID(c.session, id)
	if wasHeld {
		c.openIDs = max(c.openIDs-1, 0)
	}
	return wasHeld
}
