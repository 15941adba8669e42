//go:build long && unix

package commands

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

// withSession has what a copy of a command could wait in.
var withSession = kind{isV5: true, persistent: true, qos: 1}

func TestLongCommandsWaitOnTheBrokersWhileTheDatabaseIsAway(t *testing.T) {
	t.Parallel()
	f, brokers, workers := startPair(t, allOn)
	pump, office := f.newDevice("pump", withSession), f.newSender("office")
	f.stay(pump, throughB)
	f.Mongod.Kill()

	var sent []string
	random := f.newRandom()
	for n := range 40 {
		sent = append(sent, fmt.Sprint("step ", n))
		office.mustSend(way(random.IntN(2)), pump, sent[n])
	}
	// What outlasts these was on a disk, and in no process's memory.
	for _, n := range []*site.Node{brokers[0], brokers[1], workers[0]} {
		n.Kill()
		n.Start()
	}
	for _, broker := range brokers {
		testenv.Eventually(t, broker.String()+" to have its commands again", func() bool {
			state, err := broker.Admin.CommandState(t.Context())
			return err == nil && state.Oldest != 0
		})
	}
	if got := f.log.Payloads(pump.id); len(got) > 0 {
		t.Fatalf("with no database, the pump got %q", got)
	}

	f.Mongod.Start()
	f.wantCommands(pump, sent...)
	f.awaitFinished()
	f.wantPromiseKept()
}

func TestLongABrokerThatComesBackRepeatsNoCommand(t *testing.T) {
	t.Parallel()
	f, brokers, _ := startPair(t, allOn)
	meter, office := f.newDevice("meter", withSession), f.newSender("office")
	f.stay(meter, throughA)()

	// Both brokers get the first command, as from PublishAll, while the meter has a session on a and is away.
	first := order{way: throughA, qos: 1}
	first.Device, first.Payload = meter.id, "disconnect supply"
	office.mustSend(throughB, meter, first.Payload)
	f.awaitStored(1)
	f.must(office.publish(t.Context(), &first))
	brokers[0].Kill()

	leave := f.stay(meter, throughB)
	office.mustSend(throughB, meter, "reconnect supply")
	f.wantCommands(meter, "disconnect supply", "reconnect supply")
	f.awaitFinished()
	leave()

	brokers[0].Start()
	f.stay(meter, throughA)
	// A stale copy on a would come before this one.
	office.mustSend(throughA, meter, "read register")
	f.wantCommands(meter, "disconnect supply", "reconnect supply", "read register")
	f.awaitFinished()
	f.wantPromiseKept()
}

func TestLongACommandOnADeadBrokerIsLate(t *testing.T) {
	t.Parallel()
	f, brokers, workers := startPair(t, allOn)
	meter, office, ingest := f.newDevice("meter", withSession), f.newSender("office"), workers[0]
	f.stay(meter, throughB)
	ingest.Kill()
	office.mustSend(throughA, meter, "disconnect supply")
	brokers[0].Kill()
	ingest.Start()
	office.mustSend(throughB, meter, "reconnect supply")
	f.wantCommands(meter, "reconnect supply")

	brokers[0].Start()
	f.awaitStored(2)
	f.awaitFinished()
	if state := f.documents()[0].State; state != store.CommandLate {
		t.Errorf("the older command is %s, want late", state)
	}
	f.wantCommands(meter, "reconnect supply")
}

func TestLongCommandsAreTurnedOnInARunningInstallation(t *testing.T) {
	t.Parallel()
	const off = "commands: null\nlink: false\n"
	for name, reload := range map[string]func(*fixture, []*site.Node){
		"reload": func(f *fixture, _ []*site.Node) { f.Run("reload") },
		"SIGHUP": func(_ *fixture, nodes []*site.Node) {
			for _, n := range nodes {
				n.Signal(syscall.SIGHUP)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			f, brokers, workers := startPair(t, off)
			pump, office := f.newDevice("pump", withSession), f.newSender("office")
			f.stay(pump, throughA)
			if output, err := f.Shell("holdfast send pump --tenant 1 start").CombinedOutput(); err == nil {
				t.Fatalf("with commands off, send says: %s", output)
			}

			f.Reconfigure(allOn)
			reload(f, append(brokers, workers...))
			for _, broker := range brokers {
				testenv.Eventually(t, broker.String()+" to serve commands", func() bool {
					_, err := broker.Admin.CommandState(t.Context())
					return err == nil
				})
			}
			office.mustSend(throughB, pump, "start")
			f.wantCommands(pump, "start")
			f.Run("send", "pump", "--tenant", tenant, "--topic", commandLevels, "--wait", "stop")
			f.wantCommands(pump, "start", "stop")
			f.awaitListed(pump, "a")
			if ends := f.log.Run(nil).Disconnects[pump.id]; len(ends) > 0 {
				t.Errorf("the pump lost its connection at %v", ends)
			}
		})
	}
}
