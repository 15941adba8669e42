package hub

import (
	"fmt"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/model/purge"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// This file has what operators can change. In each method, by names the administrator.

// Seek moves any consumer.
func (h *Hub) Seek(request model.SeekRequest, by string) (model.SeekResult, error) {
	return h.seeker.forOperator(request, by)
}

// Disconnect ends the connections of one client ID.
func (h *Hub) Disconnect(query model.SessionQuery, by string) ([]model.Session, error) {
	if query.ClientID == "" {
		return nil, NotFoundError("name the client ID to disconnect")
	}
	ended := []model.Session{}
	for _, s := range h.sessions.find(query) {
		if s.conn != nil {
			ended = append(ended, s.describe())
			h.lifecycle.close(s.conn, &wire.Error{Reason: wire.AdministrativeAction, Detail: "disconnected by the administrator " + by})
		}
	}
	return ended, nil
}

// RemoveSessions ends all sessions of an identity, and publishes none of their wills.
func (h *Hub) RemoveSessions(of model.Owner, by string) (removed model.Removed, _ error) {
	for key, s := range h.sessions.byKey {
		if key.Tenant != of.Tenant || key.Name != of.Name {
			continue
		}
		removed.Sessions++
		h.sessions.setWill(s, nil)
		if s.conn != nil {
			h.lifecycle.close(s.conn, &wire.Error{Reason: wire.AdministrativeAction, Detail: "the session was removed by the administrator " + by})
		}
		if !s.ended {
			h.lifecycle.end(s)
		}
	}
	return removed, nil
}

// SetDrain sends every tenant's clients elsewhere and refuses new ones, or takes them again. Their sessions stay.
func (h *Hub) SetDrain(request model.DrainRequest, _ string) (model.Drain, error) {
	if err := h.drain.set(h.env.batch, !request.Undo, request.Reference, h.env.nanos()); err != nil {
		return model.Drain{}, err
	}
	for _, s := range h.sessions.byKey {
		if s.conn != nil && h.drain.sendsAway(s.key) {
			h.lifecycle.dropDelayedWill(s)
			h.lifecycle.close(s.conn, h.drain.redirection())
		}
	}
	return h.Drain(), nil
}

// AddPurges records purges.
func (h *Hub) AddPurges(added []purge.Purge, _ string) (model.Purges, error) {
	if err := h.purges.Add(h.env.batch, added, h.env.now); err != nil {
		return model.Purges{}, err
	}
	return h.Purges(), nil
}

// NoteBackup tells the hub where the latest backup has left off.
func (h *Hub) NoteBackup(marks []model.Mark) { h.retention.noteBackup(marks) }

// Hold keeps every record of the routed channels for a while, whatever retention and the disk ask for.
func (h *Hub) Hold(request model.Hold, _ string) (model.Hold, error) {
	if request.Seconds < 0 || request.Seconds > model.MaxHoldSeconds {
		return model.Hold{}, fmt.Errorf("a hold lasts from 0 to %d seconds; ask again before it ends", model.MaxHoldSeconds)
	}
	h.retention.hold(time.Duration(request.Seconds) * time.Second)
	return request, nil
}
