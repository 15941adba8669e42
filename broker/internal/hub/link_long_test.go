//go:build long

package hub_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestLongValuesMergeInAnyOrder(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { mergeAtRandom(t, rand.New(rand.NewPCG(seed, 1)), seed%2 == 0) })
	}
}

func TestLongCatchingUpTakesManyPages(t *testing.T) {
	m := newMesh(t, "a", "b")
	m.start()
	a, b := m.brokers["a"], m.brokers["b"]
	a.run("app connect")
	publishAll := func(format string, count int) {
		var steps []string
		for i := range count {
			steps = append(steps, fmt.Sprintf(format, i))
		}
		a.run(strings.Join(steps, ";"))
	}
	for _, restarts := range []bool{false, true} {
		m.cut("a", "b")
		publishAll("app publish 7/%d "+fmt.Sprint(restarts)+" qos=0 retain pad=1000", 900)
		publishAll("app publish 7/%d - qos=0 retain", map[bool]int{false: 300, true: 600}[restarts])
		if restarts {
			a.run("restart")
		}
		m.connectAll()
		m.settle()
		if got := b.retainedValues(); len(got) == 0 || !maps.Equal(got, a.retainedValues()) || a.hub.Status().Link[0].CatchingUp {
			t.Fatalf("b has %d values and a has %d; restarted: %t", len(got), len(a.retainedValues()), restarts)
		}
	}
}

func TestLongAFrozenPeerIsBoundedAndItsLossesAreCounted(t *testing.T) {
	const published = 400
	m := newMesh(t, "a", "b")
	m.run("b: live connect session=0; live subscribe 7/x qos=0")
	m.run("a: app connect")
	m.run("freeze a b")
	m.output()
	a := m.brokers["a"]
	for range published {
		a.run("app publish 7/x big pad=60000")
	}
	a.run("app publish 7/value v1 retain")
	if acks, waiting := len(a.peers["app"].take()), m.pipes["ab"].Backlog(); acks != published+1 || waiting > 17<<20 {
		t.Fatalf("the publisher has %d acknowledgements, and %d bytes wait for the peer", acks, waiting)
	}
	for m.pipes["ab"].isFrozen = false; m.pipes["ab"].carry(1); {
	}
	m.settle()
	heard, missed := len(m.brokers["b"].peers["live"].take()), len(a.drops)
	if missed == 0 || heard+missed != published || m.brokers["b"].retainedValues()["7/value"] != "v1" {
		t.Errorf("%d were heard and %d are in the ledger; the peer has the values %v", heard, missed, m.brokers["b"].retainedValues())
	}
}

func TestLongSubscriptionsBeyondTheBoundStillHear(t *testing.T) {
	m := newMesh(t, "a", "b")
	m.run("config limits: {subscriptions: 1000}")
	m.run("b: greedy connect session=0 id=" + strings.Repeat("x", 60000) + "; live connect session=0 id=" + strings.Repeat("y", 60000))
	var filters []string
	for i := range 600 {
		filters = append(filters, fmt.Sprint("7/greedy/", i))
	}
	m.run("b: greedy subscribe " + strings.Join(filters, ",") + "; live subscribe 7/x qos=0")
	m.output()
	m.run("a: app connect; app publish 7/x one qos=0")
	status := func() (filters int, wantsAll bool) {
		p := m.brokers["a"].hub.Status().Link[0]
		return p.Filters, p.WantsAll
	}
	if count, wantsAll := status(); count >= 500 || !wantsAll || !slices.Contains(m.output(), "b: live PUBLISH 7/x one qos=0") {
		t.Fatalf("the peer holds %d filters, wants all: %t", count, wantsAll)
	}
	m.run("b: greedy vanish")
	m.run("wait 1s")
	if count, wantsAll := status(); count != 1 || wantsAll {
		t.Errorf("afterwards the peer holds %d filters, wants all: %t", count, wantsAll)
	}
}
