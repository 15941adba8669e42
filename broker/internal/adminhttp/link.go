package adminhttp

import (
	"net/http"

	"github.com/holdfast-mqtt/holdfast/broker/internal/rights"
)

var forPeers = audience{includes: rights.Identity.IsPeer, roles: "broker"}

func (s *server) acceptLink(w http.ResponseWriter, r *http.Request) {
	if who, isAllowed := s.authorize(w, r, forPeers); isAllowed {
		s.AcceptLink(w, r, who)
	}
}
