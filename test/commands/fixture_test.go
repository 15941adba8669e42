//go:build long && unix

package commands

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/command"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/test/history"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

const (
	allOn  = "commands: {filter: +/+/commands/#, ttl: 168h}\nlink: true\n"
	tenant = "1"
	// waitLimit is reached only by a system that is stuck.
	waitLimit = 90 * time.Second
)

var seed = flag.Uint64("seed", 1, "fixes the commands, the devices' habits, and the order and lengths of the faults")

func TestMain(m *testing.M) { site.Main(m) }

// fixture is a site with its clients' log. Other goroutines than the test's use only its fields.
type fixture struct {
	*site.Site
	t *testing.T
	// addresses are those of the brokers a and b.
	addresses []string
	store     store.Store
	queue     *command.Queue
	settings  command.Settings
	log       *history.CommandLog
	// streams counts the random sources that have been given out.
	streams uint64
}

func newFixture(t *testing.T, s *site.Site) *fixture {
	f := &fixture{
		Site: s, t: t, addresses: []string{s.BrokerAddress("a"), s.BrokerAddress("b")},
		store: s.OpenStore(), settings: command.SettingsOf(s.Config()), log: new(history.CommandLog),
	}
	f.queue = command.NewQueue(f.store)
	return f
}

// startPair starts a site on MongoDB with both brokers, and a worker of each role.
func startPair(t *testing.T, overlay string) (f *fixture, brokers, workers []*site.Node) {
	f = newFixture(t, site.New(t, overlay))
	brokers = f.Start(site.Broker, "a", "b")
	return f, brokers, f.StartWorkers("1")
}

// newRandom returns a source for one goroutine.
func (f *fixture) newRandom() *rand.Rand {
	f.streams++
	return rand.New(rand.NewPCG(*seed, f.streams))
}

func (f *fixture) loginOf(name, role string) login {
	return login{name: name, tls: f.TransientCertificate(pki.Identity{Tenant: tenant, Name: name, Role: role}), isV5: true}
}

func (f *fixture) newDevice(name string, k kind) *device {
	role := "device"
	if k.mounted {
		role = "stock"
	}
	d := &device{
		kind: k, id: store.DeviceID{Tenant: tenant, Name: name}, login: f.loginOf(name, role), log: f.log, random: f.newRandom(),
		unreleased: map[string]map[uint16]bool{f.addresses[throughA]: {}, f.addresses[throughB]: {}},
	}
	d.login.isV5, d.login.persistent = k.isV5, k.persistent
	return d
}

func (f *fixture) newSender(name string) *sender {
	s := &sender{fixture: f, login: f.loginOf(name, "application")}
	f.t.Cleanup(s.close)
	return s
}

// mustSend returns once a plain command is acknowledged, by that way and no other.
func (s *sender) mustSend(by way, to *device, payload string) {
	s.t.Helper()
	o := order{Command: history.Command{Device: to.id, Payload: payload, SentAt: time.Now()}, way: by, qos: 1}
	testenv.Eventually(s.t, "an acknowledgement of "+payload, func() bool { return s.publish(s.t.Context(), &o) == nil })
	o.AcknowledgedAt = time.Now()
	s.log.Sent(o.Command)
}

// background runs each task in a goroutine. stop ends their context and waits for them, as the test's end does.
func (f *fixture) background(tasks ...func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(f.t.Context())
	var running sync.WaitGroup
	for _, task := range tasks {
		running.Go(func() { task(ctx) })
	}
	stop = func() {
		cancel()
		running.Wait()
	}
	f.t.Cleanup(stop)
	return stop
}

// stay keeps a device on one broker, and returns once it has subscribed there.
func (f *fixture) stay(d *device, on way) (leave func()) {
	f.t.Helper()
	subscribed := make(chan struct{})
	announce := sync.OnceFunc(func() { close(subscribed) })
	leave = f.background(func(ctx context.Context) {
		for running := true; running; running = store.Sleep(ctx, 100*time.Millisecond) {
			_ = d.visit(ctx, f.addresses[on], announce) // it connects again
		}
	})
	select {
	case <-subscribed:
	case <-time.After(waitLimit):
		f.t.Fatalf("%s could not subscribe", d.id)
	}
	return leave
}

// wantCommands waits until a device has had as many commands as these, and wants them to be these.
func (f *fixture) wantCommands(d *device, want ...string) {
	f.t.Helper()
	testenv.Eventually(f.t, d.id.Name+" to get "+want[len(want)-1], func() bool { return len(f.log.Payloads(d.id)) >= len(want) })
	if got := f.log.Payloads(d.id); !slices.Equal(got, want) {
		f.t.Fatalf("%s got %q, want %q", d.id, got, want)
	}
}

// awaitFinished waits until no command is on a broker or pending. At the limit it returns, so that the checkers can say which are.
func (f *fixture) awaitFinished() {
	for deadline := time.Now().Add(waitLimit); !f.isFinished() && time.Now().Before(deadline); {
		time.Sleep(100 * time.Millisecond)
	}
}

func (f *fixture) isFinished() bool {
	for _, broker := range f.Running(site.Broker) {
		if state, err := broker.Admin.CommandState(f.t.Context()); err != nil || state.Oldest != 0 {
			return false
		}
	}
	stats, err := f.store.CommandStats(f.t.Context())
	return err == nil && stats.Pending == 0
}

// documents returns all commands, the oldest first.
func (f *fixture) documents() (documents []store.Command) {
	f.t.Helper()
	f.must(f.store.Commands(f.t.Context(), store.CommandQuery{}, func(c store.Command) error {
		documents = append(documents, c)
		return nil
	}))
	return documents
}

func (f *fixture) awaitStored(count int) {
	f.t.Helper()
	testenv.Eventually(f.t, "the store to have the commands", func() bool { return len(f.documents()) >= count })
}

// wantPromiseKept is for when the senders have stopped, and every command has finished.
func (f *fixture) wantPromiseKept() *history.CommandRun {
	f.t.Helper()
	run := f.log.Run(f.documents())
	f.t.Log(run)
	if err := run.Judge(history.CommandPromise()...); err != nil {
		f.t.Error(err)
	}
	return run
}

// listed is a part of a line of "holdfast devices --json".
type listed struct {
	Name, Broker string
	Online       bool
}

// devices asks as an operator does.
func (f *fixture) devices() map[string]listed {
	f.t.Helper()
	devices := map[string]listed{}
	for lines := json.NewDecoder(bytes.NewReader(f.Run("devices", "--json"))); lines.More(); {
		var d listed
		f.must(lines.Decode(&d))
		devices[d.Name] = d
	}
	return devices
}

// awaitListed waits until "holdfast devices" shows a device on a broker, or offline if that is empty.
func (f *fixture) awaitListed(d *device, broker string) {
	f.t.Helper()
	testenv.Eventually(f.t, d.id.Name+` to be listed on broker "`+broker+`"`, func() bool {
		row, isListed := f.devices()[d.id.Name]
		if isListed && row.Online == (broker != "") && (broker == "" || row.Broker == broker) {
			return true
		}
		time.Sleep(200 * time.Millisecond) // each question is a process
		return false
	})
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}
