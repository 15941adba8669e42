package hub

import (
	"fmt"

	"github.com/holdfast-mqtt/holdfast/broker/internal/channel"
	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

func inconsistent(what string, serial uint64) error {
	return fmt.Errorf("the journal is damaged: %s %d refers to something that it does not hold; %s", what, serial, journal.Cure)
}

// restore fills a new hub from the journal, and applies the configuration and the time that has passed.
func (h *Hub) restore(saved *journal.Snapshot, readOnly bool) error {
	sessions, err := h.sessions.restore(saved)
	if err != nil {
		return err
	}
	if err := h.restoreConsumers(saved, sessions); err != nil {
		return err
	}
	if err := h.channels.configure(readOnly); err != nil {
		return err
	}
	if err := h.channels.configureRoutes(); err != nil {
		return err
	}
	h.followCommands(config.Commands{}) // before any will can become a command
	if readOnly {
		return nil
	}
	for _, state := range saved.Subscriptions {
		s := sessions[state.Session]
		if s == nil {
			return inconsistent("a subscription of session", state.Session)
		}
		if _, plain, _ := splitShare(state.Filter); state.MountBytes > 0 && int(state.MountBytes) >= len(plain) {
			return inconsistent("the mount of session", state.Session)
		}
		h.subscriptions.restore(s, state)
	}
	for _, s := range h.sessions.byKey {
		h.subscriptions.remount(s)
	}
	for _, g := range h.index.groups {
		h.index.removeIfEmpty(g)
	}
	for _, state := range saved.Sessions {
		s := sessions[state.Serial]
		h.subscriptions.removeUnusedPlaces(s)
		if state.DisconnectedAt == 0 {
			h.lifecycle.goOffline(s)
		} else {
			h.lifecycle.applyDeadlines(s)
		}
		h.footprints.update(s)
	}
	for _, lost := range h.salvages.Resume(h.env.batch) {
		h.drops.record(ledger.Entry{}, ledger.Reception, &wire.Message{}, 1, loss{ledger.JournalDamaged, lost.String()})
	}
	return nil
}

// restoreLogs returns every log by its serial, and the channels among them.
func (h *Hub) restoreLogs(saved *journal.Snapshot) (map[uint64]*channel.Log, map[uint64]*channelLog, error) {
	logs, channels := map[uint64]*channel.Log{}, map[uint64]*channelLog{}
	for _, state := range saved.Logs {
		if state.Channel == nil {
			logs[state.Serial] = channel.NewLog(h.consumers.source, channel.Private, state)
		} else {
			in := h.channels.add(state)
			channels[state.Serial], logs[state.Serial] = in, in.Log
			if err := in.Usage(h.accounts.Charge); err != nil {
				return nil, nil, err
			}
		}
		h.disk.Restore(logs[state.Serial].Bytes())
	}
	for _, history := range saved.Histories {
		if in := channels[history.Log]; in != nil {
			in.history = history
		}
	}
	return logs, channels, nil
}

func (h *Hub) restoreConsumers(saved *journal.Snapshot, sessions map[uint64]*session) error {
	logs, channels, err := h.restoreLogs(saved)
	if err != nil {
		return err
	}
	owners := map[uint64]owner{}
	for _, state := range saved.Groups {
		owners[state.Serial] = h.index.addGroup(state.Serial, groupKey{state.Kind, state.Tenant, state.Name, state.Filter})
	}
	for serial, s := range sessions {
		owners[serial] = s
	}
	for _, state := range saved.Cursors {
		log, of := logs[state.Log], owners[state.Owner]
		if log == nil || of == nil {
			return inconsistent("cursor", state.Serial)
		}
		c := h.consumers.add(state.Serial, of, channels[state.Log], channel.RestoreCursor(log, &state))
		c.restore(&state)
		if h.env.followsSalvage && c.required && c.channel.holdsCommands() {
			c.replaysUntil = c.channel.End // the salvage may have lost ingest's acknowledgements
		}
		if c.isPrivate() {
			h.accounts.Charge(of.client().Tenant, log.Bytes())
		}
	}
	for _, s := range sessions {
		for flow := range s.flows.All() {
			if source := h.consumers.bySerial[flow.Cursor]; source != nil {
				source.cursor.Take(flow.Offset)
			}
		}
	}
	return nil
}
