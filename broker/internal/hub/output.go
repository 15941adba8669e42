package hub

import (
	"github.com/holdfast-mqtt/holdfast/broker/internal/turns"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// pacedBytes is how much may wait for a socket before deliveries pause. A QoS 0 broadcast cannot
// pause, so it may fill all of limits.client_buffer, and is dropped after that.
//
// Ingest receives every message of a round. At the pace of other clients, it would fall behind and be fed from disk.
const (
	pacedBytes       = 512 << 10
	ingestPacedBytes = 2 << 20
)

// excusedBytes is how much of the last round's reply does not count as a client's own backlog. It is half
// of the room that a connection has beyond limits.client_buffer.
const excusedBytes = 1 << 20

// largeWindow is the smallest Receive Maximum for which it pays to gather acknowledgements.
const largeWindow = 128

// Reply is what one round has for one connection.
type Reply struct {
	Data []byte
	// Wake asks for a call of Hub.Writable once everything is written.
	Wake bool
	// Close ends the connection after Data.
	Close bool
	// Outcome is for a connection that publishes by HTTP, in place of Data.
	Outcome *Outcome
}

// AddressedReply is a reply with the link that is to send it.
type AddressedReply struct {
	To Link
	Reply
	// conn is nil for another broker.
	conn *Conn
}

// Send gives the reply to its link. Any goroutine may call it, also while the hub is in a later round.
func (r *AddressedReply) Send() {
	r.To.Send(r.Reply)
	if r.conn != nil {
		r.conn.awaitingSync.Add(-int64(len(r.Data)))
	}
}

// output gathers the round's replies, and paces each connection by its window and its socket.
type output struct {
	env        *env
	footprints *footprints

	replying []*Conn
	resuming turns.Queue[*Conn]
	// halfFull are the connections that have some room, and are kept waiting for more.
	halfFull map[*Conn]struct{}
	// expectsRefill says that one of them has acknowledged something in this round.
	expectsRefill bool
	spares        spares
	// spareReplies are empty lists. Two rounds use one each at a time.
	spareReplies [][]AddressedReply
}

// buffer returns the connection's output for this round, to append to and pass to write.
func (o *output) buffer(c *Conn) []byte {
	if c.out == nil {
		c.out = o.spares.take(c.wroteMuch)
	}
	return c.out
}

func (o *output) write(c *Conn, out []byte) {
	o.env.outputBytes += len(out) - len(c.out)
	c.out = out
	if !c.replying {
		c.replying = true
		o.replying = append(o.replying, c)
	}
	if len(out) > leastBufferBytes && c.session != nil {
		o.footprints.update(c.session) // one broadcast can fill thousands of buffers before the round ends
	}
}

// ack writes a PUBACK, PUBREC, PUBREL or PUBCOMP.
func (o *output) ack(c *Conn, kind wire.Type, id uint16, reason wire.Reason, detail string) {
	o.write(c, c.encoder.Ack(o.buffer(c), kind, id, reason, detail))
}

// takeReplies ends the round. The replies share no memory with later ones until they are recycled.
func (o *output) takeReplies() (replies []AddressedReply) {
	if last := len(o.spareReplies) - 1; last >= 0 {
		replies, o.spareReplies = o.spareReplies[last], o.spareReplies[:last]
	}
	for _, c := range o.replying {
		if c.holds > 0 && !c.closed {
			c.replying = false
			continue
		}
		replies = append(replies, AddressedReply{To: c.link, Reply: Reply{Data: c.out, Wake: c.wantsWake, Close: c.closed, Outcome: c.takeOutcome()}, conn: c})
		if c.session != nil {
			o.footprints.update(c.session)
		}
		c.awaitingSync.Add(int64(len(c.out)))
		c.wroteMuch = cap(c.out) > smallSpareBytes
		c.out, c.replying, c.wantsWake, c.unsentAcks = nil, false, false, 0
	}
	clear(o.replying)
	o.replying = o.replying[:0]
	o.env.outputBytes = 0
	o.expectsRefill = false
	return replies
}

func (o *output) recycle(replies []AddressedReply) {
	for i := range replies {
		o.spares.put(replies[i].Data)
	}
	clear(replies)
	o.spareReplies = append(o.spareReplies, replies[:0])
}

// hasRoom reports whether a new delivery at qos can go now. If not, the connection resumes later.
func (o *output) hasRoom(c *Conn, qos byte) bool {
	if len(c.resend) > 0 {
		c.stalled = true
		return false
	}
	return o.canWrite(c, qos)
}

// canWrite is hasRoom for a delivery that need not wait for the resends.
func (o *output) canWrite(c *Conn, qos byte) bool {
	switch {
	case qos > 0 && c.isWindowFull():
	case c.backlog() >= o.paceOf(c), c.isBufferCut(0):
		c.wantsWake = true
		o.write(c, c.out)
	default:
		return true
	}
	c.stalled = true
	return false
}

func (o *output) paceOf(c *Conn) int {
	if c.worker != nil {
		return min(ingestPacedBytes, int(o.env.Limits.ClientBuffer))
	}
	return min(pacedBytes, int(o.env.Limits.ClientBuffer))
}

// isBehindBy leaves out up to excusedBytes that wait for a sync, which the client has had no chance to read.
func (c *Conn) isBehindBy(bytes int) bool {
	excused := min(int(c.awaitingSync.Load()), excusedBytes)
	return c.backlog()-excused >= bytes
}

// isWindowFull reports whether the client has all the unacknowledged deliveries that it may have [MQTT-3.3.4-9].
func (c *Conn) isWindowFull() bool {
	inFlight := c.session.flows.Len() - len(c.resend) + len(c.commandFlows)
	return inFlight >= c.window || inFlight >= leastPacketIDs && c.session.isShortOfMemory()
}

// isBufferCut reports whether a shortage of memory keeps size more bytes from waiting for the socket.
func (c *Conn) isBufferCut(size int) bool {
	return c.backlog()+size > leastBufferBytes && c.session.isShortOfMemory()
}

// resume has the end of the round look again at everything that the connection may be waiting to receive.
func (o *output) resume(c *Conn) {
	c.stalled = false
	if !c.resuming && !c.closed {
		c.resuming = true
		o.resuming.Push(chargedTo(c.session), c)
	}
}

// windowOpened follows an acknowledgement that has made room for another delivery.
//
// A consumer with a backlog acknowledges in small portions. If each portion were refilled at once, each would
// cost a sync. So a large window is refilled only once half of it is free, or else at the next tick.
// Ingest acknowledges whole batches, and the route's other workers may be waiting behind it.
func (o *output) windowOpened(c *Conn) {
	if c.stalled && !c.identity.IsIngest() && c.window >= largeWindow && c.session.flows.Len() > c.window/2 {
		o.halfFull[c] = struct{}{}
		o.expectsRefill = true
		return
	}
	o.resumeIfStalled(c)
}

// refillWindows is for the clients that keep more than half of their window unacknowledged.
func (o *output) refillWindows() {
	for c := range o.halfFull {
		o.resumeIfStalled(c)
	}
	clear(o.halfFull)
}

func (o *output) resumeIfStalled(c *Conn) {
	if c.stalled {
		o.resume(c)
	}
}
