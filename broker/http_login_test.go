package broker_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/golang-jwt/jwt/v5"

	"github.com/holdfast-mqtt/holdfast/broker"
	"github.com/holdfast-mqtt/holdfast/internal/access"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
)

// isStranger wants the one answer that every refused login gets, and the end of the connection.
func (a httpAnswer) isStranger() httpAnswer {
	a.t.Helper()
	a.isRefused(http.StatusUnauthorized, noRetry, "the login is missing or refused")
	if !a.closes {
		a.t.Fatalf("the connection stays: %+v", a)
	}
	return a
}

func (s httpSite) wantLogged(text string) {
	s.t.Helper()
	if !strings.Contains(s.Logs(), text) {
		s.t.Fatalf("the log does not say %q", text)
	}
}

func TestHTTPTakesAPassword(t *testing.T) {
	s := startHTTP(t, nil)
	s.addUser("pump", access.Basic)
	if a := s.stranger().post(pumpTopic, "m").isStranger(); !strings.HasPrefix(a.header.Get("WWW-Authenticate"), "Basic ") {
		t.Errorf("got %+v", a)
	}
	s.stranger().post(pumpTopic, "m", "Authorization: Digest x").isStranger()

	c := s.stranger()
	c.post(pumpTopic, "m", basic("pump", rightPassword)).isRouted()
	c.post(pumpTopic, "m", basic("pump", "guess")).isStranger()
	s.wantLogged("is wrong")
	s.wantReceived(1)
	if strings.Contains(s.Logs(), "guess") {
		t.Error("the log has a password")
	}
}

func startHTTPWithTokens(t *testing.T) (httpSite, func(name string) string) {
	issuer, signer := bySecret(t)
	s := startHTTP(t, func(o *broker.Options) {
		o.Auth = issuing(issuer)
		changeHTTPListener(o, func(l *config.Listener) { l.Auth = append(l.Auth, config.AuthJWT) })
	})
	return s, func(name string) string {
		return "Authorization: Bearer " + signer.token(jwt.MapClaims{"sub": name}).password
	}
}

func TestEachHTTPRequestHasItsOwnLogin(t *testing.T) {
	s, bearer := startHTTPWithTokens(t)
	c := s.stranger()
	c.post(pumpTopic, "m", bearer("pump")).isRouted()
	c.post(pumpTopic, "m", bearer("valve")).isRefused(http.StatusForbidden, noRetry, "may not publish")
	s.awaitDrop(ledger.NotAuthorized, "valve", pumpTopic, 1)
	c.post("7/valve/telemetry", "m", bearer("valve")).isRouted()
	s.awaitConnections(1)
	c.post("7/valve/telemetry", "m").isStranger()
	s.wantReceived(2)
}

func TestARevocationStopsHTTPAtOnce(t *testing.T) {
	s, bearer := startHTTPWithTokens(t)
	token := bearer("pump")
	unfinished := s.pump().write("POST /v1/publish/"+pumpTopic, []string{"Content-Length: 2"}, "m")
	s.awaitConnections(1)
	byToken, byCertificate := s.stranger(), s.pump()
	byToken.post(pumpTopic, "m", token).isRouted()
	byCertificate.post(pumpTopic, "m").isRouted()

	s.revoke("7", "pump")
	byToken.begin(pumpTopic, "m", token)
	byCertificate.begin(pumpTopic, "m")
	byToken.answer().isStranger()
	byCertificate.answer().isStranger()
	unfinished.answer().isRefused(http.StatusUnauthorized, mayRetry, "no longer valid")
	s.awaitDrop(ledger.NotAuthorized, "pump", pumpTopic, 1)
	s.wantReceived(2)
}

func TestAKeptHTTPConnectionSignsInOnceAndAnOutageIsNoRefusal(t *testing.T) {
	service := startAuthService(t)
	s := startHTTP(t, func(o *broker.Options) {
		o.Auth.HTTP = service.settings
		changeHTTPListener(o, func(l *config.Listener) { l.Auth = []config.AuthMethod{config.AuthHTTP} })
	})
	login := basic("pump", rightPassword)
	service.answers.Store("pump", allowedAnswer+"}")
	kept := s.stranger()
	kept.post(pumpTopic, "m", login).isRouted()

	service.answers.Store("pump", "fail")
	kept.post(pumpTopic, "m", login).isRouted()
	s.stranger().post(pumpTopic, "m", login).isRefused(http.StatusServiceUnavailable, mayRetry, "cannot be checked")
	s.stranger().post(pumpTopic, "m", basic("pump", "guess")).isStranger()
}

func TestHTTPWithoutTLSKeepsTheListenersAddressLists(t *testing.T) {
	s := startHTTP(t, func(o *broker.Options) {
		o.Roles[config.RoleAnonymous] = config.Role{Publish: []string{pumpTopic}}
		changeHTTPListener(o, func(l *config.Listener) { l.TLS, l.Auth = config.TLSNone, []config.AuthMethod{config.AuthAnonymous} })
	})
	s.open(nil).post(pumpTopic, "m").isRouted()
	must(t, s.Reload(func(o *broker.Options) {
		changeHTTPListener(o, func(l *config.Listener) { l.Deny = networks("127.0.0.0/8") })
	}))
	s.open(nil).expectEnd()
	s.wantLogged("keep this address out")
}
