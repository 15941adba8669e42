package hub

import (
	"fmt"
	"strings"

	"github.com/holdfast-mqtt/holdfast/broker/internal/rights"
	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// This file has what sets a connection apart that publishes by HTTP. It has a session like any client's that is
// not persistent, so the same quotas, budgets, reloads and drains apply. It sends one PUBLISH at a time, and gets
// an Outcome for each in place of packets.

// Outcome is what became of a message that was published by HTTP, or why its connection has ended.
type Outcome struct {
	Reason wire.Reason
	Detail string
	// Dropped is how the ledger counts the message. It is empty if the broker has taken it.
	Dropped ledger.Reason
	// IsRouted says that a route takes the message to the store.
	IsRouted bool
	// IsFull says that the disk has no room for anyone. Lasts and Cause are as in wire.Error.
	IsFull, Lasts bool
	Cause         wire.Cause
}

// httpPublisher is the part of a Conn that only HTTP needs.
type httpPublisher struct {
	// standIn has the key that all HTTP connections of a name share. With it they make one entry in the ledger,
	// and their records go to one worker of a route, in order.
	standIn session
	// outcome is this round's.
	outcome *Outcome
}

// NewHTTPConn returns the hub's side of a connection whose first packet will be an empty CONNECT, and each other a PUBLISH.
func NewHTTPConn(link Link, identity rights.Identity, origin Origin) *Conn {
	c := NewConn(link, identity, origin)
	c.encoder = wire.Encoder{Version: wire.V5}
	key := &sessionKey{Tenant: identity.Tenant, Name: identity.Name, ClientID: mqtt.HTTPClientID}
	c.http = &httpPublisher{standIn: session{key: key, role: identity.Role}}
	return c
}

// openHTTP gives the connection a session, or ends it. The client ID is new, so that no other session is taken over.
func (t *connector) openHTTP(c *Conn) {
	c.http.standIn.rights = rights.Of(c.identity, t.env.Roles)
	key := *c.http.standIn.key
	key.ClientID = fmt.Sprintf("%s-%016x", mqtt.HTTPClientID, t.env.Random())
	request := &wire.Connect{Version: wire.V5, ClientID: key.ClientID, CleanStart: true}
	wanted := &session{key: &key, role: c.identity.Role, rights: c.http.standIn.rights}
	if refusal := t.check(c, wanted, request); refusal != nil {
		logEnd(t.env.Logger, c, &key, refusal)
		t.lifecycle.close(c, refusal)
		return
	}
	s := t.sessions.add(t.env.newSerial(), key, false)
	t.sessions.setRole(s, c.identity.Role, c.identity.Type)
	t.attach(c, s, request)
	t.footprints.update(s)
}

// takeRequest is take for HTTP, which has no packet IDs. Only the message's own ID tells a resend.
func (t *publishes) takeRequest(c *Conn, p *wire.Packet, overRate string) {
	if p.Refusal == nil && strings.HasPrefix(c.session.mountTopic(p.Message.Topic), mqtt.OwnPrefix) {
		p.Refusal = &wire.Error{Reason: wire.NotAuthorized, Detail: "the topics under " + mqtt.OwnPrefix + " need an MQTT session"}
	}
	result := t.accept(c, p, overRate)
	switch {
	case c.closed: // its end is the answer
	case overRate != "":
		t.output.answer(c, &Outcome{Reason: result.reason, Detail: result.detail, Dropped: ledger.RateLimits})
	case result.reason.Failed():
		outcome := outcomeOf(result)
		outcome.IsFull = result.reason == wire.QuotaExceeded && t.disk.Refusal() != ""
		t.output.answer(c, outcome)
	default:
		t.acks.add(c, wire.TypePuback, 0, result)
	}
}

func outcomeOf(result receipt) *Outcome {
	outcome := &Outcome{Reason: result.reason, Detail: result.detail, IsRouted: result.isRouted, Lasts: result.lasts}
	if result.reason == wire.NoMatchingSubscribers {
		outcome.Dropped = ledger.NoSubscribers
	} else if result.reason.Failed() {
		outcome.Dropped = lossOf(&wire.Error{Reason: result.reason}).reason
	}
	return outcome
}

// answer has the outcome leave with the round's replies, and so after its sync.
func (o *output) answer(c *Conn, outcome *Outcome) {
	c.http.outcome = outcome
	o.write(c, c.out)
}

// noteEnd makes the cause the answer to any request that has none yet, and the ledger's reason for one that is still to come.
func (c *Conn) noteEnd(cause *wire.Error) {
	c.closedFor = new(lossOf(cause))
	if c.http.outcome != nil {
		return
	}
	c.http.outcome = &Outcome{Reason: cause.Reason, Detail: cause.Detail, Cause: cause.Cause}
	// A message that waits for ingest is in the journal, and is not dropped.
	if len(c.waiting) == 0 {
		c.http.outcome.Dropped = c.closedFor.reason
	}
}

func (c *Conn) takeOutcome() (outcome *Outcome) {
	if c.http != nil {
		outcome, c.http.outcome = c.http.outcome, nil
	}
	return outcome
}
