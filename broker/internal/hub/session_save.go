package hub

import (
	"slices"

	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// unsavedSession is how a session differs from the journal.
type unsavedSession struct {
	listed               bool
	state                bool
	inJournal            bool
	heldPages, flowPages []uint16
}

func (t *sessionTable) listUnsaved(s *session) {
	if !s.unsaved.listed {
		s.unsaved.listed = true
		t.unsaved = append(t.unsaved, s)
	}
}

func (t *sessionTable) changed(s *session) {
	if !s.unsaved.state && s.will != nil {
		t.env.appendedBytes += willSize(s.will) // it is written again with its session
	}
	s.unsaved.state = true
	t.listUnsaved(s)
}

func (t *sessionTable) pageChanged(s *session, pages *[]uint16, id uint16) {
	page := id / journal.PageSize
	if s.durable && (len(*pages) == 0 || (*pages)[len(*pages)-1] != page) {
		*pages = append(*pages, page)
		t.listUnsaved(s)
	}
}

func (t *sessionTable) save(batch *journal.Batch) {
	for _, s := range t.unsaved {
		s.save(batch, t.env.Link.On)
		t.footprints.update(s)
	}
	clear(t.unsaved)
	t.unsaved = t.unsaved[:0]
}

func (s *session) save(batch *journal.Batch, hasLink bool) {
	u := &s.unsaved
	slices.Sort(u.heldPages)
	for _, page := range slices.Compact(u.heldPages) {
		batch.PutHeld(s.serial, page, &s.held)
	}
	slices.Sort(u.flowPages)
	for _, page := range slices.Compact(u.flowPages) {
		batch.PutFlows(s.serial, page, &s.flows)
	}
	// A will has to outlive a crash even where its session does not.
	belongs := !s.ended && (s.durable || s.will != nil)
	if u.state && belongs {
		batch.PutSession(s.state(hasLink))
	} else if !belongs && u.inJournal {
		batch.DeleteSession(s.serial)
	}
	*u = unsavedSession{inJournal: belongs, heldPages: u.heldPages[:0], flowPages: u.flowPages[:0]}
}

func (s *session) state(hasLink bool) *journal.SessionState {
	state := &journal.SessionState{
		Serial: s.serial, Tenant: s.key.Tenant, Name: s.key.Name, ClientID: s.key.ClientID,
		Role: s.role, Type: string(s.ownType), Expiry: s.expiry, Salvaged: s.salvaged,
	}
	if s.conn == nil {
		state.DisconnectedAt = s.since
	}
	if s.will != nil {
		will := journal.Record{Message: s.will.Message, Publisher: s.key}
		if hasLink {
			will.Arrived = s.heard
		}
		state.Will = journal.AppendBlock(nil, []journal.Record{will})
		state.WillDelay = s.will.Delay
	}
	return state
}

// restore returns the saved sessions by serial.
func (t *sessionTable) restore(saved *journal.Snapshot) (map[uint64]*session, error) {
	sessions := map[uint64]*session{}
	for _, state := range saved.Sessions {
		// Even one that is here only for its will counts as durable, so that all of it is erased.
		s := t.add(state.Serial, sessionKey{Tenant: state.Tenant, Name: state.Name, ClientID: state.ClientID}, true)
		sessions[s.serial] = s
		t.setRole(s, state.Role, config.ClientType(state.Type))
		s.expiry = state.Expiry
		s.since = state.DisconnectedAt
		s.salvaged = state.Salvaged
		s.unsaved.inJournal = true
		if state.Will != nil {
			will, err := journal.DecodeBlock(nil, state.Will)
			if err != nil {
				return nil, inconsistent("the will of session", s.serial)
			}
			s.heard = will[0].Arrived
			t.setWill(s, &wire.Will{Message: will[0].Message, Delay: state.WillDelay})
		}
		for _, held := range saved.Held[s.serial] {
			s.held.Set(held.ID, held)
		}
		for _, flow := range saved.Flows[s.serial] {
			s.flows.Set(flow.ID, flow)
			s.sequence = max(s.sequence, flow.Sequence)
		}
	}
	return sessions, nil
}
