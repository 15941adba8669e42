package hub

import (
	"container/heap"
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/conduct"
	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/broker/internal/turns"
	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// lifecycle ends connections and sessions, and publishes wills when their time has come.
type lifecycle struct {
	env           *env
	conduct       *conduct.Monitor
	drops         *dropRecorder
	output        *output
	sessions      *sessionTable
	consumers     *consumerTable
	deadlines     *workDeadlines
	flows         *outboundFlows
	acks          *ackQueue
	router        *router
	subscriptions *subscriptions
	listeners     *listenerTable
	presence      *presenceTable
	commandFlows  *commandFlows

	timers timers
	// due are the sessions whose deadline has come, until their turn.
	due turns.Queue[*session]
}

// disconnect handles a DISCONNECT.
func (l *lifecycle) disconnect(c *Conn, p *wire.Packet) {
	s := c.session
	if p.SessionExpiry != nil {
		if s.expiry == 0 && *p.SessionExpiry != 0 {
			l.close(c, &wire.Error{Reason: wire.ProtocolError, Detail: "DISCONNECT cannot give an expiry to a session that had none"})
			return
		}
		s.expiry = *p.SessionExpiry
	}
	if p.Reason == wire.Success {
		l.sessions.setWill(s, nil) // [MQTT-3.14.4-3]
	}
	c.leftBecause = leftByDisconnect
	l.close(c, nil)
}

// close ends a connection, and tells the client the cause if there is one.
func (l *lifecycle) close(c *Conn, cause *wire.Error) {
	if c.closed {
		return
	}
	l.hangUp(c, cause)
	if c.session == nil {
		return
	}
	if cause != nil {
		logEnd(l.env.Logger, c, c.session.key, cause)
		l.countViolation(c, cause)
	}
	because := whyEnded(c, cause)
	l.commandFlows.forget(c)
	l.listeners.leave(c, because)
	l.presence.leave(c, because)
	l.goOffline(c.session)
}

// hangUp ends a connection and leaves its session as it is.
func (l *lifecycle) hangUp(c *Conn, cause *wire.Error) {
	c.closed = true
	if cause != nil && c.http != nil {
		c.noteEnd(cause)
	}
	l.acks.forget(c)
	l.deadlines.forget(c)
	if c.session != nil {
		l.sessions.count(c.session.key, sessionCount{connected: -1})
	}
	out := l.output.buffer(c)
	if cause != nil && c.http == nil {
		out = c.encoder.Disconnect(out, cause)
	}
	l.output.write(c, out)
}

func logEnd(logger *slog.Logger, c *Conn, key *sessionKey, cause *wire.Error) {
	logger.Info("ended a connection", "tenant", key.Tenant, "identity", key.Name, "client", key.ClientID,
		"address", c.origin.Address, "reason", cause.Reason.String(), "cause", cause.Detail)
}

// countViolation counts the publish for which a connection is closed, if it was for one.
func (l *lifecycle) countViolation(c *Conn, cause *wire.Error) {
	if why := lossOf(cause); why.reason == ledger.InvalidTopic || cause.Publish && why.reason != ledger.InternalError {
		l.drops.fromPublisher(c.session, &wire.Message{Topic: c.session.mountTopic(cause.Topic), QoS: cause.QoS}, why)
		c.closedFor = &why
		if isPermanent(cause) {
			noteLoop(l.conduct, l.env, c, c.session, cause)
		}
	}
	if cause.Publish && cause.Reason == wire.PacketTooLarge {
		l.conduct.NoteTooLarge()
	}
}

// goOffline follows the end of a session's connection.
func (l *lifecycle) goOffline(s *session) {
	s.conn = nil
	s.since = l.env.nanos()
	for _, member := range s.memberships {
		l.subscriptions.goOffline(member)
	}
	l.flows.handOver(s, func(c *consumer, flow journal.Flow) bool {
		// Outside the channels, a QoS 2 delivery stays with its session [MQTT-4.8.2-4].
		return !s.owns(c) && (!c.isPrivate() || flow.Step == journal.AwaitPuback)
	})
	l.sessions.changed(s)
	l.applyDeadlines(s)
}

// applyDeadlines publishes an offline session's will and ends the session, each if its time has
// come, and otherwise schedules them.
func (l *lifecycle) applyDeadlines(s *session) {
	const never = math.MaxInt64
	l.timers.remove(s)
	end := int64(never)
	if s.expiry != wire.NeverExpires {
		end = after(s.since, s.expiry)
	}
	if end <= l.env.nanos() {
		l.end(s) // [MQTT-3.1.2-23]
		return
	}
	s.deadline = end
	if s.will != nil {
		if at := after(s.since, s.will.Delay); at <= l.env.nanos() {
			l.publishWill(s) // [MQTT-3.1.2-8]
		} else {
			s.deadline = min(end, at)
		}
	}
	if s.deadline != never {
		heap.Push(&l.timers, s)
	}
}

// cancelDeadlines follows the return of a session's client.
func (l *lifecycle) cancelDeadlines(s *session) { l.timers.remove(s) }

func (l *lifecycle) hasDue() bool { return l.due.Len() > 0 || l.timers.hasFired(l.env.nanos()) }

// fireTimers ends sessions and publishes wills in turns, since one client can make many of them due at once.
func (l *lifecycle) fireTimers() {
	const firedPerRound = 8192
	for fired := 0; fired < firedPerRound && l.timers.hasFired(l.env.nanos()); fired++ {
		s := l.timers[0]
		l.timers.remove(s)
		l.due.Push(chargedTo(s), s)
	}
	takeTurns(l.env, &l.due, func(s *session) {
		if !s.ended && s.conn == nil { // its client may have come back meanwhile
			l.applyDeadlines(s)
		}
	})
}

// end removes an offline session with all that it has.
func (l *lifecycle) end(s *session) {
	s.ended = true
	l.timers.remove(s)
	for flow := range s.flows.All() {
		// No other member may have it [MQTT-4.8.2-5].
		if c := l.consumers.bySerial[flow.Cursor]; c != nil && !s.owns(c) {
			l.consumers.dropAt(c, flow.Offset, lostUnread)
		}
	}
	for _, sub := range slices.Backward(slices.Clone(s.subscriptions)) {
		l.subscriptions.remove(sub)
	}
	l.consumers.removeAll(&s.ownerState)
	l.sessions.remove(s)
	l.publishWill(s)
}

func (l *lifecycle) publishWill(s *session) {
	will := s.will
	if will == nil {
		return
	}
	l.sessions.setWill(s, nil)
	l.sessions.changed(s)
	refusal := s.mountMessage(&will.Message)
	if revoked := l.env.Revoked; revoked != nil && revoked(s.key.Tenant, s.key.Name, time.Unix(0, s.since)) {
		l.drops.fromPublisher(s, &will.Message, lostToRevocation)
		return
	}
	if refusal == nil {
		_, refusal = l.router.takeIn(s, &will.Message, true) // this checks its rights again, since the role may have changed
	}
	if refusal != nil {
		l.drops.fromPublisher(s, &will.Message, lossOf(refusal))
	}
}

// dropDelayedWill is for a client that is sent away. A delay asks whether the client comes back, and here a healthy one cannot.
func (l *lifecycle) dropDelayedWill(s *session) {
	will := s.will
	if will == nil || will.Delay == 0 {
		return
	}
	l.sessions.setWill(s, nil)
	l.sessions.changed(s)
	_ = s.mountMessage(&will.Message) // the ledger takes any topic
	l.drops.fromPublisher(s, &will.Message, lostToDrain)
}
