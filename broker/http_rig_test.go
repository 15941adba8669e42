package broker_test

import (
	"bufio"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/broker"
	"github.com/holdfast-mqtt/holdfast/internal/access"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/brokertest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

const pumpTopic = "7/pump/telemetry"

// httpSite is a broker with the listener "http", which takes certificates and passwords.
type httpSite struct {
	loginSite
	address string
}

func startHTTP(t *testing.T, adjust func(*broker.Options)) httpSite {
	address := brokertest.FreeAddress(t)
	s := start(t, func(o *broker.Options) {
		o.Listeners["http"] = config.Listener{
			Address: address, Protocol: config.ProtocolHTTP, TLS: config.TLSServer, Auth: []config.AuthMethod{config.AuthX509, config.AuthBasic},
		}
		if adjust != nil {
			adjust(o)
		}
	})
	return httpSite{loginSite{site: s, registry: access.New(), roots: s.authority.Ingest(t).RootCAs}, address}
}

func changeHTTPListener(o *broker.Options, change func(*config.Listener)) {
	listener := o.Listeners["http"]
	change(&listener)
	o.Listeners["http"] = listener
}

// httpClient is one connection, on which a test writes requests as it likes.
type httpClient struct{ *rawClient }

func (s httpSite) open(secure *tls.Config) httpClient {
	return httpClient{dial(s.t, s.address, secure)}
}

func (s httpSite) pump() httpClient { return s.open(s.authority.Device(s.t, "7", "pump")) }

func (s httpSite) service() httpClient {
	return s.open(s.authority.Client(s.t, "7", "service", "application"))
}

func (s httpSite) stranger() httpClient { return s.open(&tls.Config{RootCAs: s.roots}) }

func basic(user, password string) string {
	return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

func (c httpClient) write(line string, headers []string, body string) httpClient {
	c.t.Helper()
	head := slices.Concat([]string{line + " HTTP/1.1", "Host: localhost"}, headers)
	c.send(strings.NewReader(strings.Join(head, "\r\n") + "\r\n\r\n" + body))
	return c
}

// begin sends a publish, and does not wait for its answer. The topic may have a query.
func (c httpClient) begin(topic, payload string, headers ...string) httpClient {
	c.t.Helper()
	return c.write("POST /v1/publish/"+topic, append(headers, fmt.Sprint("Content-Length: ", len(payload))), payload)
}

func (c httpClient) post(topic, payload string, headers ...string) httpAnswer {
	c.t.Helper()
	return c.begin(topic, payload, headers...).answer()
}

type httpAnswer struct {
	t      *testing.T
	status int
	header http.Header
	closes bool

	Routed *bool
	Error  string
	Reason ledger.Reason
}

func readAnswer(t *testing.T, in *bufio.Reader) httpAnswer {
	t.Helper()
	response, err := http.ReadResponse(in, nil)
	must(t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	a := httpAnswer{t: t, status: response.StatusCode, header: response.Header, closes: response.Close}
	if response.Header.Get("Content-Type") == "application/json" {
		must(t, json.Unmarshal(body, &a))
	}
	return a
}

func (c httpClient) answer() httpAnswer {
	c.t.Helper()
	return readAnswer(c.t, c.in)
}

func (a httpAnswer) isRouted() {
	a.t.Helper()
	if a.status != http.StatusOK || a.Routed == nil || !*a.Routed || a.closes {
		a.t.Fatalf("want 200 and routed, got %+v", a)
	}
}

func (a httpAnswer) isNotRouted() {
	a.t.Helper()
	if a.status != http.StatusAccepted || a.Routed == nil || *a.Routed {
		a.t.Fatalf("want 202 and not routed, got %+v", a)
	}
}

const (
	mayRetry = true
	noRetry  = false
)

func (a httpAnswer) isRefused(status int, canRetry bool, cause string) httpAnswer {
	a.t.Helper()
	if a.status != status || (a.header.Get("Retry-After") != "") != canRetry || !strings.Contains(a.Error, cause) || a.Routed != nil {
		a.t.Fatalf("want %d for %q, with a retry: %v; got %+v", status, cause, canRetry, a)
	}
	return a
}

// awaitDrop wants the ledger to have just this entry.
func (s httpSite) awaitDrop(reason ledger.Reason, name, topic string, count uint64) {
	s.t.Helper()
	testenv.Eventually(s.t, "the drop", func() bool { return len(s.drops()) > 0 })
	want := ledger.Key{Tenant: "7", Name: name, ClientID: "$http", Reason: reason, Topic: topic, Direction: ledger.Reception}
	if got := s.drops(); len(got) != 1 || got[0].Key != want || got[0].Drops != count {
		s.t.Fatalf("want %d of %+v, got %+v", count, want, got)
	}
}

func (s httpSite) wantReceived(count uint64) {
	s.t.Helper()
	if got := s.Status().Received; got != count {
		s.t.Fatalf("the broker has taken %d messages, want %d", got, count)
	}
}

func (s httpSite) awaitConnections(count int) {
	s.t.Helper()
	testenv.Eventually(s.t, fmt.Sprint(count, " connections"), func() bool { return s.Status().Connections == count })
}
