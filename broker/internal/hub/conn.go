package hub

import (
	"cmp"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/rights"
	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

const (
	// MaxAliases bounds the topic aliases of a connection in each direction.
	MaxAliases = 32
	// maxWindow leaves most packet IDs free, so that finding one is quick.
	maxWindow = 16384
)

// Link is a connection's way out.
type Link interface {
	// Send writes or queues the reply without blocking, and keeps none of its memory.
	Send(Reply)
	// Backlog is how many bytes are queued and not yet written.
	Backlog() int
}

// Origin says how a client came in.
type Origin struct {
	Address string
	// UserName and CertificateName are what it signed in with, where it used them.
	UserName, CertificateName string
	// CertificateExpires is when its certificate does, in Unix nanoseconds, or zero without one.
	CertificateExpires int64
	// AuthData ends an enhanced authentication, in the CONNACK.
	AuthData []byte
}

// Conn is the hub's side of a connection.
type Conn struct {
	link     Link
	identity rights.Identity
	origin   Origin
	session  *session
	encoder  wire.Encoder
	closed   bool
	// leftBecause is for an end that has no cause to tell the client.
	leftBecause string
	http        *httpPublisher // nil for MQTT

	// This round's reply.
	out       []byte
	replying  bool
	wantsWake bool
	// holds counts the reasons for which its replies stay here beyond their round.
	holds int32
	// wroteMuch says that its last reply took a large buffer, so the next probably will.
	wroteMuch bool
	// awaitingSync counts the bytes of earlier rounds' replies that the link has not been given yet.
	awaitingSync atomic.Int64

	// From the client.
	receiveMaximum int // as its CONNACK said
	inputBytes     int // of a read buffer that has grown large
	aliases        map[uint16]string
	aliasBytes     int    // of the topics that have an alias, in either direction
	lastTopic      string // one that it may publish to
	lastChannel    *channelLog
	publishes      uint32 // for samplesPayload
	packets        uint32 // of any kind
	openIDs        int    // QoS 2 flows that it began on this connection
	unsentAcks     int    // PUBACKs that have not left
	// closedFor is the refusal that ended the connection. The publishes behind it are lost for that reason too.
	closedFor *loss
	waiting   []pendingAck

	// To the client.
	// damageNotices counts the notices of damage that it has not answered with a seek. They go by the
	// consumer's serial, so any other move of the consumer makes them void.
	damageNotices   map[uint64]int
	wantsFirstMarks bool
	window          int
	stalled         bool // something waits for room
	resuming        bool
	resend          []uint16
	aliasRoom       uint16
	sentAliases     map[string]uint16
	workDeadline    map[uint16]int64 // by packet ID; overdue once it has passed
	overdue         int
	worker          *routeWorker // only for ingest

	// With commands on.
	listener     *listener // nil until it subscribes to its own
	device       *device   // nil for any other client
	commandFlows []commandFlow
	commandID    uint16
}

// NewConn returns the hub's side of a connection whose first packet will be CONNECT.
func NewConn(link Link, identity rights.Identity, origin Origin) *Conn {
	return &Conn{link: link, identity: identity, origin: origin}
}

// backlog reads the two counts in the order in which a reply passes them, so that it cannot miss one.
func (c *Conn) backlog() int { return len(c.out) + int(c.awaitingSync.Load()) + c.link.Backlog() }

// bufferBytes is what the connection has come to hold without asking.
func (c *Conn) bufferBytes() int { return c.backlog() + c.inputBytes + c.aliasBytes }

// mayAlias reports whether its aliases may take so many more bytes.
func (c *Conn) mayAlias(more int) bool {
	return more <= 0 || c.aliasBytes+more <= leastBufferBytes || !c.session.isShortOfMemory()
}

// unacknowledged is what counts against the Receive Maximum. It leaves out the IDs held since an
// earlier connection, because the client may have forgotten them.
func (c *Conn) unacknowledged() int { return c.openIDs + c.unsentAcks }

func (c *Conn) resolveAlias(p *wire.Packet) *wire.Error {
	switch {
	case p.Alias == 0:
	case p.Alias > MaxAliases:
		return &wire.Error{Reason: wire.AliasInvalid, Detail: fmt.Sprintf("topic alias %d is over the maximum of %d", p.Alias, MaxAliases)}
	case p.Message.Topic != "":
		if c.aliases == nil {
			c.aliases = map[uint16]string{}
		}
		more := len(p.Message.Topic) - len(c.aliases[p.Alias])
		if !c.mayAlias(more) {
			return &wire.Error{
				Reason: wire.QuotaExceeded, Detail: "the client is short of memory, and its topic aliases take too much",
				Publish: true, Topic: p.Message.Topic, QoS: p.Message.QoS,
			}
		}
		c.aliasBytes += more
		c.aliases[p.Alias] = p.Message.Topic
	case c.aliases[p.Alias] == "":
		return &wire.Error{Reason: wire.ProtocolError, Detail: fmt.Sprintf("topic alias %d has no topic yet", p.Alias)}
	default:
		p.Message.Topic = c.aliases[p.Alias]
	}
	return nil
}

// encode appends a PUBLISH. It gives aliases to the first topics that the client receives, as far as the client allows.
func (c *Conn) encode(out []byte, p *wire.Publish) (_ []byte, fits bool) {
	if alias := c.sentAliases[p.Topic]; alias != 0 {
		aliased := *p
		aliased.Topic, aliased.Alias = "", alias
		out, fits = c.encoder.Publish(out, &aliased)
	} else if len(c.sentAliases) < int(c.aliasRoom) && c.mayAlias(len(p.Topic)) { // [MQTT-3.1.2-26]
		aliased := *p
		aliased.Alias = uint16(len(c.sentAliases) + 1)
		out, fits = c.encoder.Publish(out, &aliased)
		if fits {
			c.rememberAlias(p.Topic, aliased.Alias)
		}
	}
	if fits {
		return out, true
	}
	return c.encoder.Publish(out, p)
}

func (c *Conn) rememberAlias(topic string, alias uint16) {
	if c.sentAliases == nil {
		c.sentAliases = map[string]uint16{}
	}
	c.sentAliases[topic] = alias
	c.aliasBytes += len(topic)
}

// Unheard returns the ledger's entry for a publish that came too late. The hub must have stopped.
func (c *Conn) Unheard(p *wire.Packet, now time.Time) (e ledger.Entry, lost bool) {
	s := c.lateSender()
	if s == nil || p.Type != wire.TypePublish {
		return e, false
	}
	m := wire.Message{Topic: s.mountTopic(cmp.Or(p.Message.Topic, c.aliases[p.Alias])), QoS: p.Message.QoS}
	return describeDrop(s.ledgerEntry(), ledger.Reception, &m, 1, lostToShutdown, now), true
}

// lateSender is whom the ledger names for a publish that comes after the connection's end. It is nil if an MQTT client got no session.
func (c *Conn) lateSender() *session {
	if c.http != nil {
		return &c.http.standIn
	}
	return c.session
}

// samplesPayload counts a publish, and reports whether to look into its payload. That is too slow for all of them.
// A stock device's payload is never looked into, since its c, if it has one, is seldom a time.
func (c *Conn) samplesPayload() bool {
	const first, thenEvery = 16, 256
	c.publishes++
	return c.session.rights.PublishMount == "" && (c.publishes <= first || c.publishes%thenEvery == 0)
}
