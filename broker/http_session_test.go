package broker_test

import (
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/model"
)

func TestASessionByHTTPNamesItsProtocol(t *testing.T) {
	s := startHTTP(t, nil)
	s.pump().post(pumpTopic, "m").isRouted()
	sessions, err := s.Admin().Sessions(t.Context(), model.SessionQuery{Name: "pump"})
	must(t, err)
	if len(sessions) != 1 || sessions[0].Protocol != "HTTP" {
		t.Errorf("got %+v", sessions)
	}
}
