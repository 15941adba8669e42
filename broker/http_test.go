package broker_test

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/holdfast-mqtt/holdfast/broker"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
	"github.com/holdfast-mqtt/holdfast/internal/model/presence"
	"github.com/holdfast-mqtt/holdfast/internal/model/traffic"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

func (s httpSite) ingest(route, filter string) *rawClient {
	return dial(s.t, s.Addr(), s.authority.Ingest(s.t)).connect(connectPacket("ingest-"+route)).subscribe("$share/"+route+"/"+filter, 1)
}

func (c *rawClient) acknowledge(record *packets.Publish) {
	c.send(&packets.Puback{PacketID: record.PacketID, Properties: &packets.Properties{}})
}

func TestHTTPCarriesAWholeMessage(t *testing.T) {
	s := startHTTP(t, nil)
	reader := s.application("reader").subscribe("7/#", 2)
	payload := "\x1f\x8b\x00\xff\r\n"

	s.pump().post(pumpTopic+"/a%20b//%3F?z=1&i=42&Long=%C3%A4+%26&z=0&_c=forged", payload, "Content-Type: application/cbor", "Content-Encoding: gzip",
		"Holdfast-Expiry: 600", "holdfast-response-topic: 7/pump/commands/answer", "Holdfast-Correlation-Data: abc").isRouted()

	got := expect[*packets.Publish](reader)
	p := got.Properties
	if got.Topic != pumpTopic+"/a b//?" || string(got.Payload) != payload || got.QoS != 2 || p.ContentType != "application/cbor" ||
		*p.MessageExpiry > 600 || p.ResponseTopic != "7/pump/commands/answer" || string(p.CorrelationData) != "abc" {
		t.Errorf("got %v", got)
	}
	own := []packets.User{{Key: "z", Value: "1"}, {Key: "i", Value: "42"}, {Key: "Long", Value: "ä &"}, {Key: "z", Value: "0"}, {Key: "e", Value: "gzip"}, {Key: "t", Value: "7"}}
	if !slices.Equal(p.User[:len(own)], own) || !slices.Contains(p.User, packets.User{Key: mqtt.PropertyClient, Value: "pump"}) {
		t.Errorf("got %v", p.User)
	}
}

func TestHTTPTakesChunksAndAsksForTheBody(t *testing.T) {
	s := startHTTP(t, nil)
	reader := s.application("reader").subscribe("7/#", 0)
	c := s.pump().write("POST /v1/publish/"+pumpTopic, []string{"Transfer-Encoding: chunked", "Expect: 100-continue"}, "")
	if a := c.answer(); a.status != http.StatusContinue {
		t.Fatalf("got %+v", a)
	}
	c.send(strings.NewReader("2\r\nab\r\n1\r\nc\r\n0\r\n\r\n"))
	c.answer().isRouted()
	c.post(pumpTopic, "").isRouted()
	for _, want := range []string{"abc", ""} {
		if got := expect[*packets.Publish](reader); string(got.Payload) != want {
			t.Errorf("got %v, want %q", got, want)
		}
	}
}

func TestHTTPSaysWhenNoRouteStoresAMessage(t *testing.T) {
	s := startHTTP(t, func(o *broker.Options) {
		o.Routes["telemetry"] = config.Route{Filter: "+/+/telemetry/kept", Policy: config.PolicyStrict}
	})
	c := s.service()
	c.post(pumpTopic+"/kept", "m").isRouted()
	c.post(pumpTopic+"/other", "m").isNotRouted()

	c.post("7/news", "m").isRefused(http.StatusUnprocessableEntity, noRetry, "dropped")
	s.service().post("7/news", "m").isRefused(http.StatusUnprocessableEntity, noRetry, "dropped")
	s.awaitDrop(ledger.NoSubscribers, "service", "7/news", 2)

	c.post("7/news", "kept", "Holdfast-Retain: true").isNotRouted()
	reader := s.application("reader").subscribe("7/news", 0)
	c.post("7/news", "live").isNotRouted()
	for _, want := range []string{"kept", "live"} {
		if got := expect[*packets.Publish](reader); string(got.Payload) != want {
			t.Errorf("got %v, want %q", got, want)
		}
	}
}

func TestHTTPUsesTheRolesMount(t *testing.T) {
	s := startHTTP(t, nil)
	c := s.pump()
	c.post(pumpTopic, "m").isRouted()
	reader := s.application("reader").subscribe(pumpTopic+"/stock/#", 0)
	must(t, s.Reload(func(o *broker.Options) {
		role := o.Roles["device"]
		role.Mount.Publish = "{tenant}/{name}/telemetry/stock/"
		o.Roles["device"] = role
	}))
	c.post("tele/STATE", "m").isRouted()
	if got := expect[*packets.Publish](reader); got.Topic != pumpTopic+"/stock/tele/STATE" {
		t.Errorf("got %v", got)
	}
}

func ackStored(o *broker.Options) {
	channel := o.Channels["telemetry"]
	channel.Ack = config.AckStored
	o.Channels["telemetry"] = channel
}

func TestHTTPWaitsForIngestUnderAckStored(t *testing.T) {
	s := startHTTP(t, ackStored)
	ingest := s.ingest("telemetry", "+/+/telemetry/#")
	c := s.pump().begin(pumpTopic, "first")
	ingest.acknowledge(expect[*packets.Publish](ingest))
	c.answer().isRouted()

	// Ingest has this one and does not store it, so the answer is still open when the broker stops.
	c.begin(pumpTopic, "second")
	expect[*packets.Publish](ingest)
	must(t, ingest.conn.Close())
	s.Stop()
	if a := c.answer().isRefused(http.StatusServiceUnavailable, mayRetry, "stopping"); a.Reason != "" {
		t.Errorf("a message that is in the journal counts as dropped: %+v", a)
	}
}

func TestHTTPLeavesTheSameNamesSessionAndPresenceAlone(t *testing.T) {
	s := startHTTP(t, nil)
	// Turning commands on looks for devices among the connections that are open.
	s.open(s.authority.Device(t, "7", "valve")).post("7/valve/telemetry", "m").isRouted()
	must(t, s.Reload(turnCommandsOn))
	ingest := s.ingest(config.PresenceRoute, mqtt.PresenceTopic)
	sightings := func() []presence.Sighting {
		record := expect[*packets.Publish](ingest)
		ingest.acknowledge(record)
		var report presence.Report
		must(t, json.Unmarshal(record.Payload, &report))
		return report.Sightings
	}
	device := dial(t, s.Addr(), s.authority.Device(t, "7", "pump")).connect(connectPacket(mqtt.HTTPClientID))
	before := sightings()[0]

	c := s.pump()
	c.post(pumpTopic, "m").isRouted()
	must(t, c.conn.Close())
	s.awaitConnections(3)

	_, err := s.Admin().ReportAll(t.Context())
	must(t, err)
	after := sightings()
	before.At = after[0].At
	if len(after) != 1 || after[0] != before {
		t.Errorf("it was %+v, and is %+v", before, after)
	}
	if reason := device.publish(pumpTopic, "m"); reason != 0 {
		t.Errorf("the MQTT client got 0x%02X", reason)
	}
	must(t, ingest.conn.Close())
}

func TestHTTPIsNoChangeOfClientID(t *testing.T) {
	s := startHTTP(t, nil)
	visit := func() {
		request := connectPacket("pump")
		request.Properties.SessionExpiryInterval = nil
		dial(t, s.Addr(), s.authority.Device(t, "7", "pump")).connect(request).leave()
	}
	for range 2 {
		c := s.pump()
		c.post(pumpTopic, "m").isRouted()
		must(t, c.conn.Close())
		s.awaitConnections(0)
		visit()
	}
	report, err := s.Admin().Traffic(t.Context(), traffic.Query{})
	must(t, err)
	found, err := json.Marshal(report.Nonconformers)
	must(t, err)
	if text := string(found); strings.Contains(text, "changing_client_id") || !strings.Contains(text, "session_expiry_0") {
		t.Errorf("got %s", text)
	}
}

func TestHTTPRefusals(t *testing.T) {
	t.Parallel()
	large := strings.Repeat("x", 64<<10)
	raw := func(body string, headers ...string) func(httpSite) httpAnswer {
		return func(s httpSite) httpAnswer {
			return s.pump().write("POST /v1/publish/"+pumpTopic, headers, body).answer()
		}
	}
	post := func(topic, payload string, headers ...string) func(httpSite) httpAnswer {
		return func(s httpSite) httpAnswer { return s.pump().post(topic, payload, headers...) }
	}
	second := func(topic string, headers ...string) func(httpSite) httpAnswer {
		return func(s httpSite) httpAnswer {
			s.pump().post(pumpTopic+"/first", large[:2000], headers...).isRouted()
			return s.pump().post(topic, large[:2000], headers...)
		}
	}
	for name, test := range map[string]struct {
		adjust   func(*broker.Options)
		provoke  func(httpSite) httpAnswer
		status   int
		canRetry bool
		cause    string
		reason   ledger.Reason
		topic    string
	}{
		"another's topic":   {nil, post("7/valve/telemetry", "m"), 403, noRetry, "may not publish", ledger.NotAuthorized, "7/valve/telemetry"},
		"another tenant":    {nil, post(pumpTopic+"?t=8", "m"), 403, noRetry, "the property t", ledger.NotAuthorized, pumpTopic},
		"a seek":            {nil, post("$holdfast/seek/telemetry", "floor"), 403, noRetry, "MQTT session", ledger.NotAuthorized, "$holdfast/seek/telemetry"},
		"a wildcard":        {nil, post(pumpTopic+"/%23", "m"), 400, noRetry, "wildcards", ledger.InvalidTopic, pumpTopic + "/#"},
		"no topic":          {nil, post("", "m"), 400, noRetry, "topic", ledger.InvalidTopic, ""},
		"NUL in a property": {nil, post(pumpTopic+"?i=%00", "m"), 400, noRetry, "no user property", ledger.DeliveryFailed, pumpTopic},
		"a broken escape":   {nil, post(pumpTopic+"?i=%z", "m"), 400, noRetry, "no user property", ledger.DeliveryFailed, pumpTopic},
		"a misspelt header": {nil, post(pumpTopic, "m", "Holdfast-Retained: true"), 400, noRetry, "Holdfast-Retained is not known", ledger.DeliveryFailed, pumpTopic},
		"a bad expiry":      {nil, post(pumpTopic, "m", "Holdfast-Expiry: 1h"), 400, noRetry, "seconds", ledger.DeliveryFailed, pumpTopic},
		"another encoding":  {nil, post(pumpTopic, "m", "Content-Encoding: br"), 415, noRetry, "use gzip", ledger.DeliveryFailed, pumpTopic},
		"broken chunks":     {nil, raw("1\r\nm\r\nzz\r\n", "Transfer-Encoding: chunked"), 400, noRetry, "broke off", ledger.DeliveryFailed, pumpTopic},
		"a large body":      {nil, post(pumpTopic, large), 413, noRetry, "limits.max_packet_size", ledger.PacketTooLarge, pumpTopic},
		"a huge length":     {nil, raw("", "Content-Length: 99999999999"), 413, noRetry, "limits.max_packet_size", ledger.PacketTooLarge, pumpTopic},
		"endless chunks":    {nil, raw("fffffff\r\n"+large, "Transfer-Encoding: chunked"), 413, noRetry, "limits.max_packet_size", ledger.PacketTooLarge, pumpTopic},
		"a rate": {func(o *broker.Options) { o.Limits.Rate.Client.Bytes, o.Limits.Rate.Patience = 10, 0 },
			second(pumpTopic), 429, mayRetry, "limits.rate.client", ledger.RateLimits, pumpTopic},
		"the journal's quota": {func(o *broker.Options) { o.Limits.Tenant.Journal = 3000 },
			second(pumpTopic), 429, mayRetry, "quota.journal", ledger.QuotaExceeded, pumpTopic},
		"the connections' quota": {func(o *broker.Options) { o.Limits.Tenant.Connections = 1 },
			second(pumpTopic), 429, mayRetry, "quota.connections", ledger.QuotaExceeded, pumpTopic},
		"too many retained": {func(o *broker.Options) { o.Limits.Retained = 1 },
			second(pumpTopic, "Holdfast-Retain: true"), 409, noRetry, "limits.retained", ledger.QuotaExceeded, pumpTopic},
		"a full disk": {func(o *broker.Options) { o.Limits.Disk.KeepFree = 1 << 60 },
			post(pumpTopic, "m"), 503, mayRetry, "keep_free", ledger.QuotaExceeded, pumpTopic},
		"another broker's tenant": {func(o *broker.Options) { o.Serves = []string{"8"} },
			post(pumpTopic, "m"), 403, noRetry, "does not serve", ledger.NotAuthorized, pumpTopic},
	} {
		t.Run(name, func(t *testing.T) {
			s := startHTTP(t, test.adjust)
			if a := test.provoke(s).isRefused(test.status, test.canRetry, test.cause); a.Reason != test.reason {
				t.Errorf("got %+v, want %s", a, test.reason)
			}
			s.awaitDrop(test.reason, "pump", test.topic, 1)
		})
	}
}

func TestHTTPHasTheSizeLimitOfAPacket(t *testing.T) {
	s := startHTTP(t, nil)
	// The fixed header takes 4 bytes, and the topic's length, the packet ID and the properties' length 5.
	largest := strings.Repeat("x", 64<<10-9-len(pumpTopic))
	if reason := s.application("a").publish(pumpTopic, largest); reason != 0 {
		t.Fatalf("by MQTT: 0x%02X", reason)
	}
	c := s.pump()
	c.post(pumpTopic, largest).isRouted()
	c.post(pumpTopic, largest+"x").isRefused(http.StatusRequestEntityTooLarge, noRetry, "65536")
}

func TestHTTPChargesABodyForAsLongAsItHoldsIt(t *testing.T) {
	const size = 500_000
	s := startHTTP(t, func(o *broker.Options) { o.Limits.MaxPacketSize = 1 << 20 })
	held := func() int64 { return s.Status().Memory.HeldBytes }
	c := s.pump().write("POST /v1/publish/"+pumpTopic, []string{"Content-Length: 500001"}, strings.Repeat("x", size))
	testenv.Eventually(t, "the charge", func() bool { return held() > size })
	c.send(strings.NewReader("x"))
	c.answer().isRouted()
	testenv.Eventually(t, "the refund", func() bool { return held() < size })
	must(t, c.conn.Close())
	testenv.Eventually(t, "the session's end", func() bool { return held() == 0 })
}

func TestHTTPIsSentAwayByADrain(t *testing.T) {
	s := startHTTP(t, nil)
	drain := func(undo bool) {
		_, err := s.Admin().SetDrain(t.Context(), model.DrainRequest{Undo: undo})
		must(t, err)
	}
	unfinished := s.pump().write("POST /v1/publish/"+pumpTopic, []string{"Content-Length: 2"}, "m")
	s.awaitConnections(1)
	drain(false)
	for _, a := range []httpAnswer{unfinished.answer(), s.pump().post(pumpTopic, "m")} {
		a.isRefused(http.StatusServiceUnavailable, mayRetry, "drained")
		if !a.closes {
			t.Errorf("the connection stays: %+v", a)
		}
	}
	testenv.Eventually(t, "both drops", func() bool { return len(s.drops()) == 1 && s.drops()[0].Drops == 2 })
	s.awaitDrop(ledger.DeliveryFailed, "pump", pumpTopic, 2)
	drain(true)
	s.pump().post(pumpTopic, "m").isRouted()
	s.wantReceived(1)
}

func TestHTTPAnswersNothingButAPublish(t *testing.T) {
	s := startHTTP(t, nil)
	s.pump().write("POST /"+pumpTopic, nil, "").answer().isRefused(http.StatusNotFound, noRetry, "POST /v1/publish/TOPIC")
	s.pump().write("OPTIONS *", nil, "").answer().isRefused(http.StatusNotFound, noRetry, "no such path")
	a := s.pump().write("GET /v1/publish/"+pumpTopic, nil, "").answer().isRefused(http.StatusMethodNotAllowed, noRetry, "only POST")
	if a.header.Get("Allow") != http.MethodPost {
		t.Errorf("got %+v", a)
	}
	if a := s.pump().post(pumpTopic, "m", "Filler: "+strings.Repeat("x", 21<<10)); a.status != http.StatusRequestHeaderFieldsTooLarge {
		t.Errorf("got %+v", a)
	}
	s.wantReceived(0)
}

func TestNoWebPagePublishesByHTTP(t *testing.T) {
	s := startHTTP(t, nil)
	for _, header := range []string{"Origin: https://other.example", "Origin: null", "Origin: https://localhost", "Sec-Fetch-Site: cross-site"} {
		s.pump().post(pumpTopic, "m", header, "Content-Type: text/plain").isRefused(http.StatusForbidden, noRetry, "web page")
	}
	s.wantReceived(0)
	// Node.js sends this with each fetch.
	s.pump().post(pumpTopic, "m", "Sec-Fetch-Mode: cors").isRouted()
}
