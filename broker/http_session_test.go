package broker_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker"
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

func TestAServiceByHTTPIsNotWarnedOfMissingMessages(t *testing.T) {
	s := startHTTP(t, nil)
	s.service().post(pumpTopic, "m").isRouted()
	sessions, err := s.Admin().Sessions(t.Context(), model.SessionQuery{Name: "service"})
	must(t, err)
	if len(sessions) != 1 || sessions[0].Warning != "" {
		t.Errorf("got %+v", sessions)
	}
}

func TestEachSignInOnAKeptConnectionWaitsForTheConnectionRate(t *testing.T) {
	const perSecond, signIns = 20, 8
	s, bearer := startHTTPWithTokens(t)
	must(t, s.Reload(func(o *broker.Options) { o.Limits.Rate.Connections = perSecond }))
	c, started := s.stranger(), time.Now()
	for i := range signIns {
		name := fmt.Sprint("pump-", i)
		c.post("7/"+name+"/telemetry", "m", bearer(name)).isRouted()
	}
	// The rate allows a burst of a tenth of a second.
	if took, least := time.Since(started), (signIns-4)*time.Second/perSecond; took < least {
		t.Errorf("%d sign-ins took %v, and the rate allows them in %v at best", signIns, took, least)
	}
}
