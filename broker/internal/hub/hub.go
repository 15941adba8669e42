// Package hub is the broker's protocol core: sessions, QoS flows, channels and delivery. It has no
// sockets or goroutines, it is told the time, and it writes nothing to disk.
//
// Work goes in rounds: Begin, any number of events, End. End returns the round's changes to the
// journal, and the replies that may leave once those are durable.
//
// Hub passes each event to the part that handles it, and has only what spans the parts: the round,
// the start, a reload and the reports. Sessions, consumers and connections are data that the parts share.
// A part calls only those that are listed before it in Hub, with two exceptions: any part may
// end a connection through env.close, and delivery and the kinds of consumer call each other.
package hub

import (
	"log/slog"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/conduct"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/disk"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/memory"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/purges"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/retained"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/salvage"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/tenants"
	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// Config is what a hub needs beside its journal.
type Config struct {
	Rules
	// Name is the broker's.
	Name     string
	Commands config.Commands
	// Channels and Routes are the configured ones. The hub adds those that Commands bring with them.
	Channels map[string]config.Channel
	Routes   map[string]config.Route
	Logger   *slog.Logger
	// Random supplies the identities of new logs, and assigned client IDs.
	Random func() uint64
	// Stopwatch returns the time since some fixed moment. It only measures what work costs, and so
	// decides whose turn it is and how much one round does.
	Stopwatch func() time.Duration
	// Clock, if set, dates commands. A round takes packets that were sent after it began, so its time could put
	// a command before one that another broker had acknowledged by then.
	Clock func() time.Time
	// Revoked, if set, reports whether a name has been revoked since a time.
	Revoked func(tenant, name string, since time.Time) bool
	// OnDrop hears of each message that is refused or given up.
	OnDrop func(ledger.Entry)
	// OnRewind, if set, hears of each seek back, which can undo drops.
	OnRewind func(ledger.Rewind)
}

// Hub is one broker's state. It is for one goroutine at a time.
type Hub struct {
	env *env

	// What the broker holds.
	accounts   *tenants.Accounts
	disk       *disk.Budget
	memory     *memory.Budget
	footprints *footprints
	purges     *purges.List
	retained   *retained.Store
	merger     *retained.Merger
	conduct    *conduct.Monitor
	salvages   salvage.History
	drain      *drain
	drops      *dropRecorder
	output     *output
	deadlines  *workDeadlines
	sessions   *sessionTable

	// Logs, and who reads them.
	consumers *consumerTable
	index     *subscriptionIndex
	channels  *channelTable
	retention *retention

	// What dispatch and the store are told of connections.
	listeners *listenerTable
	presence  *presenceTable

	// Sending records out, and taking messages in.
	delivery  *delivery
	flows     *outboundFlows
	balancer  *routeBalancer
	acks      *ackQueue
	admission *admission
	router    *router

	// Sending commands out.
	commandFlows *commandFlows
	commands     *commandOffers

	// What clients ask for.
	scans         *retainedScans
	subscriptions *subscriptions
	seeker        *seeker
	publishes     *publishes
	lifecycle     *lifecycle
	connector     *connector
	overdraft     *overdraft

	// The link to other brokers.
	peering *Peering

	savedCounters journal.Counters
	lastUpkeep    time.Time
}

// Handle takes one packet from a client.
func (h *Hub) Handle(c *Conn, p *wire.Packet) {
	if c.closed {
		if p.Type == wire.TypePublish {
			h.publishes.takeAfterClose(c, p)
		}
		return
	}
	c.packets++
	if c.session != nil {
		c.session.heard = h.env.nanos()
	}
	switch p.Type {
	case wire.TypeConnect:
		h.connector.connect(c, p.Connect)
	case wire.TypePublish:
		h.publishes.take(c, p, "")
	case wire.TypePubrel:
		h.publishes.release(c, p.ID)
	case wire.TypePuback, wire.TypePubrec, wire.TypePubcomp:
		if isTaken := h.commandFlows.acknowledged(c, p); !isTaken {
			h.flows.acknowledged(c, p)
		}
	case wire.TypeSubscribe:
		h.subscriptions.subscribe(c, p)
	case wire.TypeUnsubscribe:
		h.subscriptions.unsubscribe(c, p)
	case wire.TypePingreq:
		h.output.write(c, c.encoder.Pingresp(h.output.buffer(c)))
	case wire.TypeDisconnect:
		h.lifecycle.disconnect(c, p)
	default:
	}
}

// Shed is Handle for a packet that has waited too long for a rate limit. Only a PUBLISH is refused.
func (h *Hub) Shed(c *Conn, p *wire.Packet, cause string) {
	if p.Type == wire.TypePublish && !c.closed {
		c.packets++
		h.publishes.take(c, p, cause)
	} else {
		h.Handle(c, p)
	}
}

// Forward sends an encoded packet, in order with the hub's own.
func (h *Hub) Forward(c *Conn, packet []byte) {
	if !c.closed {
		h.output.write(c, append(h.output.buffer(c), packet...))
	}
}

// Writable says that a connection which asked for it has written everything.
func (h *Hub) Writable(c *Conn) { h.output.resumeIfStalled(c) }

// NoteInput says how large a connection's read buffer is now.
func (h *Hub) NoteInput(c *Conn, bytes int) {
	c.inputBytes = bytes
	if !c.closed && c.session != nil {
		h.footprints.update(c.session)
	}
}

// Close ends a connection, and tells the client the cause if there is one.
func (h *Hub) Close(c *Conn, cause *wire.Error) { h.lifecycle.close(c, cause) }

// Expel is Close for a client whose credentials no longer hold, so its will is not published.
func (h *Hub) Expel(c *Conn, cause *wire.Error) {
	if !c.closed && c.session != nil {
		h.sessions.setWill(c.session, nil)
		c.closedFor = &lostToExpulsion
	}
	h.lifecycle.close(c, cause)
}
