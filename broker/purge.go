package broker

import (
	"github.com/holdfast-mqtt/holdfast/broker/internal/session"
	"github.com/holdfast-mqtt/holdfast/internal/admin"
	"github.com/holdfast-mqtt/holdfast/internal/purge"
)

func (b *Broker) routePurges(api api) {
	route(api, "GET "+admin.PathPurges, forViewers, readNothing, inLoop(b, listPurges))
	route(api, "POST "+admin.PathPurges, forAdmins, readBody[[]purge.Purge], inLoop(b, (*session.Hub).AddPurges))
}

func listPurges(h *session.Hub, _ struct{}, _ string) (admin.Purges, error) { return h.Purges(), nil }
