//go:build long && unix

package devices

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/test/process"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

func TestMain(m *testing.M) { site.Main(m) }

func TestLongPythonWithDebianPaho(t *testing.T) { testExample(t, withDebianPaho) }
func TestLongPythonWithPaho2(t *testing.T)      { testExample(t, withPaho2) }
func TestLongNode(t *testing.T)                 { testExample(t, withMQTTJS) }
func TestLongC(t *testing.T)                    { testExample(t, withLibmosquitto) }

func testExample(t *testing.T, build func(*testing.T) program) {
	t.Parallel()
	p := build(t)
	mongod := testenv.StartMongod(t)
	newSite := func(t *testing.T, database string) *site.Site {
		return site.NewOn(t, fmt.Sprintf("mongodb://%s/%s?directConnection=true", mongod.Addr(), database), "")
	}
	t.Run("brokers die", func(t *testing.T) { brokersDie(t, newSite(t, "die"), p) })
	t.Run("a broker refuses", func(t *testing.T) { brokerRefuses(t, newSite(t, "refuse"), p) })
	t.Run("a broker freezes", func(t *testing.T) { brokerFreezes(t, newSite(t, "freeze"), p) })
	t.Run("wrong arguments", func(t *testing.T) { wrongArguments(t, p) })
}

// brokersDie kills each broker in turn while it holds readings whose acknowledgements the device has not had.
func brokersDie(t *testing.T, s *site.Site, p program) {
	brokers := s.Start(site.Broker, "a", "b")
	s.AwaitReady()
	relays := []*relay{startRelay(t, s.BrokerAddress("a")), startRelay(t, s.BrokerAddress("b"))}
	d := startDevice(t, s, p, relays[0].address, relays[1].address)
	for i, broker := range brokers {
		d.worksThrough(broker)
		relays[i].deaf.Store(true)
		d.Until("a full window to be in flight", func() bool {
			held := int(brokers[0].Route().Backlog + brokers[1].Route().Backlog)
			taken := len(d.readings("taken"))
			acknowledged := len(d.readings("acknowledged"))
			// Each earlier death has left up to a window of copies.
			return taken > acknowledged+2*window && held > acknowledged+i*window+window/2
		})
		broker.Kill()
		d.Awaits("leaving " + relays[i].address)
		relays[i].deaf.Store(false)
		broker.Start()
		s.AwaitReady()
	}
	d.worksThrough(brokers[0])
	if copies := d.wantStoredOnce(t, s); copies <= window {
		t.Errorf("only %d readings were sent twice, which one death can explain", copies)
	}
}

// brokerRefuses fills the first broker. To MQTT 5, that answers with a PUBACK whose code is 0x97.
func brokerRefuses(t *testing.T, s *site.Site, p program) {
	full := s.StartWith(site.Broker, "a", "limits: {max_packet_size: 4KiB, disk: {budget: 8KiB}}")
	roomy := s.Start(site.Broker, "b")[0]
	s.AwaitReady()
	d := startDevice(t, s, p, s.BrokerAddress("a"), s.BrokerAddress("b"))
	d.worksThrough(roomy)
	if full.Status().Disk.Refusing == "" {
		t.Error("the device has left a broker that was not full")
	}
	d.wantStoredOnce(t, s)
}

// brokerFreezes has the device meet a closed port, a connection that falls silent, and a handshake with no answer.
func brokerFreezes(t *testing.T, s *site.Site, p program) {
	brokers := s.Start(site.Broker, "a", "b")
	s.AwaitReady()
	closed := fmt.Sprint("127.0.0.1:", testenv.FreePort(t))
	d := startDevice(t, s, p, closed, s.BrokerAddress("a"), s.BrokerAddress("a"), s.BrokerAddress("b"))
	d.worksThrough(brokers[0])
	brokers[0].Signal(syscall.SIGSTOP)
	d.worksThrough(brokers[1])
	brokers[0].Signal(syscall.SIGCONT)
	d.wantStoredOnce(t, s)
}

func wrongArguments(t *testing.T, p program) {
	for args, want := range map[string]string{
		"":                              "usage:",
		"pki 1/pump 10":                 "usage:",
		"pki 1/pump soon 127.0.0.1:1":   "usage:",
		"pki 1/pump 10 127.0.0.1":       "usage:",
		"pki 1/pump 10 127.0.0.1:70000": "usage:",
		"pki 1/pump 10 127.0.0.1:1":     "cannot read ca.pem, 1/pump.pem and 1/pump.key in pki",
	} {
		if run := process.Start(t, p.command(t, strings.Fields(args)...)).Exits(1); !run.Says(want) {
			t.Errorf("%q: got %q, want %q", args, run.Output(), want)
		}
	}
}
