//go:build long && unix

package commands

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/test/history"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

// Dispatch's lease lasts 6 s, and it takes a broker for lost after 8 s.
const pastLease, pastLost = 7500 * time.Millisecond, 11 * time.Second

// installation has two of each process that a command passes through.
type installation struct {
	*fixture
	// dispatchers are heartbeat and a dispatch by itself.
	brokers, dispatchers []cabled
	// workers are two ingests and dedupe.
	workers []*site.Node
	random  *rand.Rand
}

func startInstallation(t *testing.T, s *site.Site) *installation {
	t.Logf("seed %d", *seed)
	f := newFixture(t, s)
	in := &installation{
		fixture: f, random: f.newRandom(),
		brokers:     []cabled{f.startCabled(site.Broker, "a", "b"), f.startCabled(site.Broker, "b", "a")},
		dispatchers: []cabled{f.startCabled(site.Heartbeat, "1", "a", "b"), f.startCabled(site.Dispatch, "2", "a", "b")},
		workers:     slices.Concat(f.Start(site.Ingest, "1", "2"), f.Start(site.Dedupe, "1")),
	}
	f.AwaitReady()
	// The seed says which of two has the longer faults.
	for _, pair := range [][]cabled{in.brokers, in.dispatchers} {
		if in.random.IntN(2) == 0 {
			slices.Reverse(pair)
		}
	}
	return in
}

// briefly is shorter than any time limit that would make another process take over.
func (in *installation) briefly() time.Duration {
	return between(in.random, 200*time.Millisecond, 2*time.Second)
}

func (in *installation) cutLink(length time.Duration) fault {
	first, second := in.brokers[0], in.brokers[1]
	return cut("the link", length, first.cables[second.Name], second.cables[first.Name])
}

// run sends the commands in step with the faults, so that the last fault meets as many as the first.
func (in *installation) run(commands, devices int, faults ...[]fault) *history.CommandRun {
	ids, stopDevices := in.startDevices(devices)
	heard := in.startWatcher()
	senders := in.startSenders(commands, ids)
	var lanes []*lane
	for _, ofLane := range faults {
		lanes = append(lanes, newLane(in.random, ofLane...))
	}
	in.inflict(lanes, senders.release)
	senders.finish()
	in.AwaitReady()
	in.awaitFinished()
	stopDevices()

	run := in.wantPromiseKept()
	if len(run.Commands) != commands {
		in.t.Errorf("%d commands were sent, want %d", len(run.Commands), commands)
	}
	in.t.Logf("the watcher heard %d", heard.Load())
	if heard.Load() == 0 {
		in.t.Error("the watcher heard no command")
	}
	for _, n := range slices.Concat(in.brokers, in.dispatchers) {
		for broker, c := range n.cables {
			if c.carried.Load() == 0 {
				in.t.Errorf("%s did not reach broker %s through its cable, so cutting that tested nothing", n.Node, broker)
			}
		}
	}
	return run
}

func TestLongCommandsKeepTheirPromiseUnderFaults(t *testing.T) {
	t.Parallel()
	in := startInstallation(t, site.New(t, allOn))
	first, second := in.brokers[0], in.brokers[1]
	ofBrokers := []fault{
		kill(first.String(), first, in.briefly()), freeze(first.String(), first, pastLost),
		kill(second.String(), second, 5*time.Second), freeze(second.String(), second, in.briefly()),
		cut("both dispatchers from "+second.String(), pastLost, in.dispatchers[0].cables[second.Name], in.dispatchers[1].cables[second.Name]),
		cut(in.dispatchers[0].String()+" from "+first.String(), 5*time.Second, in.dispatchers[0].cables[first.Name]),
	}
	ofDispatch := []fault{kill("mongod", in.Mongod, in.briefly()), freeze("mongod", in.Mongod, pastLease)}
	for _, n := range in.dispatchers {
		ofDispatch = append(ofDispatch, kill(n.String(), n, in.briefly()), freeze(n.String(), n, pastLease))
	}
	ofOthers := []fault{in.cutLink(pastLost), in.cutLink(in.briefly())}
	for _, n := range in.workers {
		ofOthers = append(ofOthers, kill(n.String(), n, in.briefly()), freeze(n.String(), n, 2*in.briefly()))
	}

	run := in.run(10_000, 200, ofBrokers, ofDispatch, ofOthers)

	// Whether a command is late depends on the moment of a kill. The others come about in every run.
	for _, state := range []store.CommandState{store.CommandRejected, store.CommandExpired, store.CommandCancelled, store.CommandReplaced, store.CommandUnknown} {
		if run.States()[state] == 0 {
			t.Errorf("no command is %s, so that state was not tested", state)
		}
	}
	if run.Repeats() == 0 || !slices.ContainsFunc(run.Commands, func(c history.Command) bool { return c.Resent }) {
		t.Error("no command was repeated, or none was resent, so the faults met none in flight")
	}
}

func TestLongCommandsKeepTheirPromiseOnSQLite(t *testing.T) {
	t.Parallel()
	// With no database named, init chooses SQLite.
	in := startInstallation(t, site.NewWithoutDatabase(t, allOn))
	broker, dispatcher, ingest := in.brokers[0], in.dispatchers[0], in.workers[0]
	in.run(1000, 32,
		[]fault{kill(broker.String(), broker, in.briefly()), freeze(broker.String(), broker, in.briefly())},
		[]fault{kill(dispatcher.String(), dispatcher, in.briefly()), kill(ingest.String(), ingest, in.briefly())},
		[]fault{in.cutLink(in.briefly()), freeze(in.dispatchers[1].String(), in.dispatchers[1], in.briefly())},
	)
}
