package console

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/url"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"

	"github.com/holdfast-mqtt/holdfast/broker"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/brokertest"
)

// wantPages reads a list to its end, and calls between after each page. Together the pages must have what one long page had before.
func (r *rig) wantPages(path, field string, limit int, between func()) {
	r.t.Helper()
	want := strings.Fields(r.admin.get(path + "&limit=500").is(200).field(field))
	var got []string
	for cursor := ""; cursor != "<nil>" && len(got) <= len(want); between() {
		page := r.admin.get(fmt.Sprint(path, "&limit=", limit, "&cursor=", cursor)).has("problems", "")
		got, cursor = append(got, strings.Fields(page.field(field))...), page.field("next")
	}
	if len(want) <= limit || fmt.Sprint(got) != fmt.Sprint(want) {
		r.t.Errorf("%s: the pages have %v, want %v", path, got, want)
	}
}

func (r *rig) mqttClient(conn net.Conn, clientID string, sessionExpiry uint32) *paho.Client {
	client := paho.NewClient(paho.ClientConfig{Conn: packets.NewThreadSafeConn(conn)})
	must(client.Connect(r.t.Context(), &paho.Connect{ClientID: clientID, Properties: &paho.ConnectProperties{SessionExpiryInterval: &sessionExpiry}}))
	r.t.Cleanup(func() {
		_ = conn.Close() // the broker may have closed it
		<-client.Done()
	})
	return client
}

// subscriber is an application of tenant 1 that subscribes to the filter.
func (r *rig) subscriber(broker, name, clientID, filter string, sessionExpiry uint32) *paho.Client {
	conn := must(tls.Dial("tcp", r.brokers[broker].Addr(), r.authority.Client(r.t, "1", name, "application")))
	client := r.mqttClient(conn, clientID, sessionExpiry)
	must(client.Subscribe(r.t.Context(), &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: filter, QoS: 1}}}))
	return client
}

func TestSessionsPageWhileClientsReconnect(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", nil)
	connect := func(i int) { r.device([]string{"a", "b"}[i%2], "pump", fmt.Sprint("dev-", i)) }
	for i := range 7 {
		connect(i)
	}
	next := 7
	for _, path := range []string{"sessions?", "device/sessions?tenant=1&name=pump"} {
		r.wantPages(path, "items.clientId", 3, func() {
			connect(next % 7)
			connect(6)
			next++
		})
	}
	cursor := r.admin.get("sessions?limit=1").field("next")
	r.admin.get("sessions?search=dev&cursor="+cursor).is(400, "another filter")
	r.brokers["a"].Restart(nil)
	r.admin.get("sessions?cursor="+cursor).is(200, "broker a does not remember the order")
}

func TestSessionsAreSearchedAndWarnedOfBeyondThePage(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", nil)
	r.subscriber("a", "Billing", "fleeting", "1/news", 0)
	r.subscriber("a", "Archive", "one-sided", "1/news", 60)
	r.device("b", "Boiler", "dev-042")
	r.device("a", "pump", "other")
	for filter, want := range map[string]string{
		"search=042": "dev-042", "search=DEV-042+": "dev-042", "search=bOIL": "dev-042", "search=dev": "dev-042", "search=none": "",
		"search=Application": "one-sided fleeting", "type=device": "other dev-042", "warned=true": "one-sided fleeting", "name=pump": "other",
	} {
		r.admin.get("sessions?"+filter).has("items.clientId", want)
	}
	r.admin.get("sessions?limit=1").has("items.clientId", "other").has("matched", "4").has("warned", "2")
	r.admin.get("sessions?client=one-sided").is(200, "misses what is published on broker b")
	r.admin.get("sessions?type=robot").is(400, "device application")
}

func TestAnActionTakesOneOfTwoThatShareAClientID(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", nil)
	const telemetry = "1/+/telemetry/#"
	left := r.subscriber("a", "left", "twin", telemetry, 0)
	r.subscriber("a", "right", "twin", telemetry, 0)
	r.subscriber("b", "far", "cousin", telemetry, 0)
	r.subscriber("a", "near", "cousin", telemetry, 0)
	r.subscriber("a", "left", "g1", "$share/g/1/x/telemetry", 0)
	r.subscriber("a", "left", "g2", "$share/g/1/y/telemetry", 0)
	r.admin.get("channels?search=RIGH").has("matched", "1").is(200, `"clientName":"right"`)
	r.admin.get("channels?search=WIN").has("matched", "2")

	seek := func(whose object) reply {
		whose["channel"], whose["to"] = "telemetry", "floor"
		return r.admin.post("seek", whose)
	}
	seek(object{"client": "twin", "broker": "a"}).is(409, "clientName")
	seek(object{"client": "cousin"}).is(409, "clientName")
	seek(object{"group": "g"}).is(409, "filter")
	seek(object{"client": "twin", "clientName": "right"}).has("items.broker", "a")
	seek(object{"client": "cousin", "clientName": "far"}).has("items.broker", "b")
	seek(object{"group": "g", "filter": "1/y/telemetry"}).has("items.broker", "a")

	r.admin.post("sessions/disconnect", object{"tenant": "1", "clientId": "twin"}).is(409, `choose one with \"name\"`)
	r.admin.post("sessions/disconnect", object{"tenant": "1", "clientId": "twin", "name": "left"}).has("items.name", "left")
	<-left.Done()
	r.admin.get("sessions?client=twin").has("items.name", "right").has("items.connected", "true")
	r.admin.post("sessions/disconnect", object{"tenant": "1", "clientId": "twin", "name": "left"}).is(404, "may have left")
}

func TestAnAnonymousClientAndALongClientIDAreReached(t *testing.T) {
	t.Parallel()
	r, plain := newRig(t, "", nil), brokertest.FreeAddress(t)
	r.brokers["a"].Restart(func(o *broker.Options) {
		o.Listeners["plain"] = config.Listener{Address: plain, TLS: config.TLSNone, Auth: []config.AuthMethod{config.AuthAnonymous}}
	})
	guest := r.mqttClient(must(net.Dial("tcp", plain)), "guest", 0)
	r.device("a", "pump", "guest")
	r.admin.get("sessions?tenant=anonymous").has("items.role", "anonymous")
	r.admin.post("sessions/disconnect", object{"tenant": "", "clientId": "guest"}).has("items.role", "anonymous")
	<-guest.Done()
	r.admin.get("sessions?client=guest").has("items.name", "pump")

	long := strings.Repeat("é", 10_000)
	r.publish(r.device("a", "pump", long), "2/forbidden")
	short := url.QueryEscape(r.admin.get("drops").field("items.clientId"))
	r.admin.get("sessions?client="+short).has("items.clientId", long)
	r.admin.post("sessions/disconnect", object{"tenant": "1", "clientId": long}).has("items.name", "pump")
}

func TestConsumersAndTrafficPage(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", nil)
	for i := range 5 {
		r.subscriber("a", fmt.Sprint("app-", i), fmt.Sprint("reader-", i), "1/+/telemetry/#", 0)
	}
	first := r.admin.get("channels?search=READER&limit=3").is(200, "reader-0", "reader-2")
	r.admin.get("channels?search=READER&cursor="+first.field("next")).has("items.consumers.name", "reader-3 reader-4 <nil>").has("more", "false")
	r.admin.get("channels?limit=1").has("items.consumers.kind", "route route").has("matched", "7").has("more", "true")
	again := r.subscriber("b", "app-3", "elsewhere", "1/news", 0)
	r.wantPages("traffic?", "items.name", 2, func() { r.publish(again, "1/app-3/telemetry") })
	r.admin.get("traffic?limit=1").has("items.name", "app-3").is(200, `"habit":"json"`)
	r.admin.get("traffic?search=APP-4").has("items.name", "app-4")
	r.admin.get("traffic?tenant=2").has("items", "").has("advice", "")
}

func TestAnOffsetIsForOneBrokerAndASeekBackUndoesADiscard(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", nil)
	pump := r.device("a", "pump", "pump")
	for range 3 {
		r.publish(pump, "1/pump/telemetry")
	}
	seek := func(to, broker string) reply {
		return r.admin.post("seek", object{"channel": "telemetry", "route": "telemetry", "to": to, "broker": broker, "discard": true})
	}
	seek("2", "").is(400, "an offset belongs to one broker")
	r.admin.post("seek", object{"channel": "telemetry", "route": "telemetry", "to": "end", "broker": "a"}).is(409, `set \"discard\"`)
	seek("end", "a").has("items.from", "0")
	r.admin.get("drops").has("drops", "3")
	r.brokers["a"].Restart(nil)
	seek("1", "a").is(200)
	r.admin.get("drops").has("drops", "1").is(200, "recovered those from offset 1")
	seek("2020-01-01 12:00:00", "a").has("items.to", "0")
	r.brokers["a"].Restart(nil)
	r.admin.get("drops").has("matched", "0")
}

func TestDropsPageWhileMoreCome(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", nil)
	clients, sent := []*paho.Client{r.device("a", "one", "one"), r.device("b", "one", "one")}, 0
	drop := func(topic int) {
		sent++
		r.publish(clients[sent%2], fmt.Sprint("2/", topic))
	}
	for topic := range 7 {
		drop(topic)
	}
	for path, field := range map[string]string{
		"drops?": "items.topic", "drops?since=1h": "items.topic", "drops/top?by=topic": "items.value", "drops/top?by=topic&sort=last&order=asc": "items.value",
	} {
		r.wantPages(path, field, 4, func() {
			drop(sent % 7)
			drop(sent % 7)
			drop(7 + sent%3)
		})
	}
	cursor := r.admin.get("drops?limit=1").field("next")
	r.brokers["b"].Restart(nil)
	r.admin.get("drops?cursor="+cursor).is(200, "broker b does not remember the order")
}

func TestDropsOfATenantSayNothingOfTheRest(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", nil)
	r.publish(r.device("a", "mine", "mine"), "3/shared")
	paths := []string{"drops?tenant=1", "drops/summary?tenant=1", "drops/top?tenant=1&by=topic", "drops/top?tenant=1&by=client"}
	before := map[string]string{}
	for _, path := range paths {
		before[path] = r.admin.get(path).is(200).body
	}
	r.publish(brokertest.Paho(t, r.brokers["a"].Addr(), r.authority.Device(t, "2", "mine"), "mine"), "3/shared")
	for _, path := range paths {
		if after := r.admin.get(path).body; after != before[path] {
			t.Errorf("%s has changed from %s to %s", path, before[path], after)
		}
	}
	r.brokers["b"].Stop()
	r.admin.get(paths[0]).has("problems", "broker b did not answer, so its drops are missing or out of date")
}

func TestAClientsOwnSeekBackUndoesADiscard(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", nil)
	reader := r.subscriber("a", "billing", "billing", "1/+/telemetry/#", 60)
	r.admin.post("sessions/disconnect", object{"tenant": "1", "clientId": "billing"}).is(200)
	<-reader.Done()
	r.publish(r.device("a", "pump", "pump"), "1/pump/telemetry")
	r.admin.post("seek", object{"channel": "telemetry", "client": "billing", "to": "1"}).has("items.discarded", "1")
	r.admin.get("drops").has("items.clientId", "billing")
	must(r.subscriber("a", "billing", "billing", "1/+/telemetry/#", 60).Publish(t.Context(), &paho.Publish{Topic: "$holdfast/seek/telemetry", QoS: 1, Payload: []byte("floor")}))
	r.admin.get("drops").has("matched", "0")
}
