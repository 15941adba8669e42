package hub

import (
	"errors"
	"fmt"
	"math"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model/handover"
	"github.com/holdfast-mqtt/holdfast/internal/model/presence"
)

// This file has what dispatch asks of a hub. None of it changes the journal, so an answer need not wait for a commit.

var errNoCommands = errors.New(`this broker has no commands; add "commands: {filter: +/+/commands/#}" to its configuration, and reload`)

// CommandState says which commands are still on their way to the store.
func (h *Hub) CommandState() (handover.State, error) {
	if !h.env.Commands.On() {
		return handover.State{}, errNoCommands
	}
	state := handover.State{
		Run: h.env.run, Now: h.router.arrivals.promise(h.env.nanos()),
		Online: h.presence.reportedOnline, PresenceWaits: h.presence.waits(),
	}
	route := h.channels.builtInRoute(config.CommandsRoute)
	if position := route.cursor.Position(); position < route.channel.End {
		oldest, err := route.channel.Nearest(position)
		if !h.env.check(err) {
			return handover.State{}, err
		}
		state.Oldest = min(max(oldest.Arrived, 1), state.Now) // a record that damage has taken has no time
	}
	return state, nil
}

// ReportAll has each connected device reported again.
func (h *Hub) ReportAll() (handover.State, error) {
	h.presence.reportAll()
	return h.CommandState()
}

// Listeners answers a Watch. If it has nothing to tell, the channel is closed once it may have. Otherwise that is nil.
func (h *Hub) Listeners(watch handover.Watch) (handover.Changes, <-chan struct{}, error) {
	if !h.env.Commands.On() {
		return handover.Changes{}, nil, errNoCommands
	}
	for partition, term := range watch.Terms {
		h.commands.noteTerm(partition, term)
	}
	changes := h.listeners.changesFor(watch)
	if changes.Reset || len(changes.Listeners) > 0 {
		return changes, nil, nil
	}
	return changes, h.listeners.nextChange(), nil
}

// Offer sends commands to their listeners. After an error it has taken none.
func (h *Hub) Offer(batch handover.Batch) (handover.Receipt, error) {
	if !h.env.Commands.On() {
		return handover.Receipt{}, errNoCommands
	}
	return h.commands.take(batch)
}

// ReportStop reports each device as offline, and none after that. It is for a broker that is about to stop.
func (h *Hub) ReportStop() { h.presence.reportStop() }

// IsStoringPresence reports whether an ingest is connected that has yet to acknowledge a report of devices.
func (h *Hub) IsStoringPresence() bool {
	return h.env.Commands.On() && h.presence.waits() && h.channels.builtInRoute(config.PresenceRoute).group.isConnected()
}

// followCommands brings listeners and presence in line with the settings, once the channels are.
func (h *Hub) followCommands(before config.Commands) {
	switch now := h.env.Commands; {
	case now.Filter == before.Filter:
	case !now.On():
		h.commands.abandon()
		h.listeners.reset()
		h.presence.reset()
	case !before.On():
		// What was reported before commands were last turned off may be untrue by now, so this is another run.
		h.env.run = presence.NewRun(h.env.Name, fmt.Sprintf("%016x", h.env.Random()))
		h.resumeArrivals()
		h.forEachConn(h.presence.arrive)
		h.forEachConn(h.listeners.review)
	default:
		h.forEachConn(h.listeners.review)
	}
}

func (h *Hub) forEachConn(visit func(*Conn)) {
	for _, s := range h.sessions.byKey {
		if s.conn != nil {
			visit(s.conn)
		}
	}
}

// resumeArrivals has new commands follow those in the journal, whatever the clock has done meanwhile.
func (h *Hub) resumeArrivals() {
	in := h.channels.named(config.CommandsRoute)
	h.router.arrivals.taken.next(in.TrimmedThrough)
	if in.Len() == 0 {
		return
	}
	if last, err := in.Nearest(in.End - 1); h.env.check(err) && last.Arrived != math.MaxInt64 {
		h.router.arrivals.taken.next(last.Arrived)
	}
}
