//go:build long

package broker_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

func TestLongSlowHTTPClientsAreCutOff(t *testing.T) {
	s := startHTTP(t, func(o *broker.Options) {
		changeHTTPListener(o, func(l *config.Listener) { l.ConnectTimeout = 3 * time.Second })
	})
	kept := s.service()
	kept.post(pumpTopic, "m").isRouted()
	slowHeaders := s.stranger()
	slowHeaders.send(strings.NewReader("POST /v1/publish/x HTTP/1.1\r\n"))
	slowBody := s.pump().write("POST /v1/publish/"+pumpTopic, []string{"Content-Length: 2"}, "m")

	slowBody.answer().isRefused(http.StatusRequestTimeout, mayRetry, "connect_timeout")
	s.awaitDrop(ledger.DeliveryFailed, "pump", pumpTopic, 1)
	slowBody.expectEnd()
	slowHeaders.expectEnd()
	testenv.Eventually(t, "the log's line", func() bool { return strings.Contains(s.Logs(), "did not sign in within 3s") })
	kept.post(pumpTopic, "m").isRouted()
}

func TestLongAnIdleHTTPConnectionEndsWithItsSession(t *testing.T) {
	s := startHTTP(t, nil)
	c := s.pump()
	c.post(pumpTopic, "m").isRouted()
	_, err := s.Admin().RemoveSessions(t.Context(), model.Owner{Tenant: "7", Name: "pump"})
	must(t, err)
	c.expectEnd()
}

func TestLongHTTPGivesUpOnAnIngestThatStoresNothing(t *testing.T) {
	s := startHTTP(t, ackStored)
	s.pump().post(pumpTopic, "m").isRefused(http.StatusServiceUnavailable, mayRetry, "ingest has stored nothing")
}

func TestLongHTTPIsSlowedByARateAndLosesNothing(t *testing.T) {
	const rate, messages = 5, 15
	s := startHTTP(t, func(o *broker.Options) { o.Limits.Rate.Client.Messages = rate })
	began := time.Now()
	for range messages {
		s.pump().post(pumpTopic, "m").isRouted()
	}
	if took, least := time.Since(began), (messages-rate)*time.Second/rate; took < least {
		t.Errorf("%d messages took %s, and the rate allows them in %s", messages, took, least)
	}
}

func TestLongHTTPAsksForARetryWhileAJWKSIsAway(t *testing.T) {
	keys := httptest.NewTLSServer(http.NotFoundHandler())
	t.Cleanup(keys.Close)
	s := startHTTP(t, func(o *broker.Options) {
		o.Auth = issuing(config.TokenIssuer{Algorithms: []string{"ES256"}, JWKS: keys.URL, CA: tempFile(t, asPEM("CERTIFICATE", keys.Certificate().Raw))})
		changeHTTPListener(o, func(l *config.Listener) { l.Auth = []config.AuthMethod{config.AuthJWT} })
	})
	token := newTokenSigner(t, "k").token(nil).password
	s.stranger().post(pumpTopic, "m", "Authorization: Bearer "+token).isRefused(http.StatusServiceUnavailable, mayRetry, "cannot be checked")
}
