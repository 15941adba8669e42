//go:build long && unix

package link

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/paho"

	"github.com/holdfast-mqtt/holdfast/internal/ops/fleet"
	"github.com/holdfast-mqtt/holdfast/internal/ops/status"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

func TestLongMosquittoSubHearsEveryReadingOnceThroughHAProxy(t *testing.T) {
	const devices, readings = 4, 50
	f := newFixture(t, "")
	brokers := f.Start(site.Broker, "a", "b")
	f.AwaitReady()
	f.awaitLinks(true, brokers...)
	balancer := f.startHAProxy()
	subscriber := f.mosquitto("mosquitto_sub", balancer, application("dashboard"), "-q 1 -t 1/+/telemetry/# -F %t,%p")
	subscriber.Until("its filter to reach the other broker", func() bool {
		return brokers[0].Status().Link[0].Filters+brokers[1].Status().Link[0].Filters == 1
	})
	var senders []*client
	for i := range devices {
		senders = append(senders, f.connect(balancer, pki.Identity{Tenant: "1", Name: fmt.Sprint("d", i), Role: "device"}))
	}
	want := map[string][]string{}
	for reading := range readings {
		for i, sender := range senders {
			topic := fmt.Sprintf("1/d%d/telemetry/t", i)
			sender.publish(topic, fmt.Sprint(reading))
			want[topic] = append(want[topic], fmt.Sprint(reading))
		}
	}
	// Any second copy would come before its publisher's last message.
	for i, sender := range senders {
		sender.publish(fmt.Sprintf("1/d%d/telemetry/last", i), "end")
	}
	subscriber.Until("the last messages", func() bool { return strings.Count(subscriber.Output(), ",end\n") >= devices })
	got := map[string][]string{}
	for line := range strings.FieldsSeq(subscriber.Output()) {
		topic, payload, _ := strings.Cut(line, ",")
		got[topic] = append(got[topic], payload)
	}
	for topic := range want {
		if !slices.Equal(got[topic], want[topic]) {
			t.Errorf("on %s it has heard %v", topic, got[topic])
		}
	}
	if forwarded := brokers[0].Metric("holdfast_broker_link_forwarded_total") + brokers[1].Metric("holdfast_broker_link_forwarded_total"); forwarded != devices/2*(readings+1) {
		t.Errorf("%.0f messages have crossed the link, and half of them should", forwarded)
	}
}

func TestLongMosquittoRRGetsItsAnswerFromADeviceOnEitherBroker(t *testing.T) {
	f := newFixture(t, `commands: {filter: +/+/commands/#}
roles: {answering: {publish: ["{tenant}/answers/#"], subscribe: ["{tenant}/{name}/#"]}}`)
	defer f.Up().Stop()
	testenv.Eventually(t, "the link", func() bool {
		return !slices.ContainsFunc(f.Status().Brokers, func(b status.Broker) bool { return len(b.Link) == 0 || !b.Link[0].Up })
	})
	balancer := f.startHAProxy()
	for _, home := range []string{"a", "b"} {
		name := "on-" + home
		device := f.connect(f.BrokerAddress(home), pki.Identity{Tenant: "1", Name: name, Role: "answering"}).subscribe("1/" + name + "/#")
		asked := 0
		// The balancer takes turns, so each kind of request comes in on both brokers.
		for _, kind := range []string{"plain", "plain", "commands", "commands"} {
			asked++
			question := fmt.Sprint("question-", asked)
			asker := f.mosquitto("mosquitto_rr", balancer, application("asker"), fmt.Sprintf("-V 5 -q 1 -t 1/%s/%s/x -e 1/answers/%s -m %s", name, kind, name, question))
			request := device.await(asked)[asked-1]
			device.send(&paho.Publish{Topic: request.Properties.ResponseTopic, Payload: append([]byte("answer to "), request.Payload...)})
			if !asker.Exits(0).Says("answer to " + question) {
				t.Errorf("a request on a %s topic for a device on %s: %s", kind, home, asker.Output())
			}
		}
		if heard := len(device.messages()); heard != asked {
			t.Errorf("the device on %s has got %d requests for %d", home, heard, asked)
		}
	}

	// A command from the store passes only its device's broker.
	watchers := []*client{f.connect(f.BrokerAddress("a"), application("watcher-a")), f.connect(f.BrokerAddress("b"), application("watcher-b"))}
	for _, watcher := range watchers {
		watcher.subscribe("1/#")
	}
	f.Run("send", "on-a", "--tenant", "1", "--wait", "sent")
	for _, watcher := range watchers {
		if heard := watcher.await(1); len(heard) != 1 || string(heard[0].Payload) != "sent" {
			t.Errorf("a watcher has heard %v", heard)
		}
	}
}

func TestLongSessionsWarnsOfAPersistentApplicationOnOneBroker(t *testing.T) {
	f := newFixture(t, "")
	brokers := f.Start(site.Broker, "a", "b")
	f.AwaitReady()
	listen := func(broker, name, args string) {
		f.mosquitto("mosquitto_sub", f.BrokerAddress(broker), application(name), "-E -c -q 1 "+args).Exits(0)
	}
	listen("a", "both", "-i both -t 1/x")
	listen("a", "pair", "-i pair-a -t 1/x")
	listen("b", "pair", "-i pair-b -t 1/x")
	listen("a", "worker-1", "-i worker-1 -t $share/g/1/x")
	listen("b", "worker-2", "-i worker-2 -t $share/g/1/x")
	listen("a", "lonely", "-i lonely -t 1/x")
	listen("b", "both", "-i both -t 1/x")
	listen("b", "last", "-i last -t 1/y")
	warned := func(output []byte) (ids []string) {
		decoder := json.NewDecoder(strings.NewReader(string(output)))
		for decoder.More() {
			var s fleet.Session
			must(t, decoder.Decode(&s))
			if strings.Contains(s.Warning, "processor") {
				ids = append(ids, s.ClientID)
			}
		}
		return ids
	}
	for args, want := range map[string][]string{
		"":            {"lonely", "last"},
		"--limit 2":   {"last"},
		"show lonely": {"lonely"},
		"show pair-a": nil,
		"--broker a":  nil,
	} {
		if got := warned(f.Run(strings.Fields("sessions " + args + " --json")...)); !slices.Equal(got, want) {
			t.Errorf("sessions %s warns of %v, want %v", args, got, want)
		}
	}
	brokers[1].Stop()
	output, _ := f.Shell("holdfast sessions --json").Output() // it fails for the broker that is down
	if got := warned(output); len(output) == 0 || len(got) > 0 {
		t.Errorf("while b's sessions are unknown, it warns of %v", got)
	}
}
