package hub

import (
	"strings"

	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/conduct"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// This file decides how a client is told of a refusal. MQTT 5 has reason codes. MQTT 3 can only end the
// connection, after which the client comes back and sends the same again. That is right for a cause that
// passes, and an endless loop for one that does not.

// isPermanent reports whether sending the same again cannot help. Rates, quotas and a full disk can all pass.
func isPermanent(refusal *wire.Error) bool {
	return refusal.Reason == wire.NotAuthorized || refusal.Reason == wire.TopicInvalid || refusal.Reason == wire.PacketTooLarge
}

// isBridgeState reports whether a client's own topic is where a Mosquitto bridge says that it is up or down.
// Each bridge does so unasked, in a will and after each CONNECT, so no role has to allow it.
func isBridgeState(topic string) bool {
	return strings.HasPrefix(topic, "$SYS/broker/connection/") && strings.HasSuffix(topic, "/state")
}

// refuse puts a mounted message in the ledger. Its receipt fails unless the client is to go on as if nothing had happened.
func (t *publishes) refuse(c *Conn, m *wire.Message, refusal *wire.Error) receipt {
	s := c.session
	if c.encoder.Version != wire.V5 && (isPermanent(refusal) || refusal.Lasts) {
		switch {
		case m.QoS == 0:
			t.drops.fromPublisher(s, m, lossOf(refusal))
			return receipt{}
		case refusal.Lasts: // an operator can make room, so the message is not given up
		case s.rights.RecordsRefusals:
			t.conduct.ForgetLoop(s.key)
			t.drops.acknowledge(s, m, lossOf(refusal))
			return receipt{}
		case isBridgeState(s.rights.PublishMount.Strip(m.Topic)):
			t.drops.acknowledge(s, m, lossOf(refusal))
			return receipt{}
		}
		noteLoop(t.conduct, t.env, c, s, refusal)
	}
	t.drops.fromPublisher(s, m, lossOf(refusal))
	return receipt{reason: refusal.Reason, detail: refusal.Detail, lasts: refusal.Lasts}
}

// goesOnWithoutWill reports whether a client whose will is refused may connect all the same.
func goesOnWithoutWill(s *session, request *wire.Connect) bool {
	return request.Version != wire.V5 && s.rights.RecordsRefusals || isBridgeState(request.Will.Message.Topic)
}

// noteLoop follows a permanent refusal that ends a connection.
func noteLoop(monitor *conduct.Monitor, e *env, c *Conn, s *session, refusal *wire.Error) {
	monitor.NoteLoop(model.StuckClient{
		Tenant: s.key.Tenant, Name: s.key.Name, ClientID: s.key.ClientID, Role: s.role,
		Reason: lossOf(refusal).reason, Cause: refusal.Detail, Last: e.now.UTC(),
		CouldRecord: c.encoder.Version != wire.V5 && !s.rights.RecordsRefusals && !refusal.Lasts,
	})
}

// endLoops forgets the clients that have given up, or have stayed connected.
func (h *Hub) endLoops() {
	h.conduct.EndLoops(h.env.now, func(key sessionKey) (since int64, connected bool) {
		s := h.sessions.byKey[key]
		if s == nil {
			return 0, false
		}
		return s.since, s.conn != nil
	})
}
