package admission

import (
	"crypto/tls"
	"errors"
	"testing"
)

func TestAClientThatAsksForSmallRecordsGetsNoTicket(t *testing.T) {
	settings := KeepingHellos(&tls.Config{MinVersion: tls.VersionTLS12})
	listener := settings.Clone()
	listener.ClientAuth = tls.RequireAndVerifyClientCert
	choose := func(extensions ...uint16) *tls.Config {
		chosen, _ := listener.GetConfigForClient(&tls.ClientHelloInfo{Conn: &LimitedConn{settings: listener}, Extensions: extensions})
		return chosen
	}
	if small := choose(0, 1); small == nil || !small.SessionTicketsDisabled || small.ClientAuth != listener.ClientAuth || choose(0) != nil {
		t.Errorf("got %+v", small)
	}
}

func TestTheCallersOwnChoiceOfSettingsStillRuns(t *testing.T) {
	refusal := errors.New("not this name")
	settings := KeepingHellos(&tls.Config{MinVersion: tls.VersionTLS12, GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return nil, refusal }})
	if _, err := settings.GetConfigForClient(&tls.ClientHelloInfo{Conn: &LimitedConn{}}); !errors.Is(err, refusal) {
		t.Error(err)
	}
}
