package holdfasttest_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/holdfast-mqtt/holdfast/client"
	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/holdfasttest"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/ops/installation"
)

func TestParallelSitesStoreTheirOwnMessages(t *testing.T) {
	t.Parallel()
	// These characters get into the folder's path, and mean something in a URL or a configuration.
	for i, name := range []string{"plain", "50% #1 ${HOME}?"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := holdfasttest.Start(t)
			device := site.Device(t, "1", "pump")
			receipt := publish(t, device, client.Message{Topic: device.Topic("flow"), Body: reading{i}})

			stored := site.WaitMessages(t, 1)
			var got reading
			must(t, stored[0].Decode(&got))
			if m := stored[0]; len(stored) != 1 || m.ID != receipt.ID().String() || m.Topic != "1/pump/telemetry/flow" || m.Client != "pump" || got.Litres != i {
				t.Errorf("got %+v with %+v", stored, got)
			}
		})
	}
}

func TestTheEndOfATestFreesThePortsAndTheFolder(t *testing.T) {
	var address, dir string
	t.Run("site", func(t *testing.T) {
		site := holdfasttest.Start(t)
		address, dir = site.Address(t, "a", "mqtts"), site.Dir()
		site.StopBroker(t, "a")
		if port, err := net.Listen("tcp", address); err == nil {
			must(t, port.Close())
			t.Error("a stopped broker has let go of its port")
		}
	})
	port, err := net.Listen("tcp", address)
	must(t, err)
	must(t, port.Close())
	if _, err := os.Stat(dir); !os.IsNotExist(err) {
		t.Errorf("the folder is left: %v", err)
	}
}

func TestAWaitCoversAllThatWasAcknowledged(t *testing.T) {
	t.Parallel()
	site := holdfasttest.Start(t)
	device := site.Device(t, "1", "pump")
	id, err := envelope.ParseID(uuid.NewString())
	must(t, err)
	message := client.Message{Topic: device.Topic(), ID: id, Created: time.Now(), Body: reading{1}}
	publish(t, device, message)
	publish(t, device, message)
	message.Body = reading{2}
	conflict := publish(t, device, message)

	failures := site.WaitFailures(t, 0)
	if len(failures) != 1 {
		t.Fatalf("the failures are %+v", failures)
	}
	if f := failures[0]; f.Reason != "id_conflict" || f.Detail == "" || f.Tenant != "1" || f.ID != id.String() || f.Client != "pump" ||
		f.Topic != message.Topic || !slices.Equal(f.Payload, conflict.Payload()) {
		t.Errorf("the failure is %+v", f)
	}
	for want := 2; want < 6; want++ {
		publish(t, device, client.Message{Topic: device.Topic()})
		if stored := site.WaitMessages(t, 0); len(stored) != want {
			t.Fatalf("%d are stored, want %d", len(stored), want)
		}
	}
}

func TestAStoppedBrokerComesBackWithItsDataAndAddress(t *testing.T) {
	t.Parallel()
	site := holdfasttest.Start(t)
	through := func(url string) func(*client.Options) {
		return func(o *client.Options) { o.Brokers = []string{url} }
	}
	urls := site.URLs()
	device := site.Device(t, "1", "pump")
	publish(t, device, client.Message{Topic: device.Topic("before")})
	site.WaitMessages(t, 1)

	site.StopBroker(t, "a")
	publish(t, device, client.Message{Topic: device.Topic("during")})
	site.WaitMessages(t, 2)

	site.StartBroker(t, "a")
	late := site.Device(t, "1", "late", through(urls[0]))
	publish(t, late, client.Message{Topic: late.Topic("after")})
	var ways []string
	for _, m := range site.WaitMessages(t, 3) {
		ways = append(ways, fmt.Sprint(m.Broker, m.Offset))
	}
	if want := []string{"a0", "b0", "a1"}; !slices.Equal(ways, want) {
		t.Errorf("the messages came from the records %q, want %q", ways, want)
	}
}

func TestAnApplicationReachesADeviceThatHasRestarted(t *testing.T) {
	t.Parallel()
	site := holdfasttest.Start(t)
	must(t, site.Device(t, "1", "pump").Close())
	topics := make(chan string, 1)
	site.Device(t, "1", "pump", func(o *client.Options) {
		o.Subscriptions = []client.Subscription{{Filter: "1/pump/commands/#"}}
		o.Handler = func(_ context.Context, d client.Delivery) error {
			topics <- d.Topic
			return nil
		}
	})
	if publish(t, site.Application(t, "1", "control"), client.Message{Topic: "1/pump/commands/stop"}).NoSubscribers() {
		t.Fatal("Device returned before it was subscribed")
	}
	if topic := <-topics; topic != "1/pump/commands/stop" {
		t.Errorf("the device got %s", topic)
	}
}

func TestOverlaysReachTheBrokersAndTheFolder(t *testing.T) {
	t.Parallel()
	site := holdfasttest.Start(t, holdfasttest.WithConfig(`
brokers:
  a:
    url: mqtts://localhost:8883
    tenants: [2]
    listeners: {second: {address: 127.0.0.1:1}}
roles: {meter: {publish: ["{tenant}/{name}/telemetry/#"]}}
	`), holdfasttest.WithConfig("tenants: {2: {collection: messages_two}}"))

	files := site.Certificate(t, "2", "gas", "meter")
	secure, err := client.LoadTLS(files.CAFile, files.CertFile, files.KeyFile)
	must(t, err)
	meter, err := client.Open(client.Options{Brokers: []string{site.Address(t, "a", "second")}, TLS: secure, Dir: t.TempDir()})
	must(t, err)
	defer func() { must(t, meter.Close()) }()
	publish(t, meter, client.Message{Topic: meter.Topic()})
	site.Device(t, "1", "pump", func(o *client.Options) {
		if !slices.Equal(o.Brokers, site.URLs()[1:]) {
			t.Errorf("tenant 1 gets %q, though only broker b serves it", o.Brokers)
		}
	})
	if stored := site.WaitMessages(t, 1); stored[0].Tenant != "2" {
		t.Errorf("got %+v", stored)
	}

	// A command opens the folder in this way.
	in, err := installation.Open(config.Source{Dir: config.Dir(site.Dir())}, slog.New(slog.DiscardHandler))
	must(t, err)
	defer in.Close()
	brokers, err := in.OpenFleet("")
	must(t, err)
	answers, err := brokers.Reload(t.Context())
	must(t, err)
	if len(answers) != 2 || len(answers[0].Value.Changed) > 0 || in.Tenants["2"].Collection != "messages_two" || in.Store.URL != site.StoreURL() {
		t.Errorf("the folder has %+v, and a reload gives %+v", in.Config, answers)
	}
}

func BenchmarkStart(b *testing.B) { benchmarkStart(b) }

// benchmarkStart leaves the sites running until the end, so that no stop is timed.
func benchmarkStart(b *testing.B, options ...holdfasttest.Option) {
	for b.Loop() {
		holdfasttest.Start(b, options...)
	}
}
