//go:build long && unix

package link

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/brokertest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

// promise is how soon after a cut the retained values agree.
const promise = 5 * time.Second

func TestLongValuesAndDeletionsAgreeSoonAfterACut(t *testing.T) {
	const topics = 300
	f, between := newFixture(t, "channels: {state: {type: latest, filter: +/+/state/#}}"), &network{}
	a, b := f.startAcross(between)
	var writers, readers []*client
	for _, name := range []string{"a", "b"} {
		writers = append(writers, f.connect(f.BrokerAddress(name), application("writer-"+name)))
		readers = append(readers, f.connect(f.BrokerAddress(name), application("reader-"+name)).subscribe("1/#"))
	}
	want := map[string]string{}
	set := func(broker, number int, payload string) {
		topic := fmt.Sprintf("1/d%d/%s/x", number, []string{"config", "state"}[number%2])
		writers[broker].retain(topic, payload)
		want[topic] = payload
		if payload == "" {
			delete(want, topic)
		}
	}
	agree := func() bool { return maps.Equal(readers[0].values(), want) && maps.Equal(readers[1].values(), want) }
	for i := range topics {
		set(0, i, "v1")
	}
	testenv.Eventually(t, "the first values", agree)

	between.isCut.Store(true)
	for i := range topics {
		first := i / 3 % 2
		set(first, i, []string{"v2", "", "v2"}[i%3])
		set(1-first, i, []string{"v3", "v3", ""}[i%3])
	}
	f.awaitLinks(false, a, b)
	if agree() {
		t.Fatal("the cut has let values through")
	}
	between.isCut.Store(false)
	ended := time.Now()
	testenv.Eventually(t, "the subscribers to end on the later values", agree)
	if took := time.Since(ended); took > promise {
		t.Errorf("that took %s", took)
	}
	if drops := string(f.Run("drops", "--json", "--limit", "0")); !strings.Contains(drops, `"broker-a"`) || !strings.Contains(drops, `"broker-b"`) {
		t.Errorf("the ledger lacks what each broker has missed: %.500s", drops)
	}

	a.Kill()
	b.Kill()
	b.Start()
	testenv.Eventually(t, "b to answer", func() bool { _, err := b.Admin.Status(t.Context()); return err == nil })
	late := f.connect(f.BrokerAddress("b"), application("late")).subscribe("1/#")
	late.await(len(want))
	if !maps.Equal(late.values(), want) {
		t.Errorf("after a kill, b alone has %v", late.values())
	}
}

func TestLongThreeBrokersOfWhichOneFreezes(t *testing.T) {
	f := newFixture(t, fmt.Sprintf("brokers: {c: {admin: '%s', listeners: {mqtts: {address: '%s'}}}}", brokertest.FreeAddress(t), brokertest.FreeAddress(t)))
	authority, err := pki.OpenAuthority(f.Dir.PKI())
	must(t, err)
	_, err = authority.Issue(pki.Broker("c"), config.DefaultHosts()...)
	must(t, err)
	names := []string{"a", "b", "c"}
	brokers := f.Start(site.Broker, names...)
	f.AwaitReady()
	f.awaitLinks(true, brokers...)
	var clients []*client
	for _, name := range names {
		clients = append(clients, f.connect(f.BrokerAddress(name), application("on-"+name)).subscribe("1/all/#"))
	}
	worker := f.connect(f.BrokerAddress("b"), application("worker-b")).subscribe("$share/g/1/all/#")
	other := f.connect(f.BrokerAddress("c"), application("worker-c")).subscribe("$share/g/1/all/#")
	for i, c := range clients {
		c.publish("1/all/x", names[i])
	}
	wantPayloads := func(c *client, want ...string) {
		t.Helper()
		var got []string
		for _, m := range c.await(len(want)) {
			got = append(got, string(m.Payload))
		}
		slices.Sort(got)
		if !slices.Equal(got, want) {
			t.Errorf("%s has heard %v, want %v", c.ClientID(), got, want)
		}
	}
	for _, c := range clients {
		wantPayloads(c, "a", "b", "c")
	}
	wantPayloads(worker, "a", "b")
	wantPayloads(other, "c")

	brokers[2].Signal(syscall.SIGSTOP)
	defer brokers[2].Signal(syscall.SIGCONT)
	clients[0].publish("1/all/x", "d")
	wantPayloads(clients[1], "a", "b", "c", "d")
	testenv.Eventually(t, "a to give c up", func() bool { return brokers[0].Status().Link[1].Missed == 1 })
	clients[0].retain("1/all/value", "e")
	brokers[2].Signal(syscall.SIGCONT)
	testenv.Eventually(t, "c to get the value", func() bool { return clients[2].values()["1/all/value"] == "e" })
}
