package hub_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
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
