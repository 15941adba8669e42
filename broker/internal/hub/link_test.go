package hub_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/broker/internal/linkframe"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

func (s *script) retainedValues() map[string]string {
	values := map[string]string{}
	must(s.t, s.journal.Retained("", "", func(r *journal.Record) bool {
		values[r.Topic] = string(r.Payload)
		return true
	}))
	return values
}

// TestValuesMergeInAnyOrder sets and deletes values on three brokers, while frames wait, links are cut and brokers crash.
func TestValuesMergeInAnyOrder(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { mergeAtRandom(t, rand.New(rand.NewPCG(seed, 0)), seed%2 == 0) })
	}
}

func mergeAtRandom(t *testing.T, random *rand.Rand, clocksAgree bool) {
	m := newMesh(t, "a", "b", "c")
	m.start()
	seen := map[string]map[string]string{}
	join := func(name string) {
		seen[name] = map[string]string{}
		m.brokers[name].run("app connect session=0; " + name + " connect session=0; " + name + " subscribe 7/# qos=0")
	}
	for _, name := range m.names {
		if !clocksAgree {
			m.brokers[name].now = m.brokers[name].now.Add(time.Duration(random.IntN(3)) * 20 * time.Millisecond)
		}
		join(name)
	}
	last := map[string]string{}
	for step := range 200 {
		if clocksAgree || random.IntN(4) == 0 { // the others have equal stamps too
			m.advance(time.Millisecond)
		}
		name, other := m.names[random.IntN(3)], m.names[random.IntN(3)]
		topic := fmt.Sprint("7/", random.IntN(12))
		switch roll := random.IntN(100); {
		case roll < 35:
			last[topic] = fmt.Sprint("v", step)
			m.brokers[name].run("app publish " + topic + " " + last[topic] + " retain")
		case roll < 50:
			delete(last, topic)
			m.brokers[name].run("app publish " + topic + " - retain")
		case roll < 57:
			m.cut(name, other)
		case roll < 63:
			m.connectAll()
		case roll < 65:
			m.isolate(name)
			m.brokers[name].run("crash")
			join(name)
		case m.pipes[name+other] != nil:
			m.pipes[name+other].carry(1 + random.IntN(8))
		}
	}
	m.connectAll()
	m.settle()

	want := last
	if !clocksAgree {
		want = m.brokers["a"].retainedValues()
	}
	for name, s := range m.brokers {
		for _, p := range s.peers[name].take() {
			if p.kind == wire.TypePublish {
				seen[name][p.topic] = p.payload
			}
		}
		maps.DeleteFunc(seen[name], func(_, payload string) bool { return payload == "" })
		if got := s.retainedValues(); !maps.Equal(got, want) || !maps.Equal(seen[name], want) {
			t.Errorf("broker %s has %v\nits subscriber has ended on %v\nwant %v", name, got, seen[name], want)
		}
	}
}

func TestAPeersListenersStayUntilItsNewListIsWhole(t *testing.T) {
	m := newMesh(t, "a", "b")
	m.run("b: live connect session=0; live subscribe 7/x qos=0; gone connect session=0; gone subscribe 7/y")
	m.run("a: app connect")
	m.run("cut a b")
	m.run("b: gone vanish")
	m.connect("a", "b")
	m.pipes["ba"].carry(1) // only the Hello
	m.output()
	m.run("a: app publish 7/x one qos=0")
	if got := m.output(); !slices.Equal(got, []string{"b: live PUBLISH 7/x one qos=0"}) {
		t.Errorf("a publish right behind the Hello has caused %q", got)
	}
	if filters := m.brokers["a"].hub.Status().Link[0].Filters; filters != 1 {
		t.Errorf("after the list, a holds %d filters", filters)
	}
}

func TestAValueBeyondTheLastStampStaysOffTheLink(t *testing.T) {
	const lastStamp = 1<<62 - 1<<50
	m := newMesh(t, "a", "b")
	m.run("b: live connect session=0; live subscribe 7/x qos=0")
	r := journal.Record{Message: wire.Message{Topic: "7/x", Payload: []byte("v1")}, Publisher: &journal.Publisher{Tenant: "7"}}
	r.SetStamp(journal.Stamp{Time: lastStamp})
	m.pipes["ba"].waiting.Write(linkframe.Append(nil, &linkframe.Frame{Message: &linkframe.Message{Record: linkframe.Record{Record: r}, IsValue: true}}))
	m.run("a: app connect")
	m.run("a: app publish 7/x v2 qos=0 retain; app publish 7/y v1 qos=0 retain")
	if got := m.output(); !slices.Contains(got, "b: live PUBLISH 7/x v2 qos=0") {
		t.Errorf("the subscriber has not heard it: %q", got)
	}
	m.run("b: restart")
	m.run("mend")
	if got := m.brokers["b"].retainedValues(); !maps.Equal(got, map[string]string{"7/y": "v1"}) {
		t.Errorf("b has %v", got)
	}
}

func TestOnlyTheLinkAddsToTheJournal(t *testing.T) {
	for _, hasLink := range []bool{false, true} {
		m := newMesh(t, "a", "b")
		m.run(fmt.Sprint("config link: ", hasLink))
		m.run("a: app connect will=7/w; app publish 7/x v1 retain; app publish 7/y - retain")
		j := m.brokers["a"].journal
		value, err := j.RetainedAt("7/x")
		must(t, err)
		deletion, err := j.DeletionAt("7/y")
		must(t, err)
		saved, err := j.Load()
		must(t, err)
		will, err := journal.DecodeBlock(nil, saved.Sessions[0].Will)
		must(t, err)
		if written := []bool{value.Before != 0, deletion != nil, will[0].Arrived != 0}; slices.Contains(written, !hasLink) {
			t.Errorf("link: %t; a stamp, a deletion and a will's date are written: %v", hasLink, written)
		}
	}
}
