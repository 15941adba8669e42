package hub

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/internal/model/handover"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

const (
	// With commands on, the packet IDs from firstCommandID on are theirs, and the lower ones the sessions'. A client keeps
	// the ID of a QoS 2 command whose connection has ended, and would take another message under it for a repeat.
	firstCommandID = 1 << 15
	// maxIgnoredCommands bounds the flows that a connection may leave unanswered.
	maxIgnoredCommands = 16
)

var (
	silentAfterCommand = &wire.Error{Reason: wire.KeepAliveTimeout, Detail: "no packet came within commands.timeout of a command"}
	ignoresCommands    = &wire.Error{Reason: wire.ImplementationError, Detail: "the commands that this client has not acknowledged leave no room for another; acknowledge each"}
)

// commandFlow is a command at QoS 1 or 2 that waits for its answer. It belongs to the connection, and is never saved
// or taken up on another: by then a newer command may have reached the device through another broker.
type commandFlow struct {
	id     uint16
	step   journal.Step
	sentAt time.Time
	// packets is how many the client had sent by then.
	packets uint32
	// isIgnored says that no one waits for its outcome any more. It keeps its ID and its place in the window, as the client does.
	isIgnored bool
	// isOvertaken says that another command has been sent since.
	isOvertaken bool
}

func (c *Conn) commandFlowWith(id uint16) int {
	return slices.IndexFunc(c.commandFlows, func(flow commandFlow) bool { return flow.id == id })
}

// commandFlows follows each command from its PUBLISH to its outcome.
type commandFlows struct {
	env       *env
	output    *output
	listeners *listenerTable

	// waiting are the connections whose last flow is not ignored.
	waiting map[*Conn]struct{}
}

// freeID returns the same ID for as long as it can. Each other one is another chance to meet one that the client still holds.
func (f *commandFlows) freeID(c *Conn) uint16 {
	for {
		_, isUsed := c.session.flows.Get(c.commandID)
		switch {
		case c.commandID == 0:
			c.commandID = uint16(f.env.Random()) | firstCommandID
		case isUsed || c.commandFlowWith(c.commandID) >= 0:
			c.commandID = (c.commandID + 1) | firstCommandID
		default:
			return c.commandID
		}
	}
}

// lastSessionID is the greatest packet ID for a delivery other than a command.
func (e *env) lastSessionID() uint16 {
	if e.Commands.On() {
		return firstCommandID - 1
	}
	return math.MaxUint16
}

// begin follows the PUBLISH of a command at any QoS.
func (f *commandFlows) begin(c *Conn, id uint16, qos byte) handover.Outcome {
	for i := range c.commandFlows {
		c.commandFlows[i].isOvertaken = true
	}
	if qos == 0 {
		return handover.Written
	}
	flow := commandFlow{id: id, step: journal.AwaitPuback, sentAt: f.env.now, packets: c.packets}
	if qos == 2 {
		flow.step = journal.AwaitPubrec
	}
	c.commandFlows = append(c.commandFlows, flow)
	f.waiting[c] = struct{}{}
	return handover.InFlight
}

// isClogged reports whether only the connection's end can make room for another command.
func (c *Conn) isClogged() bool { return len(c.commandFlows) >= min(maxIgnoredCommands, c.window) }

// acknowledged takes a PUBACK, PUBREC or PUBCOMP if it is a command's.
func (f *commandFlows) acknowledged(c *Conn, p *wire.Packet) (isTaken bool) {
	if p.ID < firstCommandID {
		return false
	}
	i := c.commandFlowWith(p.ID)
	if i < 0 {
		// Some clients run a message only at its PUBREL, so a command from an earlier connection must get none.
		_, isSessions := c.session.flows.Get(p.ID)
		return f.env.Commands.On() && !isSessions
	}
	flow := &c.commandFlows[i]
	switch {
	case p.Type == wire.TypePubrec && flow.step != journal.AwaitPuback && !p.Reason.Failed():
		f.release(c, flow)
	case p.Type != awaited(flow.step):
		f.env.close(c, wrongAcknowledgement(p.ID))
	case p.Reason.Failed() && p.Type != wire.TypePubcomp:
		f.end(c, i, handover.Refused, fmt.Sprintf("the device answered with the reason code 0x%02X", byte(p.Reason)))
	default:
		f.end(c, i, handover.Acknowledged, "")
	}
	return true
}

// release sends the PUBREL, unless that could make the client run this command after a newer one.
func (f *commandFlows) release(c *Conn, flow *commandFlow) {
	if !flow.isOvertaken {
		flow.step = journal.AwaitPubcomp
		f.output.ack(c, wire.TypePubrel, flow.id, wire.Success, "")
	}
}

func (f *commandFlows) end(c *Conn, i int, outcome handover.Outcome, detail string) {
	if !c.commandFlows[i].isIgnored {
		delete(f.waiting, c)
		f.listeners.setOutcome(c.listener, outcome, detail)
	}
	c.commandFlows = slices.Delete(c.commandFlows, i, i+1)
	f.output.windowOpened(c)
}

// timeOut gives up on the commands that have had no answer for commands.timeout.
func (f *commandFlows) timeOut() {
	for c := range f.waiting {
		switch flow := c.commandFlows[len(c.commandFlows)-1]; {
		case f.env.now.Sub(flow.sentAt) < f.env.Commands.Timeout:
		case flow.packets == c.packets:
			f.env.close(c, silentAfterCommand)
		default:
			f.ignore(c)
			f.listeners.setOutcome(c.listener, handover.Ignored, "the device has not acknowledged it within "+f.env.Commands.Timeout.String())
		}
	}
}

func (f *commandFlows) ignore(c *Conn) {
	c.commandFlows[len(c.commandFlows)-1].isIgnored = true
	delete(f.waiting, c)
}

// forget follows the end of any connection.
func (f *commandFlows) forget(c *Conn) {
	c.commandFlows = nil
	delete(f.waiting, c)
}
