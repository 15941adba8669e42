package broker

import (
	"github.com/holdfast-mqtt/holdfast/broker/internal/session"
	"github.com/holdfast-mqtt/holdfast/internal/admin"
)

func (b *Broker) routeDrain(api api) {
	route(api, "GET "+admin.PathDrain, forViewers, readNothing, inLoop(b, describeDrain))
	route(api, "POST "+admin.PathDrain, forAdmins, readBody[admin.DrainRequest], inLoop(b, (*session.Hub).SetDrain))
}

func describeDrain(h *session.Hub, _ struct{}, _ string) (admin.Drain, error) { return h.Drain(), nil }
